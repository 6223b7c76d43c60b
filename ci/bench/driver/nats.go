package main

import (
	"context"

	"github.com/nats-io/nats.go"

	"example.com/tandem/netem/bench"
)

func openNATS(_ context.Context, address string, job bench.Job) (bench.Endpoint, error) {
	conn, err := nats.Connect(address)
	return &natsEndpoint{conn, job}, err
}

type natsEndpoint struct {
	conn *nats.Conn
	job  bench.Job
}

func (n *natsEndpoint) Send(payload []byte, _ bool) error { return n.conn.Publish(n.job.Out, payload) }

func (n *natsEndpoint) Listen(handler func([]byte)) error {
	sub, err := n.conn.Subscribe(n.job.In, func(m *nats.Msg) { handler(m.Data) })
	if err != nil {
		return err
	}
	return sub.SetPendingLimits(-1, -1) // by default the client drops what its handler is slow to take
}
