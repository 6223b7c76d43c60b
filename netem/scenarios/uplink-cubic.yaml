# Large and small messages share a narrow uplink: slow start and its queue decide the latency.
congestion: cubic
mode: routing
link: {delay: 500us, rate: 100Mbit}
switches:
  - {name: branch, link: {delay: 10ms, rate: 25Mbit}}
publishers:
  - {topic: site/map, messages: 24, rate: 8/s, size: 90KB}
  - {topic: site/alarm, messages: 450, rate: 150/s, size: 120B}
subscribers:
  - {filter: site/#, count: 2, switch: branch}
