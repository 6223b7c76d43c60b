# No link has room for a copy to each subscriber, but each has room for five.
mode: overlay
link: {delay: 1ms, rate: 20Mbit}
publishers:
  - {topic: camera/still, messages: 40, rate: 5/s, size: 8KiB}
subscribers:
  - {filter: camera/still, count: 31}
