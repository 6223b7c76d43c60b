# Each loss holds up the messages behind it until TCP has sent it again.
mode: direct
link: {delay: 6ms, rate: 100Mbit}
publishers:
  - {topic: cart/position, messages: 1500, rate: 200/s, size: 100B}
subscribers:
  - {filter: cart/position, count: 12, link: {loss: 2%}}
