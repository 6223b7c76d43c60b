package pubsub

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/machine"
)

// lease is one delivery, until it is acknowledged, is given back or lapses.
type lease struct {
	reader *reader
	// number counts the subscription's leases, and tag the reader's.
	number, tag uint64
	attempt     int
	size        int64
	// key is the ordering key, if the subscription has ordering.
	key  string
	ends machine.Time
	// recorded is the lease that an exactly-once queue would honour after a restart.
	recorded time.Duration
	// modified says that the client has set a deadline, and so has the message.
	modified bool
	// acked says that the ack waits for those of earlier messages with the key. If one of those
	// fails, this message must follow it again.
	acked bool
}

func (r *reader) addLease(d *durable.Deliver, m *api.Message) *lease {
	s := r.subscription
	s.lastLease++
	l := &lease{reader: r, number: s.lastLease, tag: d.Tag, attempt: d.Attempt, ends: machine.Never}
	l.size = int64(len(d.Record.Payload) + len(d.Record.Headers))
	if s.Ordering && m.OrderingKey != "" {
		l.key = orderingKeyOf(&d.Record, m)
		r.keys[l.key] = append(r.keys[l.key], l)
	}
	if r.deadline > 0 {
		l.setEnd(r.env.Now.Add(r.deadline))
	}
	s.leases[l.number] = l
	r.leases.Put(l.tag, l)
	r.bytes += l.size
	m.AckID = ackID{epoch: s.epoch, lease: l.number, message: m.ID}.String()
	if s.DeadLetter != nil {
		m.Attempt = int64(d.Attempt)
	}
	return l
}

func inOrder(leases []*lease) []*lease {
	slices.SortFunc(leases, func(a, b *lease) int { return cmp.Compare(a.number, b.number) })
	return leases
}

func (l *lease) held() bool { return l.reader.subscription.leases[l.number] == l }

func (l *lease) setEnd(t machine.Time) {
	l.ends = t
	if t != machine.Never {
		l.reader.env.WakeAt(t + (lapseGrid-t%lapseGrid)%lapseGrid)
	}
}

// The methods below leave their results with the reader, until its next flush.

func (l *lease) extend(deadline time.Duration) {
	r := l.reader
	l.modified = true
	l.setEnd(r.env.Now.Add(deadline))
	if r.subscription.ExactlyOnce && deadline > l.recorded {
		l.recorded, r.longest, r.extended = deadline, max(r.longest, deadline), append(r.extended, l.tag)
	}
}

// follows reports whether an earlier message with the same key is outstanding.
func (l *lease) follows() bool { return l.key != "" && l.reader.keys[l.key][0] != l }

func (l *lease) ack() {
	r := l.reader
	l.acked, l.ends = true, machine.Never
	if l.key == "" {
		l.answer(durable.Ack)
		return
	}
	line := r.keys[l.key]
	for len(line) > 0 && line[0].acked {
		line[0].answer(durable.Ack)
		line[0], line = nil, line[1:]
	}
	r.setLine(l.key, line)
}

// fail gives the message back, and with it the later ones of its key. With no retry policy it comes again at once.
func (l *lease) fail() {
	if l.reader.subscription.Retry == nil {
		l.giveBack(durable.Requeue)
	} else {
		l.giveBack(durable.Nack)
	}
}

func (l *lease) giveBack(verdict durable.Verdict) {
	r := l.reader
	l.answer(verdict)
	if l.key == "" {
		return
	}
	line := r.keys[l.key]
	at := slices.Index(line, l)
	for _, follower := range line[at+1:] {
		r.env.Cover("pubsub.key-recalled")
		follower.remove()
	}
	r.setLine(l.key, line[:at])
}

func (r *reader) setLine(key string, line []*lease) {
	r.keys[key] = line
	if len(line) == 0 {
		delete(r.keys, key)
	}
}

func (l *lease) answer(verdict durable.Verdict) {
	r := l.reader
	r.answers = append(r.answers, durable.Answer{Tag: l.tag, Verdict: verdict})
	if verdict == durable.Ack {
		r.subscription.gateway.counts.acked++
	}
	l.remove()
}

func (l *lease) remove() {
	r := l.reader
	delete(r.subscription.leases, l.number)
	r.leases.Delete(l.tag)
	r.bytes -= l.size
}
