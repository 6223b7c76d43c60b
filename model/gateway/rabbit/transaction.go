package rabbit

import (
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
)

const (
	// maxUncommittedBytes bounds what a connection's transactions gather. A message counts its body
	// and its plan, and uncommittedOverhead for itself and for each of its parts.
	maxUncommittedBytes = 128 << 20
	uncommittedOverhead = 256
)

// Transaction gathers publishes and answers, which take effect at Commit. It can then be used again.
type Transaction struct {
	channel  *Channel
	messages []heldMessage
	bytes    int
	// entries have been taken from the channel, and verdicts has the answer to each.
	entries  []entry
	verdicts []durable.Verdict
}

type heldMessage struct {
	plan      *plan
	body      []byte
	mandatory bool
}

// Begin returns an empty transaction. A channel may have several.
func (ch *Channel) Begin() *Transaction { return &Transaction{channel: ch} }

// Publish routes a message now, and queues it at Commit.
func (t *Transaction) Publish(m *Message, mandatory bool) error {
	c := t.channel.connection
	p, err := t.channel.planFor(m)
	if err != nil {
		return err
	}
	size := len(m.Body) + uncommittedOverhead*(1+len(p.parts))
	if len(t.messages) == 0 || t.messages[len(t.messages)-1].plan != p {
		size += p.size()
	}
	if c.uncommittedBytes+size > maxUncommittedBytes {
		return Errorf(codec.PreconditionFailed, "a connection's transactions may hold %d bytes", maxUncommittedBytes)
	}
	c.uncommittedBytes, t.bytes = c.uncommittedBytes+size, t.bytes+size
	t.messages = append(t.messages, heldMessage{p, slices.Clone(m.Body), mandatory})
	t.channel.transactions.Put(t, t)
	return nil
}

// Settle is the channel's Settle, at Commit.
func (t *Transaction) Settle(tag uint64, multiple bool, verdict durable.Verdict) error {
	t.channel.transactions.Put(t, t)
	return t.channel.unacked.take(tag, multiple, func(e entry) {
		t.entries, t.verdicts = append(t.entries, e), append(t.verdicts, verdict)
	})
}

// Rollback forgets the messages. The deliveries are unanswered again.
func (t *Transaction) Rollback() {
	t.channel.unacked.restore(t.entries)
	t.reset()
}

func (t *Transaction) reset() {
	ch := t.channel
	ch.connection.uncommittedBytes -= t.bytes
	ch.transactions.Delete(t)
	*t = Transaction{channel: ch}
}

// Commit makes the publishes and the acks, all or none, and then gives the other answers. A
// transaction that is too large for one native commit is made in several, with the acks last.
// After a refusal, the deliveries that it answered go back to their queues.
func (t *Transaction) Commit(done func(error)) {
	gathered := *t
	t.reset()
	var publications []durable.Publication
	for _, m := range gathered.messages {
		for i := range m.plan.parts {
			publications = append(publications, t.channel.connection.broker.publication(m.plan, i, m.body))
		}
	}
	gathered.commitNext(publications, t.channel.whileOpen(done))
}

func (t *Transaction) commitNext(publications []durable.Publication, done func(error)) {
	c := t.channel.connection
	count := 0
	for size := 0; count < len(publications) && count < durable.WindowMessages && size < durable.WindowBytes; count++ {
		size += publications[count].Size()
	}
	request, rest := &durable.Commit{Messages: publications[:count]}, publications[count:]
	var named []*attachment
	for i := 0; i < len(t.entries) && len(rest) == 0 && len(named) < durable.MaxPrefetch; i++ {
		if e := &t.entries[i]; t.verdicts[i] == durable.Ack && e.attachment.state != detached {
			request.Deliveries = append(request.Deliveries, durable.AckID{Consumer: e.attachment.number, Tag: e.nativeTag})
			named, e.attachment = append(named, e.attachment), nil
		}
	}
	c.session.Commit(request, func(_ uint64, err error) {
		for _, a := range named { // The queues have taken these back, whatever the result.
			a.held--
			a.markUnreported()
		}
		switch {
		case c.closed:
		case err == nil && len(rest) > 0:
			t.commitNext(rest, done)
		default:
			t.finish(err, done)
		}
	})
}

func (t *Transaction) finish(refusal error, done func(error)) {
	ch := t.channel
	answered := false
	for i, e := range t.entries {
		if refusal != nil {
			t.verdicts[i] = durable.Requeue
		}
		if e.attachment != nil {
			e.attachment.answer(e.nativeTag, t.verdicts[i])
			answered = true
		}
	}
	if refusal != nil {
		ch.connection.broker.counts.refused += uint64(len(t.messages))
		done(AsError(refusal).within("the transaction was refused"))
		return
	}
	for _, m := range t.messages {
		if ch.finishAtOnce(m.plan, m.body, m.mandatory && !ch.closed) != nil {
			ch.connection.broker.counts.refused++
		}
	}
	if answered {
		ch.connection.Sync(func() { done(nil) })
	} else {
		done(nil)
	}
}
