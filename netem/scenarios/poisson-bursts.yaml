# Bursts of quotes come at random, and their copies queue on the broker's link.
mode: routing
link: {delay: 2ms, rate: 20Mbit}
publishers:
  - {topic: prices/eur, messages: 3000, rate: 600/s, size: 100B..900B, arrivals: poisson, burst: 10}
subscribers:
  - {filter: prices/#, count: 3}
