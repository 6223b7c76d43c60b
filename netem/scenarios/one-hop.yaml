# One subscriber on a fast, short link: the software's own time shows.
mode: direct
link: {delay: 1ms, rate: 1Gbit}
publishers:
  - {topic: valve/state, messages: 1000, rate: 500/s, size: 64B}
subscribers:
  - {filter: valve/state}
