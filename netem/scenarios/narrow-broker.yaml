# Three publishers send at once, and their copies queue on the broker's link.
mode: routing
link: {delay: 1500us, rate: 100Mbit}
broker: {link: {rate: 20Mbit}}
publishers:
  - {topic: line/torque, count: 3, messages: 150, rate: 60/s, size: 600B}
subscribers:
  - {filter: line/#, count: 7}
