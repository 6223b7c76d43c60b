package role

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"runtime"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/props/history"
)

func connect(address string) (c *client.Client, err error) {
	_, err = timed(func(ctx context.Context) (err error) {
		c, err = client.Connect(ctx, address)
		return err
	})
	return c, err
}

// warm returns room for a log whose pages are in memory already, so that
// keeping it costs the measurement nothing.
func warm[T any](length int) []T {
	room := make([]T, length)
	clear(room)
	runtime.GC()
	return room[:0]
}

func publish(lab *process.Channel, address string, order *PublisherOrder) error {
	pace, err := newPacer()
	if err != nil {
		return err
	}
	c, err := connect(address)
	if err != nil {
		return err
	}
	log := Log{Peer: c.ID()}
	if log.Join, err = timed(func(ctx context.Context) error { return c.Register(ctx, order.Topic) }); err != nil {
		return err
	}
	payload := make([]byte, order.SizeBytes)
	_, _ = rand.Read(payload) // it never fails
	log.Sends = warm[Send](len(order.Due))
	var begin Begin
	if err := report(lab, &begin); err != nil {
		return err
	}
	for i, due := range order.Due {
		stamp(payload, i)
		if err := pace.until(begin.Zero.Add(due)); err != nil {
			return err
		}
		called := now()
		if err := c.Publish(context.Background(), order.Topic, payload); err != nil {
			return err
		}
		log.Sends = append(log.Sends, Send{Span: Span{called, now()}})
	}
	// Talking to the lab now would hold up the last message.
	time.Sleep(afterword)
	if err := report(lab, &process.Ready{}); err != nil {
		return err
	}
	log.leave(c.Close)
	for i := range log.Sends {
		stamp(payload, i)
		log.Sends[i].Digest = history.Digest(&client.Message{Payload: payload})
	}
	return lab.Send(log)
}

// stamp makes each message's payload its own, so that a mix-up shows in its digest.
func stamp(payload []byte, index int) {
	var number [8]byte
	binary.LittleEndian.PutUint64(number[:], uint64(index))
	copy(payload, number[:])
}
