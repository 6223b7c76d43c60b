package queue

import (
	"cmp"
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

// waitingRequest is a well-formed Manage whose turn has not come.
type waitingRequest struct {
	session *Session
	request *durable.Manage
}

func (c *Session) manage(request *durable.Manage) {
	if err := c.complete(request); err != nil {
		c.refuse(request, err)
		return
	}
	if request.Operation == durable.CallGateway {
		c.callGateway(request)
		return
	}
	c.unanswered++
	c.service.requests.Push(waitingRequest{c, request})
	c.service.startRequests()
}

func (c *Session) refuse(request *durable.Manage, reason error) {
	c.service.replyInTurn(c, &durable.Managed{Call: request.Call, Refusal: durable.Refuse(reason)})
}

// startRequests starts requests in the order in which they came. A request is checked
// against the ledger, so it waits while a change to one of its queues is still in the log.
func (s *Service) startRequests() (progress bool) {
	for s.requests.Len() > 0 && s.searches < maxSearches && !s.changing(s.requests.At(0).request) {
		next := s.requests.Pop()
		progress = true
		next.session.unanswered--
		if next.session.closed {
			continue
		}
		if err := next.session.start(next.request); err != nil {
			next.session.refuse(next.request, err)
		}
	}
	return progress
}

// changing reports whether a change that has yet to be applied names a queue that the request names.
func (s *Service) changing(request *durable.Manage) bool {
	named := func(name string) bool {
		return name != "" && (name == request.Name || name == request.Queue.DeadLetter)
	}
	for i := s.applied; i < s.proposals.Len(); i++ {
		if earlier := (*s.proposals.At(i)).request; earlier != nil && !earlier.Operation.Reads() && (named(earlier.Name) || named(earlier.Queue.DeadLetter)) {
			return true
		}
	}
	return false
}

// start checks a request and proposes it. Even a request that only reads goes through the
// log, which proves that this broker still leads.
func (c *Session) start(request *durable.Manage) error {
	s := c.service
	existing := s.ledger.Queue(request.Name)
	declares := request.Operation == durable.CreateQueue || request.Operation == durable.UpdateQueue
	if existing != nil && declares && !c.user.Gateway {
		keepHiddenSettings(&request.Queue, existing)
		if !request.Extended {
			durable.CopyExtension(&request.Queue, &existing.Config)
		}
	}
	tooEarly := c.checkFormat(request)
	c.showRequest(request)
	if err := cmp.Or(s.permit(c, request), tooEarly); err != nil {
		return err
	}
	if existing != nil && declares && s.backlogs.Has(existing.ID) {
		s.backlogs.Get(existing.ID).usage.touch()
	}
	p := &proposal{session: c, request: request}
	command := &ledger.Command{Kind: ledger.Settle}
	switch {
	case request.Operation == durable.RedriveQueue:
		return c.startRedrive(request)
	case request.Operation == durable.SeekQueue || request.Operation == durable.CreateSnapshot || request.Operation == durable.PeekQueue:
		return c.startSearch(request)
	case !request.Operation.Reads():
		p.mustSync, command = true, &ledger.Command{Kind: ledger.Manage, Request: *request}
	}
	if request.Operation == durable.CreateQueue && request.Queue.Exclusive {
		c.ownsQueues, command.Owner = true, uint64(c.user.ID)
	}
	c.unanswered++
	s.propose(p, command)
	return nil
}

// complete fills in a request's defaults and its Name, and checks its form.
func (c *Session) complete(request *durable.Manage) error {
	s := c.service
	if request.Operation == durable.CallGateway {
		return nil
	}
	request.Body = nil
	if request.Operation != durable.CreateQueue && request.Operation != durable.UpdateQueue {
		request.Queue.Where = "" // It would mean nothing, and a log of an earlier format has no place for it.
	}
	switch request.Operation {
	case durable.CreateQueue, durable.UpdateQueue:
		if request.Queue.Name == "" && request.Queue.Exclusive {
			request.Queue.Name = fmt.Sprintf("exclusive-%016x", s.Random())
		}
		request.Name, request.Queue = request.Queue.Name, durable.WithDefaults(request.Queue)
		if c.user.Gateway {
			return durable.CheckGatewayQueue(request.Queue, s.names)
		}
		return durable.CheckQueue(&request.Queue, s.names)
	case durable.CreateTopic:
		request.Name = request.Topic.Name
		return s.names.CheckTopic(request.Name)
	case durable.CreateSchema, durable.CheckPayloads:
		if request.Operation == durable.CheckPayloads && !c.user.Gateway {
			break
		}
		request.Name = request.Schema.Name
		return durable.CheckSchema(&request.Schema)
	case durable.SeekQueue:
		return durable.CheckTarget(&request.Target)
	case durable.CreateSnapshot, durable.DeleteSnapshot:
		return durable.CheckName("snapshot", request.Target.Snapshot)
	}
	if request.Operation < durable.ShowQueue || request.Operation > durable.LastOperation {
		return fmt.Errorf("%w: this broker does not know operation %d", message.ErrInvalid, request.Operation)
	}
	return nil
}

// managed answers a request whose command is safe. On a single broker the
// ledger may by now hold later commands that are not, so the answer waits for
// those too.
func (s *Service) managed(p *proposal) {
	request, c := p.request, p.session
	s.declaring.Delete(p)
	answer := &durable.Managed{Call: request.Call, Count: p.outcome.Count, Refusal: p.outcome.Refusal}
	if request.Operation == durable.CreateTopic || request.Operation == durable.DeleteTopic {
		s.announceSchema(request.Name)
	}
	if answer.Refusal.Code == 0 {
		answer.Refusal = durable.Refuse(s.describe(c, request, answer))
	}
	switch {
	case answer.Refusal.Code == 0 && (request.Operation == durable.CreateQueue || request.Operation == durable.UpdateQueue):
		s.live.declarations = append(s.live.declarations, declaration{reply{c, answer}, s.broker.AwaitForwarding(filtersOf(&request.Queue)...)})
		s.answerDeclarations()
	case !request.Operation.Reads() || s.applied == 0:
		c.answer(answer)
	default:
		last := *s.proposals.At(s.applied - 1)
		last.replies = append(last.replies, reply{c, answer})
	}
}
