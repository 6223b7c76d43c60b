// Package inspect answers operators: the status, the metrics, the map of traffic, the
// topics and their retained values, and why a filter brings nothing.
//
// The broker cannot see direct links or subscribers' own queues, so a question
// starts a survey: every client is probed, and the answer is put together once
// all have reported or the wait is over. Questions that arrive meanwhile share
// the next survey. The totals alone take only a sample of the clients. With no question
// there is no traffic.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package inspect

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway/zmq"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/meter"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

const (
	// MaxLimit is the longest that a list in an answer may be.
	MaxLimit = 10_000
	// maxAsked bounds the questions that wait, of each client and of the driver.
	maxAsked = 16
	// maxAnswerBytes bounds an answer on the wire. Its lists are cut until it fits.
	maxAnswerBytes = 4 << 20
	// maxSearchBytes is how much of the text that a question searches for is used.
	maxSearchBytes = 1024
)

// Contributor is a part of the broker that has a section of its own in the status.
type Contributor interface {
	// Section has at most limit rows, and only what grant may see.
	Section(grant access.Grant, limit int) status.Section
}

// Queues is what the metrics and the map need of the queues.
type Queues interface {
	// Visible returns the queues that grant may see, in a new slice.
	Visible(grant access.Grant) []durable.QueueInfo
	Flows() []meter.Flow
	Latencies() []meter.Latency
}

// Service answers the questions put to one broker, through all its terms.
type Service struct {
	*machine.Env

	// token is what Notify says when PollStatus has an answer.
	token        uint64
	stock        *zmq.Gateway
	contributors []Contributor
	// queues is nil on a broker that has none.
	queues Queues
	// broker and edge are the current term's, and earlier is the counts of the terms before.
	broker  *broker.Broker
	edge    *edge.Local
	earlier edge.Counts

	sample     sample
	roundTrips meter.Histogram

	survey
	// waiting is the questions for the next survey, and surveyed those for this.
	waiting, surveyed []question
	// asked counts the questions of each client. Zero stands for the driver.
	asked    map[message.PeerID]int
	answered ordered.Ring[Answered]
}

type question struct {
	wire.Ask
	asker
}

// asker is a client, or the driver if it has no session.
type asker struct {
	session *broker.Session
	grant   access.Grant
}

func (a asker) id() message.PeerID {
	if a.session == nil {
		return 0
	}
	return a.session.ID
}

// Answered is the status, or the metrics, that the driver asked for.
type Answered struct {
	ID      uint64
	Status  status.Status
	Metrics *Metrics
}

// New returns a service that notifies its driver with token. Watch must follow.
func New(env *machine.Env, token uint64, stock *zmq.Gateway) *Service {
	s := &Service{token: token, stock: stock, asked: map[message.PeerID]int{}, survey: survey{probed: map[message.PeerID]uint64{}}}
	s.sample = sample{probed: map[message.PeerID]sampleProbe{}, digests: map[message.PeerID]digest{}}
	s.Env = env.NewPart(s)
	return s
}

// AddSection gives the status another section, after those that it has.
func (s *Service) AddSection(from Contributor) {
	s.contributors = append(s.contributors, from)
	if queues, ok := from.(Queues); ok {
		s.queues = queues
	}
}

// Watch turns to the live broker and the edge of a new term.
func (s *Service) Watch(live *broker.Broker, local *edge.Local) {
	live.Traffic = meter.NewTraffic(live.Config().Measured)
	if s.broker != nil {
		s.earlier, live.Traffic = s.totals(), s.broker.Traffic
	}
	s.broker, s.edge = live, local
	if s.census != nil { // Its questions wait for a survey of the new term.
		s.census, s.base = nil, nil
	}
}

// totals returns the counts since the broker started.
func (s *Service) totals() edge.Counts {
	totals := s.earlier
	totals.Add(s.edge.Totals())
	totals.Tally.Add(s.broker.Tally())
	return totals
}

// AskStatus takes the driver's question. Unless it fails, a Notify effect follows.
func (s *Service) AskStatus(id uint64, grant access.Grant, limit int) error {
	return s.ask(question{wire.Ask{ID: id, Question: wire.Question{About: wire.AboutStatus, Limit: limit}}, asker{grant: grant}})
}

// PollStatus returns the next answer for the driver.
func (s *Service) PollStatus() (Answered, bool) {
	if s.answered.Len() == 0 {
		return Answered{}, false
	}
	return s.answered.Pop(), true
}

// Frame takes a client's Ask or Report.
func (s *Service) Frame(session *broker.Session, kind wire.Kind, fields []byte) error {
	switch kind {
	case wire.KindAsk:
		return wire.Apply(fields, func(ask *wire.Ask) {
			if err := s.ask(question{*ask, asker{session, session.Grant}}); err != nil {
				session.Send(&wire.Answer{ID: ask.ID, Refusal: wire.Refuse(err)})
			}
		})
	case wire.KindReport:
		return wire.Apply(fields, func(report *wire.Report) { s.take(session, report) })
	default:
		return nil
	}
}

func (s *Service) ask(q question) error {
	names := s.broker.Config().Terms.Names()
	if q.About == wire.AboutTree {
		q.Filter.Dialect = topic.Prefix
	}
	hasFilter := q.About == wire.AboutTopics || q.About >= wire.AboutMap
	switch err := names.CheckFilter(q.Filter); {
	case q.About < wire.AboutStatus || q.About > wire.LastSubject:
		return fmt.Errorf("%w: a question about subject %d", message.ErrInvalid, q.About)
	case q.About != wire.AboutFilter && (q.Limit < 1 || q.Limit > MaxLimit):
		return fmt.Errorf("%w: the limit on rows is %d; it must be from 1 to %d", message.ErrInvalid, q.Limit, MaxLimit)
	case errors.Is(err, message.ErrLimit), hasFilter && err != nil:
		return err
	}
	switch q.About {
	case wire.AboutTopics:
		s.answer(q, func(limit int) any { return s.topicPage(q, limit) })
	case wire.AboutTree:
		s.answer(q, func(limit int) any { return s.tree(q, limit) })
	case wire.AboutValues:
		s.answer(q, func(limit int) any { return s.valuePage(q, limit) })
	default:
		return s.enqueue(q)
	}
	return nil
}

// enqueue takes a question that must wait for clients to report.
func (s *Service) enqueue(q question) error {
	if s.asked[q.id()] >= maxAsked {
		return fmt.Errorf("%w: %d questions are waiting for an answer", message.ErrLimit, maxAsked)
	}
	s.asked[q.id()]++
	q.From = strings.Clone(q.From[:min(len(q.From), maxSearchBytes)])
	if q.About == wire.AboutSummary {
		s.sample.waiting = append(s.sample.waiting, q)
	} else {
		s.waiting = append(s.waiting, q)
	}
	s.Tick()
	return nil
}

// dequeue ends a question's wait, and reports whether its asker is still there.
func (s *Service) dequeue(q *question) bool {
	s.asked[q.id()]--
	if s.asked[q.id()] == 0 {
		delete(s.asked, q.id())
	}
	if q.session == nil {
		return true
	}
	q.grant = q.session.Grant // The rules may have changed during the wait.
	return q.session.Conn() != nil
}

func (s *Service) answerDriver(answer Answered) {
	s.answered.Push(answer)
	s.Notify(s.token)
}

// answer sends a client what compose gives, with the longest lists that fit.
func (s *Service) answer(q question, compose func(limit int) any) {
	const headerBytes = 64
	room := min(maxAnswerBytes, s.broker.Config().Terms.FrameBytes()-headerBytes)
	for limit := q.Limit; ; limit /= 2 {
		text, err := json.Marshal(compose(limit))
		if err == nil && len(text) > room {
			if limit > 1 {
				continue
			}
			text, err = nil, fmt.Errorf("%w: the answer is over %d bytes", message.ErrLimit, room)
		}
		q.session.Send(&wire.Answer{ID: q.ID, Refusal: wire.Refuse(err), JSON: string(text)})
		return
	}
}
