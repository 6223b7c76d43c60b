package reference

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	service "example.com/tandem/model/queue"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// Witness follows one incarnation of a broker. It implements queue.Witness.
type Witness struct {
	referee *Referee
	name    string
	service *service.Service
	// term is nil unless the broker leads.
	term *term
	// diskLow is what the disk last said of its space.
	diskLow  bool
	diskRoom int64
	// counts are the counters of the broker's status, by name.
	counts map[string]int
	// idleReads counts the disk's results since the leader last applied a command, or had no read in progress.
	idleReads int
}

// Watch starts to judge a broker's service, which must not have read its disk yet.
func (r *Referee) Watch(name string, s *service.Service) *Witness {
	w := &Witness{referee: r, name: name, service: s, counts: map[string]int{}}
	s.SetWitness(w)
	return w
}

// leading returns the term, and has violations name this broker.
func (w *Witness) leading() *term {
	w.referee.broker = w.name
	return w.term
}

// DiskDone implements queue.Witness.
func (w *Witness) DiskDone(result *machine.DiskResult) {
	w.diskLow, w.diskRoom = result.Low, result.Room
	w.referee.tight[w.name] = w.referee.tight[w.name] || result.Room < ampleRoom
	if w.service.ReadingBodies() {
		w.referee.BodiesReadAt = w.referee.trial.Now()
	}
	w.idleReads++
	if !w.service.Reading() {
		w.idleReads = 0
	}
	if t := w.leading(); t != nil && w.idleReads > maxIdleReads {
		t.failf(OnTime, "the leader reads its disk again and again, and nothing comes of it")
	}
}

// maxIdleReads is more reads than a plan has messages. A leader that is reading is
// excused from what is overdue, so it must not read for ever.
const maxIdleReads = 3000

// Applied implements queue.Witness.
func (w *Witness) Applied(index uint64, command []byte, outcome ledger.Outcome) {
	t := w.leading()
	w.idleReads = 0
	if logged := w.referee.record(index, command, &outcome); t != nil {
		t.applied(logged)
	}
}

// Proposed implements queue.Witness.
func (w *Witness) Proposed(c *service.Session, request *durable.Manage, command *ledger.Command) {
	if command.Kind == ledger.Begin {
		w.term = &term{Witness: w, Referee: w.referee, number: command.Term, sessions: map[*service.Session]*session{}, loans: map[durable.AckID]*loan{}}
		w.term.checks = newChecks()
	}
	w.leading().proposed(w.term.sessions[c], request, command)
}

// Safe implements queue.Witness.
func (w *Witness) Safe() { w.leading().safe() }

// Stopped implements queue.Witness. It must also be called when the broker has died.
func (w *Witness) Stopped() {
	if w.term != nil && w.term.period != nil {
		w.term.period.Ended = w.referee.trial.Now()
	}
	w.term = nil
}

// Opened implements queue.Witness.
func (w *Witness) Opened(c *service.Session, user service.User) {
	w.leading().sessions[c] = &session{User: user, consumers: map[uint64]*consumer{}, replies: map[uint64]*Reply{}}
}

// Closed implements queue.Witness.
func (w *Witness) Closed(c *service.Session) { w.leading().closed(w.term.sessions[c]) }

// Requested implements queue.Witness.
func (w *Witness) Requested(c *service.Session, frame wire.Frame) {
	switch t := w.leading(); frame := frame.(type) {
	case *durable.Consume:
		t.consume(t.sessions[c], frame)
	case *durable.Report:
		t.report(t.sessions[c], frame)
	case *durable.Commit:
		t.commit(t.sessions[c], frame)
	case *durable.Manage:
		t.request(t.sessions[c], frame)
	}
}

// Answered implements queue.Witness.
func (w *Witness) Answered(c *service.Session, frame wire.Frame) {
	switch t := w.leading(); frame := frame.(type) {
	case *durable.Consuming:
		if k := t.sessions[c].consumers[frame.Consumer]; k == nil || k.Deadline != frame.AckDeadline {
			t.failf(QueueAccess, "a consumer was granted that should be refused, or with the wrong deadline of %v", frame.AckDeadline)
		}
	case *durable.Reported:
		if k := t.sessions[c].consumers[frame.Consumer]; k != nil && len(k.reportedAt) > 0 {
			k.confirmed(t.trial.Now())
		}
	case *durable.Pushing:
		t.pushing(t.sessions[c], frame)
	case *durable.Managed:
		reply := t.sessions[c].replies[frame.Call]
		t.endScan(reply)
		if reply != nil && reply.search != nil && !reply.Safe {
			t.searched(reply, frame)
		}
		if reply != nil && reply.bound != nil {
			reply.bound.Answered = t.trial.Now()
		}
	}
}

// Offered implements queue.Witness.
func (w *Witness) Offered(c *service.Session, publication *durable.Publication, refusal error) {
	w.leading().offered(w.term.sessions[c], publication, kindOf(refusal))
}

// Lent implements queue.Witness.
func (w *Witness) Lent(c *service.Session, place uint64, delivery *durable.Deliver) {
	w.leading().consumer(c, delivery.Consumer).lent(place, delivery)
}

// Cancelled implements queue.Witness.
func (w *Witness) Cancelled(c *service.Session, consumer uint64, reason error) {
	w.leading().consumer(c, consumer).cancelled(kindOf(reason))
}

// Lapsed implements queue.Witness.
func (w *Witness) Lapsed(id durable.AckID) { w.leading().lapsed(id) }

// Decided implements queue.Witness.
func (w *Witness) Decided(step ledger.Step) { w.leading().decided(&step) }

// AfterStep must be called each time that the broker has done all that an input made
// possible. ticked says that none of its alarms is overdue.
func (w *Witness) AfterStep(ticked bool) {
	if t := w.leading(); t != nil && t.period != nil {
		t.afterStep(ticked)
	}
}
