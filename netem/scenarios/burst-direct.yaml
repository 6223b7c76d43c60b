# A backlog is sent flat out, and drains at the rate of the publisher's link.
mode: direct
link: {delay: 4ms, rate: 100Mbit}
publishers:
  - {topic: log/replay, messages: 1500, size: 300B, link: {rate: 10Mbit}}
subscribers:
  - {filter: log/replay, count: 3}
