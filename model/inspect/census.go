package inspect

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

const (
	// censusWork is how many routes and feeds a census looks at within one input.
	censusWork = 1 << 14
	// censusPause is the least time that it then leaves to the traffic.
	censusPause = time.Millisecond
)

// census is the part of a survey that follows the clients' reports. It goes through the topics,
// and then answers the questions. The broker does nothing else during an input, so with many
// topics the census takes many inputs.
type census struct {
	*overview
	// answers is false if the survey only gives the next one a base for its rates.
	answers bool
	// findsHolds says that some subscription holds publishers back.
	findsHolds bool
	counted    bool
	// draft is for the first question, under the rights in draftedFor. It is nil if that needs none.
	draft      draft
	draftedFor access.Grant

	// next is the topic at which the present walk goes on.
	next string
	// work is how much has been done within this input.
	work      int
	resumesAt machine.Time
}

// draft is an answer that takes a walk through the topics of its own.
type draft interface {
	// advance does as much as the census has time for, and reports whether the answer is whole.
	advance(c *census) bool
	// compose returns the answer, with lists of at most that length.
	compose(limit int) any
}

func (s *Service) beginCensus() {
	// Going through the topics is most of a large survey's work, and a search for clients needs none of it.
	withTopics := slices.ContainsFunc(s.surveyed, func(q question) bool { return q.About != wire.AboutClients })
	o := s.collect(withTopics)
	s.census = &census{overview: o, answers: s.base != nil && (s.base.withTopics || !withTopics), findsHolds: o.totals.Holding > 0}
	s.base = o.counts
}

// continueCensus does one input's share of the work.
func (s *Service) continueCensus() {
	c := s.census
	c.work = 0
	if s.countTopics(c) && s.answerSurveyed(c) {
		s.census = nil
		return
	}
	s.Cover("inspect.census-paused")
	c.resumesAt = s.Now.Add(censusPause)
	s.WakeAt(c.resumesAt)
}

// walk visits the topics that filter matches, from where it last stopped. It reports whether it has come to their end.
func (s *Service) walk(c *census, filter topic.Filter, visit func(name string, routes []*flow.Route)) (ended bool) {
	hub := s.broker.Hub()
	for name, routes := range hub.TopicsFrom(filter, c.next) {
		if c.work >= s.Limit(censusWork) {
			c.next = name
			return false
		}
		c.work += len(routes) + len(hub.Targets(routes[0]))
		visit(name, routes)
	}
	c.next = ""
	return true
}

// countTopics reports whether the overview is whole.
func (s *Service) countTopics(c *census) bool {
	if c.counted {
		return true
	}
	c.counted = !c.counts.withTopics && !c.findsHolds || s.walk(c, access.Everything, func(_ string, routes []*flow.Route) {
		if c.counts.withTopics {
			s.countTopic(c.overview, routes)
		}
		if c.findsHolds {
			s.findHolds(c.overview, routes)
		}
	})
	if c.counted {
		c.sort()
	}
	return c.counted
}

// answerSurveyed reports whether it has answered all the questions that this survey can.
func (s *Service) answerSurveyed(c *census) bool {
	for c.answers && len(s.surveyed) > 0 {
		q, o := s.surveyed[0], c.overview
		if !s.continueDraft(c, q) {
			return false
		}
		whole := c.draft
		s.surveyed, c.draft, c.next = s.surveyed[1:], nil, ""
		switch {
		case !s.dequeue(&q):
		case q.session == nil:
			s.answerDriver(Answered{ID: q.ID, Status: s.status(o, q.asker, q.Limit)})
		case q.About == wire.AboutClients:
			part := o.narrowed(q.asker, q.From)
			s.answer(q, func(limit int) any { return s.status(part, q.asker, limit) })
		case q.About == wire.AboutMap && !q.isAdmin():
			err := fmt.Errorf("%w: the map shows clients, and %s has no admin permission", message.ErrDenied, q.grant.Holder)
			q.session.Send(&wire.Answer{ID: q.ID, Refusal: wire.Refuse(err)})
		case whole != nil:
			s.answer(q, whole.compose)
		default:
			s.answer(q, func(limit int) any { return s.status(o, q.asker, limit) })
		}
	}
	return true
}

// continueDraft reports whether a question's draft is whole, or is not needed. If the asker's
// rights change meanwhile, it begins again.
func (s *Service) continueDraft(c *census, q question) bool {
	if q.session == nil || q.session.Conn() == nil {
		return true
	}
	q.grant = q.session.Grant
	if c.draft == nil || !c.draftedFor.SameRights(q.grant) {
		c.draft, c.draftedFor, c.next = s.newDraft(c.overview, q), q.grant, ""
	}
	return c.draft == nil || c.draft.advance(c)
}

func (s *Service) newDraft(o *overview, q question) draft {
	switch {
	case q.About == wire.AboutFilter:
		return s.newDiagnosis(o, q)
	case q.About == wire.AboutMap && q.isAdmin():
		return s.newMapper(o, q)
	}
	return nil
}
