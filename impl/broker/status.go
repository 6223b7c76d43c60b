package broker

import (
	"context"

	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
)

// Status is a broker and its clients at one moment, the same type as a client's.
type Status = status.Status

// Status surveys the broker's clients, which takes a second or two. Each list
// has at most limit rows, from 1 to 10,000, with trouble first.
func (b *Broker) Status(ctx context.Context, limit int) (Status, error) {
	return b.statusFor(ctx, access.Unrestricted(), limit)
}

func (b *Broker) statusFor(ctx context.Context, grant access.Grant, limit int) (Status, error) {
	answer := make(chan Status, 1)
	now := b.host.Lock()
	b.lastStatusCall++
	b.recorder.In(tape.ServerTarget, "AskStatus", now, b.lastStatusCall, grant, limit)
	err := b.server.AskStatus(now, b.lastStatusCall, grant, limit)
	if err == nil {
		b.statusCalls[b.lastStatusCall] = answer
	}
	b.host.Unlock()
	if err != nil {
		return Status{}, err
	}
	select {
	case found := <-answer:
		return found, nil
	case <-b.stopped:
		return Status{}, message.ErrClosed
	case <-ctx.Done():
		return Status{}, ctx.Err()
	}
}

func (b *Broker) deliverStatus() {
	for answer, ok := b.server.PollStatus(); ok; answer, ok = b.server.PollStatus() {
		b.recorder.In(tape.ServerTarget, "PollStatus")
		b.statusCalls[answer.ID] <- answer.Status
		delete(b.statusCalls, answer.ID)
	}
}
