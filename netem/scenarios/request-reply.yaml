# Two servers share the requests of two callers. Latency is the round trip.
mode: routing
link: {delay: 1ms, rate: 100Mbit}
publishers:
  - {topic: plan, request: true, count: 2, messages: 500, rate: 100/s, size: 200B, arrivals: poisson}
subscribers:
  - {filter: plan, group: planners, count: 2, work: 2ms, reply: 2kB}
