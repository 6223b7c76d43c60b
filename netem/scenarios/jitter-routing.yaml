# Four jittery links in a row, with packets close enough to hold one another up.
mode: routing
link: {delay: 4ms, jitter: 1500us, rate: 200Mbit}
publishers:
  - {topic: game/tick, messages: 1200, rate: 600/s, size: 180B}
subscribers:
  - {filter: game/tick, count: 3}
