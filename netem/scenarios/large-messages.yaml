# A message is more than TCP's first window, so the first ones wait for slow start.
mode: direct
link: {delay: 5ms, rate: 50Mbit}
publishers:
  - {topic: scanner/slice, messages: 90, rate: 30/s, size: 40kB}
subscribers:
  - {filter: scanner/slice, count: 2}
