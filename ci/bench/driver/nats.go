package main

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/tandem/netem/bench"
)

func connectNATS(address string) (*nats.Conn, error) {
	config, err := trustedAuthority()
	if err != nil {
		return nil, err
	}
	if config != nil {
		return nats.Connect(address, nats.Secure(config))
	}
	return nats.Connect(address)
}

type natsEndpoint struct {
	conn  *nats.Conn
	names *bench.Names
	// header is nil unless the load is mixed.
	header nats.Header
}

func openNATS(_ context.Context, address string, job bench.Job) func() (bench.Endpoint, error) {
	names := bench.NewNames(job, ".", "*")
	return func() (bench.Endpoint, error) {
		conn, err := connectNATS(address)
		n := &natsEndpoint{conn: conn, names: names}
		if job.Mixed {
			n.header = nats.Header{}
			for key, value := range attributes {
				n.header.Set(key, value)
			}
		}
		return n, err
	}
}

func (n *natsEndpoint) Send(topic int, payload []byte, _ bool) error {
	if n.header == nil {
		return n.conn.Publish(n.names.Out(topic), payload)
	}
	return n.conn.PublishMsg(&nats.Msg{Subject: n.names.Out(topic), Data: payload, Header: n.header})
}

func (n *natsEndpoint) Listen(topic int, handler func([]byte)) error {
	sub, err := n.conn.Subscribe(n.names.In(topic), func(m *nats.Msg) { handler(m.Data) })
	if err != nil {
		return err
	}
	return sub.SetPendingLimits(-1, -1) // by default the client drops what its handler is slow to take
}

// jetStreamEndpoint is bench.Confirmed's counterpart: one file stream, with a consumer for each listener.
type jetStreamEndpoint struct {
	ctx    context.Context //nolint:containedctx // it is the worker's lifetime
	names  *bench.Names
	js     jetstream.JetStream
	stream jetstream.Stream

	pending [bench.InFlight]jetstream.PubAckFuture
	sent    int
}

func openJetStream(ctx context.Context, address string, job bench.Job) func() (bench.Endpoint, error) {
	names := bench.NewNames(job, ".", "*")
	return func() (bench.Endpoint, error) {
		js, stream, err := createStream(ctx, address, job.Out+job.In)
		return &jetStreamEndpoint{ctx: ctx, names: names, js: js, stream: stream}, err
	}
}

func (j *jetStreamEndpoint) Send(topic int, payload []byte, _ bool) (err error) {
	slot := &j.pending[j.sent%bench.InFlight]
	if *slot != nil {
		if err := awaitAck(j.ctx, *slot); err != nil {
			return err
		}
	}
	j.sent++
	*slot, err = j.js.PublishAsync(j.names.Out(topic), payload)
	return err
}

func (j *jetStreamEndpoint) Listen(_ int, handler func([]byte)) error {
	consumer, err := j.stream.CreateConsumer(j.ctx, jetstream.ConsumerConfig{AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: bench.Prefetch})
	if err != nil {
		return err
	}
	_, err = consumer.Consume(func(m jetstream.Msg) {
		handler(m.Data())
		if err := m.Ack(); err != nil {
			fail(err)
		}
	})
	return err
}
