# A burst reaches the broker quickly, and then waits for each subscriber's slow link.
mode: routing
link: {delay: 2ms, rate: 100Mbit}
publishers:
  - {topic: map/tiles, messages: 800, size: 1200B}
subscribers:
  - {filter: map/tiles, count: 4, link: {rate: 8Mbit}}
