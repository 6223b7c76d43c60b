# Each order waits for the broker's disk.
mode: routing
link: {delay: 2ms, rate: 1Gbit}
publishers:
  - {topic: orders, confirm: true, messages: 1000, rate: 200/s, size: 500B}
subscribers:
  - {filter: orders}
