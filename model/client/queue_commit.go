package client

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

const (
	// maxCommitting bounds the commits that the broker has yet to answer, so that their
	// answers fit a link's control queue. Others wait for their turn.
	maxCommitting = 1024
	// commitItemBytes is the most that a Commit frame spends on its own fields, on one
	// delivery, or on one message apart from that message's Size.
	commitItemBytes = 32
)

// commits is the OpCommit calls in progress. Each is sent once, in the order of the calls.
type commits struct {
	calls ordered.Map[CallID, *openCall]
	// unsent waits for room in the window, and may name calls that have ended.
	unsent ordered.Ring[CallID]
	// sent has the share of the window of each commit that the broker owes an answer,
	// even if its call has ended. used is their sum.
	sent ordered.Map[CallID, commitSize]
	used commitSize
}

type commitSize struct{ messages, bytes int }

func sizeOf(frame *durable.Commit) commitSize {
	size := commitSize{messages: len(frame.Messages)}
	for i := range frame.Messages {
		size.bytes += frame.Messages[i].Size()
	}
	return size
}

// ready reports whether a commit waits to be sent, and the window has room for it.
func (c *commits) ready() bool {
	return c.unsent.Len() > 0 && c.sent.Len() < maxCommitting && c.used.messages < durable.WindowMessages && c.used.bytes < durable.WindowBytes
}

// NewPublication returns a copy of m for an OpCommit.
func NewPublication(m *message.Message, options durable.PublishOptions) (durable.Publication, error) {
	if err := durable.CheckMessage(m); err != nil {
		return durable.Publication{}, err
	}
	record := wire.Record{Headers: wire.AppendHeaders(nil, m), Payload: slices.Clone(m.Payload)}
	return durable.Publication{Topic: m.Topic, Record: record, PublishOptions: options}, nil
}

// commit starts an OpCommit. After an error, the caller must call abortCommit.
func (q *queueClient) commit(call *openCall) error {
	frame := call.Commit
	frame.Call, frame.Deliveries = call.id, withoutRepeats(frame.Deliveries)
	for i := range frame.Messages {
		p := &frame.Messages[i]
		p.Sequence, p.Record.UnixNanos = uint64(i+1), cmp.Or(p.Record.UnixNanos, call.UnixNanos)
		var m message.Message
		p.Record.Fill(&m)
		if err := durable.CheckMessage(&m); err != nil {
			return err
		}
	}
	if err := cmp.Or(durable.CheckCommit(frame), q.checkCommitTerms(frame)); err != nil {
		return err
	}
	for _, id := range frame.Deliveries {
		switch k := q.consumerOf(id); {
		case k == nil || k.state == closing:
		case k.NoAck:
			return errNeedsNone
		case k.unanswered(id.Tag):
			d := k.held.Get(id.Tag)
			d.commit = call.id
			k.held.Put(id.Tag, d)
			k.committing++
		}
	}
	q.commits.calls.Put(call.id, call)
	q.commits.unsent.Push(call.id)
	q.offer()
	return nil
}

func withoutRepeats(ids []durable.AckID) []durable.AckID {
	seen := map[durable.AckID]bool{}
	return slices.DeleteFunc(slices.Clone(ids), func(id durable.AckID) bool {
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}

// checkCommitTerms returns why the present broker could not take a commit, or nil.
func (q *queueClient) checkCommitTerms(frame *durable.Commit) error {
	for i := range frame.Messages {
		p := &frame.Messages[i]
		if !p.Record.Fits(q.terms.PayloadBytes) {
			return tooLarge(&p.Record, q.terms.PayloadBytes)
		}
		if err := q.terms.Names().CheckTopic(p.Topic); err != nil {
			return err
		}
	}
	size := sizeOf(frame).bytes + commitItemBytes*(1+len(frame.Messages)+len(frame.Deliveries))
	if limit := q.terms.FrameBytes(); size > limit {
		return fmt.Errorf("%w: a transaction of %d bytes is over the broker's limit on one frame, %d bytes", message.ErrLimit, size, limit)
	}
	return q.needVersion2("transactions, deadlines and ack IDs")
}

// recheckCommits follows the start of a durable session, whose broker may be a new one.
func (q *queueClient) recheckCommits() {
	for _, call := range q.commits.calls.All() {
		if err := q.checkCommitTerms(call.Commit); err != nil {
			q.abortCommit(call, err)
		}
	}
}

// consumerOf returns the consumer under whose present lease a delivery was made, or nil.
func (q *queueClient) consumerOf(id durable.AckID) *consumer {
	if id.Client != q.id {
		return nil
	}
	return q.leases.Get(id.Consumer)
}

// fillCommit frames the next commit. It frames nothing if that one's call has ended.
func (q *queueClient) fillCommit(out *machine.Outgoing) {
	c := &q.commits
	call := c.calls.Get(c.unsent.Pop())
	if call == nil {
		return
	}
	out.Buffer = wire.Append(out.Buffer, call.Commit)
	size := sizeOf(call.Commit)
	c.sent.Put(call.id, size)
	c.used.messages += size.messages
	c.used.bytes += size.bytes
	for _, id := range call.Commit.Deliveries {
		if k := q.consumerOf(id); k != nil && k.held.Get(id.Tag).commit == call.id {
			k.forget(id.Tag)
			if k.leaving() {
				k.wantConfirmedReport()
			}
			k.closeIfDone()
		}
	}
}

func (q *queueClient) handleCommitted(frame *durable.Committed) error {
	c := &q.commits
	if !c.sent.Has(frame.Call) {
		return fmt.Errorf("%w: an answer to commit %d, which was not sent", wire.ErrMalformed, frame.Call)
	}
	size := c.sent.Get(frame.Call)
	c.sent.Delete(frame.Call)
	c.used.messages -= size.messages
	c.used.bytes -= size.bytes
	if call := c.calls.Get(frame.Call); call != nil {
		c.calls.Delete(call.id)
		call.result.ID.Sequence = frame.FirstID
		q.calls.finish(call, durable.Err(frame.Refusal))
	}
	if c.ready() {
		q.offer()
	}
	return nil
}

// abortCommit ends a commit's call early. If the commit was never sent, its deliveries
// are nacked, because the broker would otherwise keep them for as long as the lease lasts.
func (q *queueClient) abortCommit(call *openCall, cause error) {
	sent := q.commits.sent.Has(call.id)
	q.commits.calls.Delete(call.id)
	q.calls.finish(call, inDoubtIf(sent, cause))
	if sent {
		return
	}
	for _, id := range call.Commit.Deliveries {
		k := q.consumerOf(id)
		if k != nil && (k.held.Get(id.Tag).commit == call.id || k.state != closing && k.unanswered(id.Tag)) {
			k.answer(id.Tag, durable.Nack)
			k.wantConfirmedReport()
			k.closeIfDone()
		}
	}
}

// endCommits follows the end of a durable session. The commits that it did not send wait
// for the next one.
func (q *queueClient) endCommits(cause error) {
	c := &q.commits
	for id, call := range c.calls.All() {
		if c.sent.Has(id) {
			q.abortCommit(call, cause)
		}
	}
	c.sent, c.used = ordered.Map[CallID, commitSize]{}, commitSize{}
}
