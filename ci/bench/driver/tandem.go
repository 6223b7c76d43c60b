package main

import (
	"context"

	"example.com/tandem/impl/client"
	"example.com/tandem/netem/bench"
)

// attributes go with each message of a mixed load.
var attributes = map[string]string{"region": "eu-west", "trace": "4bf92f3577b34da6"}

func connectTandem(ctx context.Context, address string) (*client.Client, error) {
	config, err := trustedAuthority()
	if err != nil {
		return nil, err
	}
	if config != nil {
		return client.Connect(ctx, address, client.WithTLS(config))
	}
	return client.Connect(ctx, address)
}

// tandemAs returns an opener of clients that are used as adapt says.
func tandemAs(adapt func(*bench.Tandem) bench.Endpoint) opener {
	return func(ctx context.Context, address string, job bench.Job) func() (bench.Endpoint, error) {
		names := bench.TandemNames(job)
		return func() (bench.Endpoint, error) {
			c, err := connectTandem(ctx, address)
			endpoint := &bench.Tandem{Context: ctx, Client: c, Names: names}
			if job.Mixed {
				endpoint.Attributes = attributes
			}
			return adapt(endpoint), err
		}
	}
}

func plain(t *bench.Tandem) bench.Endpoint { return t }

func borrowing(t *bench.Tandem) bench.Endpoint {
	t.Options = []client.SubscribeOption{client.WithBorrowedPayloads()}
	return t
}

func confirmed(key string) func(*bench.Tandem) bench.Endpoint {
	return func(t *bench.Tandem) bench.Endpoint {
		return &bench.Confirmed{Tandem: *t, OrderingKey: key}
	}
}

// batchMessages is how many messages a call publishes or receives.
const batchMessages = 64

// batchEndpoint uses PublishBatch and ReceiveBatch.
type batchEndpoint struct {
	*bench.Tandem
	waiting int
	batch   [batchMessages]client.Message
}

func batching(t *bench.Tandem) bench.Endpoint { return &batchEndpoint{Tandem: t} }

func (b *batchEndpoint) Send(topic int, payload []byte, more bool) error {
	m := &b.batch[b.waiting]
	m.Topic, m.Payload = b.Names.Out(topic), payload
	b.waiting++
	if more && b.waiting < batchMessages {
		return nil
	}
	_, err := b.Client.PublishBatch(b.Context, b.batch[:b.waiting])
	b.waiting = 0
	return err
}

func (b *batchEndpoint) Listen(topic int, handler func([]byte)) error {
	sub, err := b.Client.Subscribe(b.Context, b.Names.In(topic))
	if err != nil {
		return err
	}
	for batch := make([]client.Message, batchMessages); ; {
		received, err := sub.ReceiveBatch(b.Context, batch)
		if err != nil {
			return err
		}
		for i := range received {
			handler(batch[i].Payload)
		}
	}
}
