# The broker stands still, a subscriber crashes, and another is cut off.
mode: routing
link: {delay: 2ms, rate: 100Mbit}
publishers:
  - {topic: events, messages: 1000, rate: 200/s, size: 200B}
subscribers:
  - {filter: events, count: 3}
faults:
  - {at: 500ms, kind: pause, host: broker, for: 500ms}
  - {at: 2s, kind: crash, host: subscriber-1, for: 500ms}
  - {at: 3s, kind: partition, host: subscriber-2, for: 300ms}
