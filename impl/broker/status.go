package broker

import (
	"context"

	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/model/access"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
)

// Status is a broker and its clients at one moment, the same type as a client's.
type Status = status.Status

// inquiries is the calls that wait for a status. The host's lock guards it.
type inquiries struct {
	service  *inspect.Service
	recorder *tape.Recorder
	last     uint64
	waiting  map[uint64]chan Status
}

// Status surveys the broker's clients, which takes a second or two. Each list
// has at most limit rows, from 1 to 10,000, with trouble first.
func (b *Broker) Status(ctx context.Context, limit int) (Status, error) {
	return b.statusFor(ctx, access.Unrestricted(), limit)
}

func (b *Broker) statusFor(ctx context.Context, grant access.Grant, limit int) (Status, error) {
	q, answer := &b.inquiries, make(chan Status, 1)
	now := b.host.Lock()
	q.last++
	b.recorder.In("inspect", "AskStatus", now, q.last, grant, limit)
	err := q.service.AskStatus(now, q.last, grant, limit)
	if err == nil {
		q.waiting[q.last] = answer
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

func (q *inquiries) deliver() {
	for answer, ok := q.service.PollStatus(); ok; answer, ok = q.service.PollStatus() {
		q.recorder.In("inspect", "PollStatus")
		q.waiting[answer.ID] <- answer.Status
		delete(q.waiting, answer.ID)
	}
}
