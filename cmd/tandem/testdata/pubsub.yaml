project: shop
topics:
  - failed-orders
  - name: orders
    labels: {team: sales}
    retention: 1d
subscriptions:
  - name: billing
    topic: orders
    filter: attributes.region = "eu"
    ack-deadline: 30s
    ordering: true
    expiration: never
    min-backoff: 1s
    dead-letter: failed-orders
    max-attempts: 7
  - name: projects/audit/subscriptions/all-orders
    topic: projects/shop/topics/orders
    expiration: 14d
queues:
  - name: archive
    bind: projects/shop/topics/orders
