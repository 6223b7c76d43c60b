package inspect

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Totals are asked for every few seconds for as long as a broker runs, so they must not cost a
// survey. The broker counts what it can by itself, and takes a sample of the clients for the
// rest. A report has the counts since the one before, so a client that waits for its turn
// is counted late, but in full.

const (
	// sampleTimeout is how long a sample waits for a client. A later report counts the next time.
	sampleTimeout = 250 * time.Millisecond
	// sampleInterval is the least time between samples.
	sampleInterval = 100 * time.Millisecond
	// The clients take turns in groups of about sampleGroup, but in at most sampleTurns groups.
	sampleGroup = 32
	sampleTurns = 8
	// sampleBusy bounds the clients that are probed out of turn, for what they last reported.
	sampleBusy = 128
)

type sample struct {
	running bool
	// endsAt is when this sample stops waiting, or when the next may begin.
	endsAt machine.Time
	// number counts the samples begun.
	number uint64
	// probed has the clients that owe a report. They are not probed again meanwhile.
	probed map[message.PeerID]sampleProbe
	// awaited counts those of them that this sample probed.
	awaited int
	// waiting is the questions for the next sample, and sampled those for this.
	waiting, sampled []question
	// digests has an entry for each connected client that has reported.
	digests map[message.PeerID]digest
}

type sampleProbe struct {
	number uint64
	at     machine.Time
}

// digest is what the totals need of a client's latest report.
type digest struct {
	// messages is how many it had published, been delivered or dropped since the report before.
	messages    uint64
	queuedBytes int
	links       int
	// troubled is those of its links that are holding, stalled or down.
	troubled []wire.FeedReport
}

func digestOf(session *broker.Session, report *wire.Report) digest {
	d := digest{messages: report.Published + report.Delivered + report.Dropped}
	for _, inbox := range report.Inboxes {
		d.queuedBytes += int(inbox.QueuedBytes)
	}
	for _, feed := range report.Feeds {
		if !session.Serves(flow.FeedKey{Subscriber: feed.Subscriber, Subscription: feed.Subscription}) {
			continue
		}
		d.links++
		d.queuedBytes += int(feed.QueuedBytes)
		if severity(stateOf(feed)) > 0 {
			d.troubled = append(d.troubled, feed)
		}
	}
	return d
}

// tickSample begins or ends a sample, if that is due.
func (s *Service) tickSample() {
	p := &s.sample
	if !p.running && len(p.waiting) > 0 && s.Due(p.endsAt) {
		s.beginSample()
	}
	if p.running && (p.awaited == 0 || s.Due(p.endsAt)) {
		s.answerSampled()
		p.running, p.endsAt, p.awaited = false, s.Now.Add(sampleInterval), 0
		s.tickSample()
	}
}

func (s *Service) beginSample() {
	p := &s.sample
	p.running, p.endsAt, p.number = true, s.Now.Add(sampleTimeout), p.number+1
	p.sampled, p.waiting = p.waiting, nil
	for _, session := range s.chooseSample() {
		p.probed[session.ID] = sampleProbe{p.number, s.Now}
		p.awaited++
		session.Send(&wire.Probe{})
	}
}

// chooseSample returns the clients whose turn it is, and the most troubled and busiest of the others.
func (s *Service) chooseSample() (chosen []*broker.Session) {
	p := &s.sample
	var candidates, busy []*broker.Session
	for id, session := range s.broker.Sessions() {
		_, owes := p.probed[id]
		if session.Conn() != nil && !owes && !s.missedSurvey(id) && s.knowsMore(session) {
			candidates = append(candidates, session)
		}
	}
	turns := uint64(min(sampleTurns, (len(candidates)+sampleGroup-1)/sampleGroup))
	for _, session := range candidates {
		if d := p.digests[session.ID]; uint64(session.ID)%turns == p.number%turns {
			chosen = append(chosen, session)
		} else if d.messages > 0 || len(d.troubled) > 0 {
			busy = append(busy, session)
		}
	}
	slices.SortStableFunc(busy, func(x, y *broker.Session) int {
		dx, dy := p.digests[x.ID], p.digests[y.ID]
		return cmp.Or(cmp.Compare(len(dy.troubled), len(dx.troubled)), cmp.Compare(dy.messages, dx.messages))
	})
	return append(chosen, busy[:min(len(busy), sampleBusy)]...)
}

// knowsMore reports whether a client may have counts that the broker cannot make by itself.
func (s *Service) knowsMore(session *broker.Session) bool {
	publishesDirectly := s.broker.Config().Mode != message.Routing && session.Topics() > 0
	d := s.sample.digests[session.ID]
	return publishesDirectly || len(session.Subscriptions()) > 0 || d.queuedBytes+d.links > 0
}

func (p *sample) stopAwaiting(id message.PeerID) {
	if p.running && p.probed[id].number == p.number {
		p.awaited--
	}
	delete(p.probed, id)
}
