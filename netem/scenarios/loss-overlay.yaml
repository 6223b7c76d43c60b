# A loss near the publisher delays everyone whom that relay serves.
mode: overlay
link: {delay: 2ms, loss: 0.2%, rate: 100Mbit}
publishers:
  - {topic: swarm/goal, messages: 1500, rate: 300/s, size: 120B}
subscribers:
  - {filter: swarm/goal, count: 7}
