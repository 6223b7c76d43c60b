package client

import (
	"errors"
	"fmt"

	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

func (s *session) pollConnect() error {
	if s.refusal != nil {
		return s.refusal
	}
	return waitUnless(s.state == ready)
}

func (s *session) lookup(call *openCall) error {
	if len(call.Filters) != 1 || call.Limit < 1 {
		return fmt.Errorf("%w: a look-up takes one filter and a positive limit", message.ErrInvalid)
	}
	if err := s.terms.Names().CheckFilter(call.Filters[0]); err != nil {
		return err
	}
	call.request = s.ask(&registryRequest{frame: &wire.Lookup{Filter: call.Filters[0], Limit: call.Limit}})
	return nil
}

// pollReply ends a call when the registry has answered its request, if it has one.
func pollReply(call *openCall) error {
	if !call.request.is(requestDone) {
		return waitUnless(call.request == nil)
	}
	reply := call.request.reply
	call.result.Found, call.result.More = reply.Found, reply.More
	return reply.Refusal.Err()
}

// pollAsk puts an OpAsk's question once on each connection, until it is answered.
func (s *session) pollAsk(call *openCall) error {
	if s.state >= welcomed && call.sentOn != s.conn.ID {
		call.sentOn = s.conn.ID
		s.conn.Send(&wire.Ask{ID: call.id, Question: call.Question})
	}
	return ErrWait
}

func (s *session) handleAnswer(answer *wire.Answer) {
	if call := s.calls.find(answer.ID, OpAsk); call != nil {
		call.result.JSON = answer.JSON
		s.calls.finish(call, answer.Refusal.Err())
	}
}

var errUnanswered = errors.New("the connection to the broker was lost before it answered")

// pollRing sends an OpRing's command only once, since it is not safe to repeat.
func (s *session) pollRing(call *openCall) error {
	switch {
	case call.sentOn == 0 && s.state == ready:
		call.Ring.Call, call.sentOn = call.id, s.conn.ID
		s.conn.Send(&call.Ring)
	case call.sentOn != 0 && (s.state == offline || s.conn.ID != call.sentOn):
		return errUnanswered
	}
	return ErrWait
}

func (s *session) handleOutcome(outcome *ring.Outcome) {
	if call := s.calls.find(outcome.Call, OpRing); call != nil {
		call.result.Outcome = outcome
		s.calls.finish(call, outcome.Refusal.Err())
	}
}
