# In direct mode the publisher sends every copy itself, and here they queue on its link.
mode: direct
link: {delay: 2ms, rate: 100Mbit}
publishers:
  - {topic: buoy/sonar, messages: 120, rate: 40/s, size: 800B, link: {rate: 5Mbit}}
subscribers:
  - {filter: buoy/sonar, count: 11}
