# Subscribers in the rack, across town and overseas: the distribution has three steps.
mode: direct
link: {delay: 500us, rate: 1Gbit}
publishers:
  - {topic: quotes/gold, messages: 600, rate: 200/s, size: 200B}
subscribers:
  - {name: rack, filter: quotes/#, count: 3}
  - {name: town, filter: quotes/#, count: 4, link: {delay: 6ms, jitter: 400us, rate: 50Mbit}}
  - {name: overseas, filter: quotes/#, count: 2, link: {delay: 35ms, jitter: 1ms, rate: 20Mbit}}
