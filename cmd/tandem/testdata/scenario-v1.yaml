version: 1
mode: direct
link: {delay: 3ms, jitter: 200us, loss: 0.1%, rate: 100Mbit}
broker: {link: {delay: 10ms}}
publishers:
  - {topic: depth/left, count: 2, messages: 20, rate: 100/s, size: 512B}
subscribers:
  - {filter: depth/#, count: 3}
  - {filter: depth/left, link: {delay: 20ms}}
