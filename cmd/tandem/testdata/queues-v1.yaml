version: 1
queues:
  - name: resize
    bind: images/#
    max-attempts: 5
    ack-deadline: 30s
    exactly-once: true
  - name: eu-errors
    bind:
      - logs/eu/+
      - {filter: "*.error", dialect: amqp, attributes: {Region: eu, tier: gold}, match: any}
    retention: 2d
    max-bytes: 64MiB
    overflow: drop-oldest
