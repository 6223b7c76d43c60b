package inspect

import (
	"time"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

const (
	// patience is how long a survey waits for a client.
	patience = time.Second
	// rest is the least time between surveys, which bounds what they can cost.
	rest = 500 * time.Millisecond
	// memory is how long a survey serves as the base for rates. With none that
	// recent, a question takes two.
	memory = 20 * time.Second
)

type survey struct {
	running bool
	// endsAt is when this survey stops waiting, or when the last one did.
	endsAt machine.Time
	// awaited counts the clients that this survey has probed and not heard from.
	awaited int
	clients map[message.PeerID]*client
	// gone is the counts of the clients that have left.
	gone wire.Tally
	base *counts
}

// client is what has been heard from one session.
type client struct {
	tally wire.Tally
	// probed says that it owes a report. It is not probed again until it has
	// sent one, so a frozen client delays one survey and no more.
	probed, awaited bool
	// report is kept only until the survey ends.
	report *wire.Report
}

func (s *Service) client(id message.PeerID) *client {
	c := s.clients[id]
	if c == nil {
		if c = (&client{}); s.clients == nil {
			s.clients = map[message.PeerID]*client{}
		}
		s.clients[id] = c
	}
	return c
}

func (s *Service) advance() {
	b := s.broker
	if !s.running && s.base != nil && b.Due(s.endsAt.Add(memory)) {
		s.base = nil
	}
	if !s.running && len(s.waiting)+len(s.surveyed) > 0 && (s.base == nil || b.Due(s.endsAt.Add(rest))) {
		s.begin()
	}
	if s.running && (s.awaited == 0 || b.Due(s.endsAt)) {
		s.end()
		s.advance()
	}
}

func (s *Service) begin() {
	s.running, s.endsAt = true, s.broker.Now.Add(patience)
	s.surveyed, s.waiting = append(s.surveyed, s.waiting...), nil
	for id, session := range s.broker.Sessions() {
		if c := s.client(id); session.Link() != nil && !c.probed {
			c.probed, c.awaited = true, true
			s.awaited++
			session.Send(&wire.Probe{})
		}
	}
}

func (s *Service) take(session *broker.Session, report *wire.Report) {
	c := s.client(session.ID)
	addTally(&c.tally, report.Tally)
	if c.probed && s.running {
		c.report = report
	}
	s.excuse(c)
	s.advance()
}

func (s *Service) excuse(c *client) {
	if c.awaited {
		s.awaited--
	}
	c.probed, c.awaited = false, false
}

func (s *Service) end() {
	if s.awaited > 0 {
		s.broker.Cover("inspect.unanswered")
	}
	p := s.paint()
	if s.base != nil {
		s.answerSurveyed(p)
	}
	s.running, s.endsAt, s.awaited, s.base = false, s.broker.Now, 0, p.counts
	for id := range s.broker.Sessions() {
		c := s.client(id)
		c.awaited, c.report = false, nil
	}
}

// tallyOf goes by the broker's own count where it has one, which also holds for
// a client that dies or never reports.
func (s *Service) tallyOf(session *broker.Session) (tally wire.Tally) {
	if c := s.clients[session.ID]; c != nil {
		tally = c.tally
	}
	if s.broker.Config().Mode == message.Routing {
		tally.Published = session.Taken()
	}
	return tally
}

func addTally(sum *wire.Tally, more wire.Tally) {
	sum.Published += more.Published
	sum.Delivered += more.Delivered
	sum.Dropped += more.Dropped
}

// Disconnected implements broker.Service.
func (s *Service) Disconnected(session *broker.Session) {
	if c := s.clients[session.ID]; c != nil {
		if s.excuse(c); s.running && s.awaited == 0 {
			s.broker.WakeAt(s.broker.Now) // the registry may be in the middle of a change
		}
	}
}

// Ended implements broker.Service.
func (s *Service) Ended(session *broker.Session) {
	addTally(&s.gone, s.tallyOf(session))
	delete(s.clients, session.ID)
}
