# A long path that loses a little: the window after each loss decides the tail.
congestion: cubic
mode: direct
link: {delay: 20ms, loss: 0.2%, rate: 50Mbit}
publishers:
  - {topic: trades, messages: 1000, rate: 200/s, size: 1000B}
subscribers:
  - {filter: trades, count: 6}
