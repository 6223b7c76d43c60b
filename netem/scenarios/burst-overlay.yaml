# Relays share the work of a burst that would take one narrow link much longer.
mode: overlay
link: {delay: 2ms, rate: 10Mbit}
publishers:
  - {topic: firmware/block, messages: 600, size: 500B}
subscribers:
  - {filter: firmware/block, count: 15}
