package gateways

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/reference"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// sent is one live message. Its payload begins with its number.
type sent struct {
	number        int
	source, topic string
	// sender is the name that subscribers should see. Native clients here have none.
	sender    string
	payload   []byte
	permitted bool
}

// overLimit reports whether only stock sockets may have the message.
func (m *sent) overLimit() bool { return len(m.payload) > payloadBytes || len(m.topic) > topicBytes }

// inbox is what one subscriber is owed, and what it has had, in this round.
type inbox struct {
	name      string
	owed, got []*sent
	// owedGaps and gaps count the messages that a native client is told of in their place.
	owedGaps, gaps int
	asleep         bool
}

func (r *run) newMessage(source, name string, size int) *sent {
	m := &sent{number: len(r.sent), source: source, topic: name, permitted: true}
	m.payload = fmt.Appendf(make([]byte, 0, max(size, 8)), "%d ", m.number)
	m.payload, r.sent = m.payload[:max(size, len(m.payload))], append(r.sent, m)
	return m
}

func (s *session) publish(name string, size int) {
	m := s.run.newMessage(s.name, name, size)
	m.sender, m.permitted = s.name, reference.Permits(s.peer.Grant.Publish, name)
	s.waiting = append(s.waiting, m)
}

// wants reports whether a session may have a message, given some of its filters.
func (s *session) wants(m *sent, filters []topic.Filter) bool {
	return m.permitted && reference.MatchesAny(filters, m.topic) && reference.Permits(s.peer.Grant.Subscribe, m.topic) &&
		(!m.overLimit() || s.peer.Port != machine.Native)
}

// begin notes, as a message is published, whose subscriptions are in effect.
func (r *run) begin(m *sent) {
	for _, s := range r.sessions {
		if !s.ended && s.wants(m, s.filters) {
			s.owed = append(s.owed, m)
		}
	}
	switch l := r.listener; {
	case !m.permitted || len(m.topic) > topicBytes:
	case m.overLimit():
		l.owedGaps++
	default:
		l.owed = append(l.owed, m)
	}
}

func (r *run) receive(in *inbox, name, sender string, payload []byte) {
	digits, _, _ := bytes.Cut(payload, []byte(" "))
	number, err := strconv.Atoi(string(digits))
	r.require(err == nil && number < len(r.sent), guarantee.Once, in.name, "it got %.20q, which nobody published", payload)
	m := r.sent[number]
	r.require(m.topic == name && m.sender == sender && bytes.Equal(m.payload, payload), guarantee.Once, in.name, "message %d came changed, on %q from %q", number, name, sender)
	for _, earlier := range in.got {
		r.require(earlier != m, guarantee.Once, in.name, "it got message %d twice", number)
		r.require(earlier.source != m.source || earlier.number < number, guarantee.Ordered, in.name, "it got message %d after %d", number, earlier.number)
	}
	in.got = append(in.got, m)
}

// judge holds an inbox to what it is owed and to what it may have, and empties it.
func (r *run) judge(in *inbox, mayHave func(*sent) bool) {
	for _, m := range in.owed {
		r.require(slices.Contains(in.got, m), guarantee.NoMissedJoin, in.name, "it lacks message %d from %s on %s, published after its subscription was confirmed", m.number, m.source, m.topic)
	}
	for _, m := range in.got {
		r.require(mayHave(m), Contract, in.name, "it got message %d from %s on %s, which it has no filter or no permission for", m.number, m.source, m.topic)
	}
	r.require(in.gaps == in.owedGaps, guarantee.NoSilentLoss, in.name, "it was told of %d lost messages, and %d were too large for it", in.gaps, in.owedGaps)
	*in = inbox{name: in.name}
}

func (r *run) judgeAll() {
	for _, s := range r.sessions {
		r.require(len(s.waiting)+len(s.asked)+len(s.answers) == 0, guarantee.Recovers, s.name, "it is held with %d messages, awaits %q, or has had %+v", len(s.waiting), s.asked, s.answers)
		r.judge(&s.inbox, func(m *sent) bool { return s.wants(m, s.filters) })
	}
	r.judge(&r.listener.inbox, func(m *sent) bool { return m.permitted && !m.overLimit() })
}

func (c change) filter() topic.Filter {
	if c.Invalid {
		return topic.Filter{Pattern: "a#"}
	}
	return suite.At(filters, c.Filter)
}

func (r *run) play(round round) {
	for _, i := range round.Reopened {
		r.reopen(int(i % sessionCount))
	}
	for _, c := range round.Unsubscribes {
		s := suite.At(r.sessions[:], c.Session)
		s.filters = slices.DeleteFunc(s.filters, func(f topic.Filter) bool { return f == c.filter() })
		s.do(func() { s.Unsubscribe(&edge.Unsubscribe{Filter: c.filter()}) })
	}
	r.Run(calm)
	end := r.beginAbsence(round.Absence)
	r.askedAt = r.Now()
	for _, c := range round.Subscribes {
		suite.At(r.sessions[:], c.Session).subscribe(c.filter())
	}
	for _, b := range round.Bursts {
		s := suite.At(r.sessions[:], b.Session)
		for i, position := range b.Topics {
			size := 0
			if b.Oversize && i == 1 {
				size = payloadBytes + int(position+1)%2
			}
			s.publish(suite.At(topics, position), size)
		}
		r.After(r.UpTo(calm/20), s.Wake)
	}
	r.Run(reach + calm)
	end()
	r.Run(2 * calm)
	r.judgeAll()
}

func (r *run) beginAbsence(kind absence) (end func()) {
	if kind == present || r.Mode == message.Overlay { // A relay's absence would delay others' messages.
		return func() {}
	}
	r.absent = r.publishers[1]
	resume := r.absent.Pause()
	if kind == disconnected {
		r.Begin(deploy.Fault{Do: deploy.Reset, Node: &r.leader.Node, Peer: r.absent.node})
		r.Run(calm)
	}
	return func() {
		resume()
		r.absent = nil
		r.Run(time.Second)
	}
}

func (s *session) subscribe(f topic.Filter) {
	s.asked = append(s.asked, f)
	s.do(func() { s.Subscribe(&edge.Subscribe{Filter: f, Confirm: true}) })
}

// subscribed judges the answer to a subscription. Every native publisher then sends at
// once, since that is when a confirmation that came too early would cost a message.
func (r *run) subscribed(s *session, answer *edge.Subscribed) {
	f, err := answer.Filter, answer.Refusal.Err()
	i := slices.Index(s.asked, f)
	r.require(i >= 0, Contract, s.name, "it is answered about %q, which it has not asked for", f)
	s.asked = slices.Delete(s.asked, i, i+1)
	var fault error
	switch {
	case s.outbox == nil || !slices.Contains(filters, f):
		fault = message.ErrInvalid
	case !s.peer.Grant.Subscribe.Touches(f):
		fault = message.ErrDenied
	}
	// The limit counts the filters in effect, and those that wait to be.
	crowded := len(s.filters)+len(s.asked) >= mostFilters && errors.Is(err, message.ErrLimit)
	r.require(errors.Is(err, fault) || crowded, Contract, s.name, "with %q in effect, its subscription to %q gives %v, not %v", s.filters, f, err, fault)
	if err != nil {
		return
	}
	if !slices.Contains(s.filters, f) {
		s.filters = append(s.filters, f)
	}
	r.require(len(s.filters) <= mostFilters, guarantee.Bounded, s.name, "it has %d filters", len(s.filters))
	unreached := 0
	if r.absent != nil && r.Mode != message.Routing && slices.ContainsFunc(r.absent.topics, func(name string) bool { return reference.Matches(f, name) }) {
		unreached = 1
	}
	r.require(answer.Unreached == unreached, Contract, s.name, "%d publishers of %q are said to be out of reach, and %d are", answer.Unreached, f, unreached)
	r.require(r.absent != nil || r.listener == nil || r.Now() < r.askedAt+calm, guarantee.Bounded, s.name, "its subscription took %v, with every publisher in reach", r.Now()-r.askedAt)
	for _, n := range r.publishers {
		if n != nil && n != r.absent {
			r.probe(n)
		}
	}
}

func (r *run) probe(n *native) {
	for _, name := range n.topics {
		m := r.newMessage(n.name, name, 0)
		r.begin(m)
		n.Post(&message.Message{Topic: name, Payload: m.payload}, func(_ uint64, err error) {
			r.require(err == nil, guarantee.Recovers, n.name, "it could not publish: %v", err)
		})
	}
}

// press has a session publish to a reader that has stopped. It must be held before
// the broker has taken more than the limits allow, and nothing may be lost.
func (r *run) press() {
	const trunkBytes, overrunBytes, size = 512 << 10, 4 << 20, payloadBytes / 2
	r.Rules, r.Stock = nil, r.Stock && r.Pressure == fromSession
	for i := range r.sessions {
		r.reopen(i)
	}
	source, reader, name := r.sessions[2], r.sessions[1], topics[0]
	if r.Stock { // A topic that only stock sockets can have is passed on with no stream.
		reader, name = r.sessions[0], topics[nativeTopics]
	}
	// The gateway sends three messages at a time, and each hop may be that far over its limit.
	limit, hop := 0, 3*(size+wire.BatchOverhead)
	if source.member != r.leader {
		limit += trunkBytes + hop
	}
	var wake func()
	if r.Pressure == fromSession {
		r.askedAt = r.Now()
		reader.subscribe(access.Everything)
		r.Run(calm)
		limit += outboxBytes + hop
		if reader.member != r.leader {
			limit += outboxBytes + trunkBytes + 2*hop
		}
		reader.paused, wake = true, reader.Wake
	} else {
		r.call(r.listener, client.Call{Op: client.OpClose})
		r.listener = r.startNative("sleeper", nil)
		read := r.listen(client.Call{Filters: []topic.Filter{access.Everything}, QueueBytes: size, Stall: time.Hour})
		limit += overrunBytes + 3*hop
		r.listener.asleep, wake = true, func() { r.listener.Do(read) }
	}
	for range limit/size + 1 {
		source.publish(name, size)
	}
	source.Wake()
	r.Run(3 * calm)
	r.require(len(source.waiting) > 0, guarantee.Bounded, source.name, "it has published over %d bytes to a reader that has stopped, and is not held", limit)
	reader.paused, r.listener.asleep = false, false
	wake()
	r.Run(10 * calm)
	r.judgeAll()
}
