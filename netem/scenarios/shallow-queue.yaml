# A flat-out publisher overruns a short queue, so its own losses set its pace.
mode: direct
link: {delay: 4ms, rate: 30Mbit, queue: 50}
publishers:
  - {topic: logs, messages: 4000, size: 1KB}
subscribers:
  - {filter: logs}
