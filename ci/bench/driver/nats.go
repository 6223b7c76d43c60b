package main

import (
	"context"
	"os"

	"github.com/nats-io/nats.go"

	"example.com/tandem/netem/bench"
)

// natsWorker takes the server's address and a job.
func natsWorker(_ context.Context, args []string) error {
	job, err := bench.ParseJob(args[1:])
	if err != nil {
		return err
	}
	conn, err := nats.Connect(args[0])
	if err != nil {
		return err
	}
	defer conn.Close()
	return bench.Work(job, &natsEndpoint{conn, job}, os.Stdin, os.Stdout)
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
