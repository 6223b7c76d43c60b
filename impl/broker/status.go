package broker

import (
	"context"

	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/model/access"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/machine"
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
	answer, err := b.ask(ctx, "AskStatus", b.server.AskStatus, grant, limit)
	return answer.Status, err
}

// ask calls the machine's method of that name, and waits for the answer.
func (b *Broker) ask(ctx context.Context, name string, method func(machine.Time, uint64, access.Grant, int) error, grant access.Grant, limit int) (inspect.Answered, error) {
	answer := make(chan inspect.Answered, 1)
	now := b.host.Lock()
	b.lastStatusCall++
	b.recorder.In(tape.ServerTarget, name, now, b.lastStatusCall, grant, limit)
	err := method(now, b.lastStatusCall, grant, limit)
	if err == nil {
		b.statusCalls[b.lastStatusCall] = answer
	}
	b.host.Unlock()
	if err != nil {
		return inspect.Answered{}, err
	}
	select {
	case found := <-answer:
		return found, nil
	case <-b.stopped:
		return inspect.Answered{}, message.ErrClosed
	case <-ctx.Done():
		return inspect.Answered{}, ctx.Err()
	}
}

func (b *Broker) deliverStatus() {
	for answer, ok := b.server.PollStatus(); ok; answer, ok = b.server.PollStatus() {
		b.recorder.In(tape.ServerTarget, "PollStatus")
		b.statusCalls[answer.ID] <- answer
		delete(b.statusCalls, answer.ID)
	}
}
