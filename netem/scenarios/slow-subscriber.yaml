# A subscriber takes half of what is sent. Its small queue and the expiry keep messages fresh.
mode: routing
link: {delay: 1ms, rate: 100Mbit}
publishers:
  - {topic: scan, messages: 1000, rate: 200/s, size: 2kB}
  - {topic: alarm, messages: 1000, rate: 200/s, size: 100B, expiry: 100ms, start: 2ms}
subscribers:
  - {filter: scan, work: 10ms, overflow: drop, queue-size: 32KiB}
  - {filter: alarm, work: 10ms}
