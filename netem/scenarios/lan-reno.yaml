# One switch and gigabit links of 100 µs: the CPU and the kernel decide the latency.
congestion: reno
mode: routing
link: {delay: 100us, rate: 1Gbit}
publishers:
  - {topic: arm/joints, messages: 1000, rate: 500/s, size: 200B}
  - {topic: arm/depth, messages: 120, rate: 60/s, size: 48KB}
subscribers:
  - {filter: arm/joints}
  - {filter: arm/depth}
