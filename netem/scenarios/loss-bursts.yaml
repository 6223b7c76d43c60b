# A radio link loses packets in runs, which often leaves only a time-out to repair them.
mode: direct
link: {delay: 3ms, rate: 50Mbit}
publishers:
  - {topic: drone/pose, messages: 1000, rate: 200/s, size: 300B}
subscribers:
  - {filter: drone/pose, count: 6, link: {loss: 1%, loss-burst: 2}}
