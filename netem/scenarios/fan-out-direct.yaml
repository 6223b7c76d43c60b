# One write for each of 64 subscribers: the machine's cores count as much as the links.
mode: direct
link: {delay: 10ms, rate: 1Gbit}
publishers:
  - {topic: clock/beat, messages: 250, rate: 100/s, size: 32B}
subscribers:
  - {filter: clock/beat, count: 64}
