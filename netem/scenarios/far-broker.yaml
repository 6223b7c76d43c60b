# Every message goes out to a distant broker and back.
mode: routing
link: {delay: 2ms, rate: 100Mbit}
broker: {link: {delay: 15ms}}
publishers:
  - {topic: orders/new, messages: 500, rate: 250/s, size: 400B}
subscribers:
  - {filter: orders/+, count: 4}
