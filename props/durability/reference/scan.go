package reference

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// scan is a redrive in progress, or a seek in a queue that keeps nothing. It is for the
// messages before end, and a redrive only for those from origin if that is set.
type scan struct {
	reply  *Reply
	origin string
	end    uint64
	// tried has the places that the leader has proposed to take a step on.
	tried map[uint64]bool
}

func (r *scan) seeks() bool { return r.reply.Request.Operation == durable.SeekQueue }

func (r *scan) wants(m *stored) bool {
	if r.seeks() {
		return m.place < r.end && !m.lost && !m.reaches(&r.reply.Request.Target)
	}
	return m.place < r.end && m.dead.Reason != "" && (r.origin == "" || r.origin == m.dead.Queue)
}

// startRedrive takes the name of a queue of dead letters, or of the queue that they came from.
func (t *term) startRedrive(reply *Reply) {
	r, name := &scan{reply: reply}, reply.Request.Name
	if q := t.store.named(name); q.deadLetters == 0 {
		r.origin, name = name, q.DeadLetter
	}
	l := t.lineNamed(name)
	if l == nil || l.deadLetters == 0 {
		reply.Safe = true
		return
	}
	if inFlight, _ := l.use(); inFlight > 0 || l.scan != nil {
		reply.Err, reply.Safe = durable.ErrInUse, true
		return
	}
	l.startScan(r)
}

func (l *line) startScan(r *scan) {
	l.dismissAll(durable.ErrStaleAck)
	l.scan, r.end, r.tried, r.reply.Changed = r, l.nextPlace, map[uint64]bool{}, true
}

// checkScanned judges a step that is being proposed, if it can only be a scan's.
func (l *line) checkScanned(step *ledger.Step, p *proposal) {
	r, e := l.scan, l.at(step.Place)
	if step.Action != ledger.Redrive && (step.Action != ledger.Acknowledge || e == nil || e.leaving != 0) {
		return
	}
	if r == nil || r.seeks() != (step.Action == ledger.Acknowledge) || e != nil && !r.wants(e.stored) {
		l.term.failf(NoConfirmedLoss, "place %d of %s is redriven or sought past, which nobody asked for", step.Place, l.Name)
	}
	p.scan, r.tried[step.Place] = r, true
}

// endScan checks that a scan, if that is what a reply is for, left nothing out.
func (t *term) endScan(reply *Reply) {
	l := find(t.lines, func(l *line) bool { return l.scan != nil && l.scan.reply == reply })
	if l == nil {
		return
	}
	for _, m := range l.messages {
		if reply.Err == nil && l.scan.wants(m) && !l.scan.tried[m.place] {
			t.failf(DeadLetters, "a redrive or a seek has ended, and left %v", m)
		}
	}
	reply.Safe, l.scan = !l.scan.seeks(), nil
	l.reload()
	l.finishPushing()
}
