# Subscribers relay for one another, so each further hop adds two links.
mode: overlay
link: {delay: 3ms, jitter: 300us, rate: 100Mbit}
publishers:
  - {topic: mesh/news, messages: 250, rate: 100/s, size: 300B}
subscribers:
  - {filter: mesh/news, count: 20}
