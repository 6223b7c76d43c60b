# Each order waits for a majority of three brokers, of which one is far away.
mode: routing
link: {delay: 2ms, rate: 1Gbit}
broker: [{count: 2}, {link: {delay: 20ms}}]
publishers:
  - {topic: orders, confirm: true, messages: 500, rate: 100/s, size: 500B}
subscribers:
  - {filter: orders}
