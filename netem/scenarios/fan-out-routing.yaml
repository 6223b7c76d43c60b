# The broker makes 64 copies, which leave one after another.
mode: routing
link: {delay: 3ms, jitter: 200us, rate: 100Mbit}
publishers:
  - {topic: board/departures, messages: 200, rate: 80/s, size: 500B}
subscribers:
  - {filter: board/#, count: 64}
