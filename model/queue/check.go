package queue

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// Publishers take turns at the driver's checks, in two lanes. A check is first tried in the
// brief lane. One that turns out to take long, or whose payload is large, goes to the full
// lane, where it can delay only others of its kind.

const (
	// briefPayloadBytes is the largest payload that is tried in the brief lane.
	briefPayloadBytes = 64 << 10
	// A brief request takes no more payloads once it has maxCheckBytes, or once
	// maxCheckMessages have been considered for it.
	maxCheckBytes    = 256 << 10
	maxCheckMessages = 1024
)

// checks is all that waits for the driver's verdicts.
type checks struct {
	inboxes ordered.Map[message.PeerID, *inbox]
	// plainBytes is the size of the plain messages in the inboxes.
	plainBytes  int
	brief, full checkLane
	// kept is the verdicts on publishes whose sessions ended before they could be proposed.
	kept ordered.Recent[resendKey, *verdict]
}

// checkLane gives the driver one request at a time. It implements machine.Waiter.
type checkLane struct {
	service *Service
	waiting ordered.Ring[*inbox]
	// awaited is what the request in progress asks for, and inbox is whose turn that is.
	// The inbox is nil if the term has ended since.
	awaited []*verdict
	inbox   *inbox
}

func (s *Service) initChecks() {
	s.checks.brief.service, s.checks.full.service, s.checks.kept.Limit = s, s, keptVerdicts
}

func (c *checks) lanes() [2]*checkLane { return [...]*checkLane{&c.brief, &c.full} }

func (c *checks) laneFor(v *verdict) *checkLane {
	if v.Outcome == machine.Deferred || v.publication != nil && len(v.publication.Record.Payload) > briefPayloadBytes {
		return &c.full
	}
	return &c.brief
}

// startChecks gives turns until each lane is busy or has nobody waiting.
func (s *Service) startChecks() {
	for progress := true; progress; {
		progress = false
		for _, lane := range s.checks.lanes() {
			if lane.awaited == nil && lane.waiting.Len() > 0 {
				lane.giveTurn(lane.waiting.Pop())
				progress = true
			}
		}
	}
}

// giveTurn looks at the inbox afresh, since a session or a topic may have gone while it waited.
func (l *checkLane) giveTurn(box *inbox) {
	s := l.service
	switch first := s.release(box); {
	case first == nil:
	case s.checks.laneFor(first) != l:
		s.checks.laneFor(first).waiting.Push(box)
	case l == &s.checks.brief && first.publication != nil:
		l.ask(box, s.gatherBrief(box, first.schema))
	default:
		l.ask(box, []*verdict{first})
	}
}

// gatherBrief returns an inbox's first missing verdicts that one brief request can give.
func (s *Service) gatherBrief(box *inbox, schema *durable.Schema) (missing []*verdict) {
	considered, bytes := 0, 0
	for at := 0; at < box.submissions.Len() && considered < s.Limit(maxCheckMessages); at++ {
		r := *box.submissions.At(at)
		considered += 1 + len(r.publications)
		for i := range r.publications {
			v := s.verdictOn(r, i)
			if v == nil || v.known() || v.schema != schema || s.checks.laneFor(v) != &s.checks.brief {
				continue
			}
			missing, bytes = append(missing, v), bytes+r.publications[i].Size()
			if bytes >= s.Limit(maxCheckBytes) {
				return missing
			}
		}
	}
	return missing
}

func (l *checkLane) ask(box *inbox, missing []*verdict) {
	s, schema := l.service, missing[0].schema
	request := &machine.CheckRequest{
		Schema: machine.Schema{Type: string(schema.Type), Definition: schema.Definition, Message: schema.Message}, Brief: l == &s.checks.brief,
	}
	var publications []*durable.Publication
	for _, v := range missing {
		if v.publication != nil {
			publications, request.Payloads = append(publications, v.publication), append(request.Payloads, payloadOf(v.publication))
		}
	}
	if s.witness != nil {
		s.witness.CheckAsked(request.Brief, schema, publications)
	}
	l.awaited, l.inbox = missing, box
	s.Request(machine.Effect{Kind: machine.Check, Check: request}, l)
}

// Done implements machine.Waiter. The inbox goes to the back of the line.
func (l *checkLane) Done(event machine.Event) {
	s, awaited, box := l.service, l.awaited, l.inbox
	l.awaited, l.inbox = nil, nil
	if box != nil {
		if s.witness != nil {
			s.witness.CheckDone(l == &s.checks.brief, event.Check)
		}
		for i, given := range event.Check.Verdicts {
			s.takeVerdict(awaited[i], given)
		}
		if next := s.release(box); next != nil {
			s.checks.laneFor(next).waiting.Push(box)
		}
	}
	s.startChecks()
	s.Advance()
}

func (c *checks) audit(a *machine.Audit) {
	inLanes, plainBytes := 0, 0
	for _, lane := range c.lanes() {
		a.Require(lane.waiting.Len() == 0 || lane.awaited != nil, "an inbox waits only for a check in progress")
		inLanes += lane.waiting.Len()
		if lane.inbox != nil {
			inLanes++
		}
	}
	for _, box := range c.inboxes.All() {
		own := 0
		for i := range box.submissions.Len() {
			if r := *box.submissions.At(i); r.session == nil {
				own += r.bytes
			} else {
				a.Require(!r.session.closed, "a session that has ended has no waiting request")
			}
		}
		a.Require(box.plainBytes == own, "an inbox counts its plain messages")
		plainBytes += own
	}
	a.Require(inLanes == c.inboxes.Len(), "every inbox is in one lane")
	a.Require(c.plainBytes == plainBytes, "the leader counts the plain messages that wait for checks")
}
