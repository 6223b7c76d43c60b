package inspect

import (
	"time"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

const (
	// surveyTimeout is how long a survey waits for a client.
	surveyTimeout = time.Second
	// surveyInterval is the least time between surveys, which bounds what they can cost.
	surveyInterval = 500 * time.Millisecond
	// A survey probes probeGroup clients at a time, probePause apart, so that their reports hold up no traffic.
	probeGroup = 256
	probePause = 10 * time.Millisecond
	// baseLifetime is how long a survey serves as the base for rates. With none
	// that recent, a question takes two surveys.
	baseLifetime = 20 * time.Second
)

type survey struct {
	running bool
	// repeated says that this survey takes the place of one that waited in vain.
	repeated bool
	// endsAt is when this survey stops waiting, or when the last one did.
	endsAt machine.Time
	// number counts the surveys begun.
	number uint64
	// unprobed is the clients whose turn has yet to come, and probesAt is when the next group's does.
	unprobed []message.PeerID
	probesAt machine.Time
	// probed has the clients that owe a report, each with the number of the survey that
	// probed it. A client is not probed again until it has reported, so a frozen client
	// delays one survey and no more.
	probed map[message.PeerID]uint64
	// awaited counts those of them that this survey probed.
	awaited int
	// reports is kept only until the survey ends.
	reports map[message.PeerID]*wire.Report
	base    *counts
	// census follows the reports, and the next survey waits for it. It is nil at other times.
	census *census
}

// Tick implements machine.Part.
func (s *Service) Tick() {
	s.tickSurvey()
	s.tickSample()
}

// tickSurvey begins or ends a survey, if that is due.
func (s *Service) tickSurvey() {
	if s.census != nil && s.Due(s.census.resumesAt) {
		s.continueCensus()
	}
	if s.census != nil {
		return
	}
	if !s.running && s.base != nil && s.Due(s.endsAt.Add(baseLifetime)) {
		s.base = nil
	}
	if !s.running && len(s.waiting)+len(s.surveyed) > 0 && (s.base == nil || s.Due(s.endsAt.Add(surveyInterval))) {
		s.begin()
	}
	if len(s.unprobed) > 0 && s.Due(s.probesAt) {
		s.probeNextGroup()
	}
	if s.running && len(s.unprobed) == 0 && (s.awaited == 0 || s.Due(s.endsAt)) {
		s.end()
		s.tickSurvey()
	}
}

func (s *Service) begin() {
	s.running, s.number = true, s.number+1
	s.surveyed, s.waiting, s.reports = append(s.surveyed, s.waiting...), nil, map[message.PeerID]*wire.Report{}
	for id := range s.broker.Sessions() {
		s.unprobed = append(s.unprobed, id)
	}
	s.probeNextGroup()
}

func (s *Service) probeNextGroup() {
	group := s.unprobed[:min(len(s.unprobed), s.Limit(probeGroup))]
	for _, id := range group {
		if session := s.broker.Session(id); session != nil && session.Conn() != nil && s.probed[id] == 0 {
			s.probed[id] = s.number
			s.awaited++
			session.Send(&wire.Probe{})
		}
	}
	s.unprobed, s.probesAt, s.endsAt = s.unprobed[len(group):], s.Now.Add(probePause), s.Now.Add(surveyTimeout)
	if len(s.unprobed) > 0 {
		s.WakeAt(s.probesAt)
	}
}

func (s *Service) take(session *broker.Session, report *wire.Report) {
	session.AddReport(report)
	s.sample.digests[session.ID] = digestOf(session, report)
	if probe, owes := s.sample.probed[session.ID]; owes {
		s.roundTrips.Observe(s.Now.Sub(probe.at))
	}
	if s.running && s.probed[session.ID] != 0 {
		s.reports[session.ID] = report
	}
	s.stopAwaiting(session.ID)
	s.Tick()
}

func (s *Service) stopAwaiting(id message.PeerID) {
	if s.running && s.probed[id] == s.number {
		s.awaited--
	}
	delete(s.probed, id)
	s.sample.stopAwaiting(id)
}

// missedSurvey reports whether a client owes a report to a survey that has stopped waiting for it.
func (s *Service) missedSurvey(id message.PeerID) bool {
	return s.probed[id] != 0 && (!s.running || s.probed[id] != s.number)
}

// end stops waiting for reports. If a client has kept it waiting, the others'
// reports are a second old and would give false rates, so it first asks them once more.
func (s *Service) end() {
	if s.awaited > 0 && !s.repeated {
		s.Cover("inspect.unanswered")
		s.awaited, s.repeated = 0, true
		s.begin()
		return
	}
	s.beginCensus()
	s.running, s.repeated, s.endsAt, s.awaited, s.reports = false, false, s.Now, 0, nil
}

// Disconnected says that a client has lost its connection, and so will not report.
func (s *Service) Disconnected(session *broker.Session) {
	s.stopAwaiting(session.ID)
	delete(s.sample.digests, session.ID)
	if s.running && s.awaited == 0 || s.sample.running && s.sample.awaited == 0 {
		s.WakeAt(s.Now) // The survey cannot end here, since the registry may be in the middle of a change.
	}
}
