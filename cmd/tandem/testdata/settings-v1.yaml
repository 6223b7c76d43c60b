version: 1
mode: direct
listen: tcp://127.0.0.1:0
max-payload: 1MiB
users:
  - name: feed
    token-file: feed.token
    publish: prices/#
  - name: desk
    certificate: true
    subscribe:
      allow: ["#", {amqp: "orders.*"}, "true"]
      deny: prices/internal/#
  - name: ops
    token-env: OPS_TOKEN
    publish: false
    admin: true
anonymous:
  subscribe: prices/#
ports:
  xsub: {publish: {prefix: "legacy "}}
  http: {admin: true}
