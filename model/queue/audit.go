package queue

import (
	"maps"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/topic"
)

// Audit checks the service's own state.
func (s *Service) Audit(a *machine.Audit) {
	if d := &s.disk; d.phase == failed || d.phase == loaded && d.low {
		a.Require(s.Armed(d.retryAt), "a disk that has failed or is low will be looked at again")
	}
	if s.disk.phase == halted {
		a.Require(false, "the stored state makes sense: "+s.disk.refusal.Text)
	}
	s.checks.audit(a)
	if s.leaderState == nil {
		return
	}
	pendingBytes, transientBytes, reservedBytes, promised := 0, int64(0), int64(0), map[*backlog]int{}
	for i := range s.proposals.Len() {
		p := *s.proposals.At(i)
		pendingBytes, transientBytes = pendingBytes+p.size, transientBytes+p.transientBytes
		reservedBytes += p.reservedBytes
		for _, b := range p.promised {
			promised[b]++
		}
	}
	bindings, counted, consumed, loans, held := map[topic.Filter]int{}, map[*transient]bool{}, 0, 0, 0
	for _, b := range s.backlogs.All() {
		b.audit(a)
		a.Require(b.promised == promised[b], "a queue counts the room that it has promised")
		for _, t := range b.transients.All() {
			transientBytes += holderBytes
			if !counted[t] {
				transientBytes, counted[t] = transientBytes+t.size(), true
			}
		}
		consumed, loans, held = consumed+min(b.consumers.Len(), 1), loans+b.loans.Len(), held+b.inFlight()+b.consumers.Len()
		for _, filter := range b.observed {
			bindings[filter]++
		}
	}
	for filter, count := range s.catalog.observed.All() {
		bindings[filter] += count
	}
	a.Require(s.pendingBytes == pendingBytes && s.transientBytes == transientBytes, "the leader counts the bytes that it holds")
	a.Require(s.reservedBytes == reservedBytes, "the leader counts the disk space that it has reserved")
	a.Require(s.consumed == consumed && len(s.loans) == loans, "the leader counts its loans, and the queues that have consumers")
	a.Require(held > 0 || len(s.bodies.byNumber) == s.bodies.recent.Len(), "with no consumer, only recent bodies are in memory")
	a.Require(len(s.disk.reads)+s.proposals.Len() > 0 || s.preparing+s.searches == 0 && !s.collector.busy, "a job waits only for a read or a command")
	a.Require(maps.Equal(s.live.bindings, bindings), "the leader observes the bindings of its queues, and no others")
	a.Require(!s.serving || s.Armed(s.nextCollection), "the leader has an alarm to collect garbage")
	a.Require(s.live.inlets.Len() <= s.Limit(maxInlets), "the leader keeps to its limit on inlets")
	for _, c := range s.sessions.All() {
		a.Require(!c.closed && c.unanswered >= c.withheld.Len(), "a session counts its unanswered requests")
		a.Require(c.unanswered > 0 || c.unconfirmed == ledger.Amount{} && c.committing == ledger.Amount{}, "a session with nothing unanswered has its whole window")
		a.Require(c.withheld.Len() == 0 || s.Armed(s.Now.Add(pressureRetry)), "a withheld confirmation will be looked at again")
	}
}

func (b *backlog) audit(a *machine.Audit) {
	s, w := b.service, b.window
	a.Require(int(b.held.Messages) == b.inFlight()-b.loans.Len()-b.committing, "a queue counts what its consumers hold")
	for c := range b.consumers.All() {
		held := int64(0)
		for _, m := range c.unacked.All() {
			held += m.Message.Size
		}
		a.Require(c.unackedBytes == held && (c.unacked.Len() <= c.Prefetch || c.steady()), "a consumer counts what it holds, and keeps to its prefetch")
		a.Require(!c.canLapse() || c.env.Armed(c.leaseEnds), "a consumer has an alarm for the end of its lease")
		a.Require(c.links[withRoom].listed == (c.capacity() > 0), "just the consumers that have room take turns")
	}
	for _, l := range b.loans.All() {
		a.Require(l.env.Armed(l.ends), "a loan has an alarm for its deadline")
	}
	if w == nil {
		return
	}
	a.Require(s.proposals.Len() > 0 || b.amount == b.queue.Amount, "with nothing proposed, a queue's size is the ledger's")
	delayed := 0
	for i := range w.lanes {
		l := &w.lanes[i]
		l.ready.audit(a)
		delayed += l.delayed.Len()
		a.Require(len(s.disk.reads) > 0 || !l.reading && l.fetching == ledger.Amount{}, "a lane waits only for reads in progress")
	}
	w.delayed.audit(a)
	a.Require(w.delayed.Len() == delayed, "a message in back-off is so in its lane too")
	idle := len(s.disk.reads) == 0 && s.proposals.Len() == 0
	a.Require(!idle || b.queue.Messages > 0 || len(w.chains) == 0 && w.ahead == ledger.Amount{} && w.heldBack == ledger.Amount{}, "an empty queue remembers no ordering key")
}

func (q *messageHeap) audit(a *machine.Audit) {
	bytes := int64(0)
	for i, m := range q.items {
		bytes += m.Message.Size
		a.Require(m.positions[q.order] == i, "a message knows its place in a heap")
	}
	a.Require(q.bytes == bytes, "a heap counts its bytes")
}
