package queue

import (
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/topic"
)

const (
	// maxPendingBytes is how much may wait for the log before publishers that
	// ask for no confirmation are held back.
	maxPendingBytes = 8 << 20
	// maxInlets bounds the streams of confirmed messages that are kept open.
	maxInlets = 4096
	// pressureRetry is how often withheld confirmations are looked at again.
	pressureRetry = 5 * time.Millisecond
)

// live joins queues to live messaging, both ways. Plain publishes reach queues because
// the service is an observer of the live broker, and confirmed publishes reach live
// subscribers once they are safe.
type live struct {
	// bindings counts the bindings that use each filter.
	bindings map[topic.Filter]int
	inlets   ordered.Map[inletKey, *broker.Inlet]
	// relaying is set while the service publishes, so that Deliver ignores those messages.
	relaying bool
	// waiting is the sessions that have confirmations withheld.
	waiting ordered.Map[message.PeerID, *Session]
	// declarations is the answers that wait for direct publishers to hear of a queue's bindings.
	declarations []declaration
}

type declaration struct {
	reply
	forwarding *broker.Forwarding
}

type inletKey struct{ topic, sender string }

// confirmation is a Confirm that waits until the subscribers of its messages
// have caught up. That fills the publisher's window, and so slows it down.
type confirmation struct {
	frame  *durable.Confirm
	amount ledger.Amount
	// blockedBy is the streams whose subscribers pushed back.
	blockedBy []*broker.Inlet
}

// filtersOf returns the filters that cover all that a queue takes.
func filtersOf(config *durable.QueueConfig) []topic.Filter {
	if config.CatchAll {
		return []topic.Filter{access.Everything}
	}
	filters := make([]topic.Filter, len(config.Bindings))
	for i, binding := range config.Bindings {
		filters[i] = binding.Filter
	}
	return filters
}

// observe makes the service an observer of the queue's bindings. The new filters go in
// before the old come out, so that a filter in both never lapses.
func (b *backlog) observe() {
	s, filters := b.service, filtersOf(&b.queue.Config)
	for _, filter := range filters {
		s.addBinding(filter)
	}
	b.stopObserving()
	b.observed = filters
}

func (s *Service) addBinding(filter topic.Filter) {
	s.live.bindings[filter]++
	if s.live.bindings[filter] > 1 {
		return
	}
	if err := s.broker.AddObserver(filter, s); err != nil {
		s.Log(machine.Warn, "a binding takes only confirmed messages", "filter", filter.String(), "cause", err.Error())
	}
}

func (s *Service) removeBinding(filter topic.Filter) {
	s.live.bindings[filter]--
	if s.live.bindings[filter] == 0 {
		delete(s.live.bindings, filter)
		s.broker.RemoveObserver(filter, s)
	}
}

// answerDeclarations lets a queue's maker go on once a plain publish would reach the queue.
func (s *Service) answerDeclarations() {
	s.live.declarations = slices.DeleteFunc(s.live.declarations, func(d declaration) bool {
		over := d.forwarding.Over(s.Env)
		if over {
			d.session.answer(d.frame)
		}
		return over
	})
}

func (b *backlog) stopObserving() {
	for _, filter := range b.observed {
		b.service.removeBinding(filter)
	}
	b.observed = nil
}

// Full implements broker.Observer.
func (s *Service) Full() bool {
	return s.leaderState != nil && s.pendingBytes >= s.Limit(maxPendingBytes)
}

// Deliver implements broker.Observer.
func (s *Service) Deliver(batch flow.Batch) {
	if !s.Serving() || s.live.relaying {
		return
	}
	if batch.Type.IsMark() {
		s.counts.unstored += int64(batch.Count)
		return
	}
	if s.skips(batch) {
		return
	}
	publications := make([]durable.Publication, 0, min(batch.Count, uint64(len(batch.Body))))
	for body := slices.Clone(batch.Body); len(body) > 0; {
		publication := durable.Publication{Topic: batch.Stream.Topic}
		body = body[publication.Record.Read(body):]
		publications = append(publications, publication)
	}
	s.submitPlain(batch.Stream, publications)
	s.Advance()
}

// skips reports whether a batch is all of messages that are sent at most once, and is for no queue
// that takes those. Such a batch costs the log nothing.
func (s *Service) skips(batch flow.Batch) bool {
	p := durable.Publication{Topic: batch.Stream.Topic}
	for body := batch.Body; len(body) > 0; {
		body = body[p.Record.Read(body):]
		if !p.Record.AtMostOnce() {
			return false
		}
		s.direct(&p)
	}
	return len(p.Queues) == 0 && s.ledger.SkipsAtMostOnce(p.Topic)
}

// publishPlain proposes plain messages that need no further schema check.
func (s *Service) publishPlain(r *submission) {
	in := s.newIntake(nil, ledger.Command{Kind: ledger.Publish, Sender: r.sender})
	in.grow(len(r.publications))
	for i := range r.publications {
		if in.add(r, i) != nil {
			s.counts.unstored++
		}
		in.proposeIfFull()
	}
	in.propose()
}

// noteUnrelayed follows the end of a term. A write that failed may yet have stored its
// messages, and their resends will then be confirmed without being stored again.
func (s *Service) noteUnrelayed() {
	for i := range s.applied {
		if p := *s.proposals.At(i); p.session != nil && len(p.outcome.Accepted) > 0 {
			s.unrelayed = append(s.unrelayed, p)
		}
	}
}

// forgetUnstored keeps those of the unrelayed publishes that the disk turned out to have.
func (s *Service) forgetUnstored() {
	s.unrelayed = slices.DeleteFunc(s.unrelayed, func(p *proposal) bool { return p.index > s.ledger.Applied() })
}

// relayLate must precede a term's own messages, since a subscriber takes rising IDs only.
func (s *Service) relayLate() {
	for _, p := range s.unrelayed {
		s.Cover("queue.relayed-late")
		s.publishLive(p)
	}
	s.unrelayed = nil
}

// publishLive gives a client's accepted messages to live subscribers and to
// other services. It returns the streams on which those push back.
func (s *Service) publishLive(p *proposal) (blockedBy []*broker.Inlet) {
	s.live.relaying = true
	var body []byte
	for rest := p.outcome.Accepted; len(rest) > 0; {
		first := rest[0]
		head := &p.publications[first.Offer]
		if head.Private {
			rest = rest[1:]
			continue
		}
		in := s.inlet(inletKey{head.Topic, p.session.user.Name})
		s.showValue(first, head.Topic)
		count, heard := 0, s.broker.HasAudience(in, s)
		for body = body[:0]; count < len(rest) && rest[count].ID == first.ID+uint64(count); count++ {
			publication := &p.publications[rest[count].Offer]
			if !sharesBatch(head, publication) {
				break
			}
			if heard { // Otherwise the batch only moves the stream's sequence on.
				body = publication.Record.Append(body)
			}
		}
		s.broker.Publish(in, flow.Batch{Stream: in.Stream, Order: first.ID, Sequence: max(in.Next, 1), Count: uint64(count), Body: body, Lifetime: lifetimeOf(head)})
		if s.pushesBack(in) {
			blockedBy = append(blockedBy, in)
		}
		rest = rest[count:]
	}
	s.live.relaying = false
	return blockedBy
}

func (s *Service) pushesBack(in *broker.Inlet) bool {
	return s.broker.Hub().Pressure(&in.Route) != flow.Free || s.broker.SlowsConfirmed(in)
}

func (s *Service) inlet(key inletKey) *broker.Inlet {
	if in := s.live.inlets.Get(key); in != nil {
		return in
	}
	if s.live.inlets.Len() >= s.Limit(maxInlets) {
		s.closeInlets()
	}
	// A random number keeps the stream apart from those of earlier incarnations.
	in := new(broker.Inlet)
	s.broker.Open(in, flow.Stream{StreamKey: flow.StreamKey{Publisher: s.origin, Number: s.Random()}, Topic: key.topic, Sender: key.sender})
	s.live.inlets.Put(key, in)
	return in
}

func (s *Service) closeInlets() {
	for key, in := range s.live.inlets.All() {
		s.broker.Hub().CloseRoute(&in.Route)
		s.live.inlets.Delete(key)
	}
}

// confirm sends those of a client's confirmations that nothing holds back.
func (s *Service) confirm(c *Session) {
	for c.withheld.Len() > 0 && !c.closed {
		if slices.ContainsFunc(c.withheld.At(0).blockedBy, s.pushesBack) {
			s.live.waiting.Put(c.user.ID, c)
			s.WakeAt(s.Now.Add(pressureRetry))
			return
		}
		next := c.withheld.Pop()
		c.unconfirmed.Messages -= next.amount.Messages
		c.unconfirmed.Bytes -= next.amount.Bytes
		c.answer(next.frame)
	}
}

func (s *Service) retryConfirmations() {
	for id, c := range s.live.waiting.All() {
		s.live.waiting.Delete(id)
		s.confirm(c)
	}
}
