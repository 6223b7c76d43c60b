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
	"example.com/tandem/sim/scenario"
)

func connect(address string) (*client.Client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), StepTimeout)
	defer cancel()
	return client.Connect(ctx, address)
}

// preallocate returns room for a log whose pages are in memory already, so that
// keeping it costs the measurement nothing.
func preallocate[T any](length int) []T {
	room := make([]T, length)
	clear(room)
	runtime.GC()
	return room[:0]
}

func publish(lab *process.Channel, address string, order *scenario.Publisher) error {
	pace, err := newPacer()
	if err != nil {
		return err
	}
	c, err := connect(address)
	if err != nil {
		return err
	}
	log := Log{Peer: c.ID()}
	log.Join, err = timed(func(ctx context.Context) error { return c.Register(ctx, order.Topic) })
	if err != nil {
		return err
	}
	payload := make([]byte, order.SizeBytes)
	_, _ = rand.Read(payload) // Read never fails.
	log.Sends = preallocate[Send](order.Messages)
	var begin Begin
	if err := lab.Ask(process.Ready{}, &begin); err != nil {
		return err
	}
	for i := range order.Messages {
		stamp(payload, i)
		if err := pace.until(begin.Zero.Add(order.Due(i))); err != nil {
			return err
		}
		called := now()
		if err := c.Publish(context.Background(), order.Topic, payload); err != nil {
			return err
		}
		log.Sends = append(log.Sends, Send{Span: Span{called, now()}})
	}
	// Talking to the lab now would hold up the last message.
	time.Sleep(quietPeriod)
	if err := lab.Ask(process.Ready{}, &process.Ready{}); err != nil {
		return err
	}
	log.leave(c.Close)
	for i := range log.Sends {
		stamp(payload, i)
		log.Sends[i].Digest = history.Digest(&client.Message{Payload: payload})
	}
	return lab.Send(log)
}

// stamp makes each payload unique, so that its digest shows if messages were swapped.
func stamp(payload []byte, index int) {
	var number [8]byte
	binary.LittleEndian.PutUint64(number[:], uint64(index))
	copy(payload, number[:])
}
