# Direct mode across three containers. The subscriber prints ten messages, which
# come to it straight from the publisher, and then everything stops.
#
#   export TANDEM_TOKEN=$(openssl rand -hex 32)
#   docker compose up --build --exit-code-from subscriber

x-tandem: &tandem
  build: .
  read_only: true
  cap_drop: [ALL]
  environment:
    TANDEM_BROKER: tcp://broker:5555
    TANDEM_TOKEN: ${TANDEM_TOKEN:?set TANDEM_TOKEN to a secret}

services:
  broker:
    <<: *tandem
    command: [broker, --mode, direct]

  # It needs no --advertise: it listens on the interface by which it reaches the
  # broker, and the subscriber is on the same network.
  publisher:
    <<: *tandem
    command: [pub, prices/eur, "1.0842", --rate, 5/s, --count, "0"]

  subscriber:
    <<: *tandem
    command: [sub, "prices/#", --count, "10"]
