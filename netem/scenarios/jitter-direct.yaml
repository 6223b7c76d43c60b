# Jitter that is large beside the delay sets the spread.
mode: direct
link: {delay: 8ms, jitter: 3ms, rate: 100Mbit}
publishers:
  - {topic: drone/attitude, messages: 450, rate: 150/s, size: 96B}
subscribers:
  - {filter: drone/#, count: 6}
