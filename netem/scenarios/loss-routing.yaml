# Loss on all four links. One on the way to the broker delays every subscriber.
mode: routing
link: {delay: 3ms, jitter: 300us, loss: 0.5%, rate: 100Mbit}
publishers:
  - {topic: meter/power, count: 2, messages: 1800, rate: 250/s, size: 150B}
subscribers:
  - {filter: meter/+, count: 4}
