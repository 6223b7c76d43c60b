package queue

import (
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// listBytes is the size at which an answer takes no more of a list.
const listBytes = 256 << 10

// waitingRequest is a well-formed Manage whose turn has not come.
type waitingRequest struct {
	session *Session
	request *durable.Manage
}

func (c *Session) manage(request *durable.Manage) {
	if err := c.service.complete(request); err != nil {
		c.refuse(request, err)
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
	for s.requests.Len() > 0 && !s.changing(s.requests.At(0).request) {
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
	c.showRequest(request)
	if err := s.permit(c, request); err != nil {
		return err
	}
	p := &proposal{session: c, request: request}
	command := &ledger.Command{Kind: ledger.Settle}
	switch {
	case request.Operation == durable.RedriveQueue:
		return c.startRedrive(s.ledger.Queue(request.Name), &durable.Managed{Call: request.Call})
	case request.Operation == durable.CreateSchema:
		if _, err := s.compile(&request.Schema); err != nil {
			return err
		}
		fallthrough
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
func (s *Service) complete(request *durable.Manage) error {
	switch request.Operation {
	case durable.CreateQueue, durable.UpdateQueue:
		if request.Queue.Name == "" && request.Queue.Exclusive {
			request.Queue.Name = fmt.Sprintf("exclusive-%016x", s.Random())
		}
		request.Name, request.Queue = request.Queue.Name, durable.WithDefaults(request.Queue)
		return durable.CheckQueue(&request.Queue, s.names)
	case durable.CreateTopic:
		request.Name = request.Topic.Name
		return s.names.CheckTopic(request.Name)
	case durable.CreateSchema:
		request.Name = request.Schema.Name
		return durable.CheckSchema(&request.Schema)
	}
	if request.Operation < durable.ShowQueue || request.Operation > durable.DeleteSchema {
		return fmt.Errorf("%w: this broker does not know operation %d", message.ErrInvalid, request.Operation)
	}
	return nil
}

// managed answers a request whose command is safe. On a single broker the
// ledger may by now hold later commands that are not, so the answer waits for
// those too.
func (s *Service) managed(p *proposal) {
	request, c := p.request, p.session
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

// describe fills in an answer. A list starts after the request's Name.
func (s *Service) describe(c *Session, request *durable.Manage, answer *durable.Managed) error {
	grant, name := c.user.Grant, request.Name
	switch request.Operation {
	case durable.CreateQueue, durable.UpdateQueue:
		answer.Queues = []durable.QueueInfo{{Config: request.Queue}}
	case durable.ShowQueue:
		q := s.ledger.Queue(name)
		if q == nil {
			return ledger.NotFound("queue", name)
		}
		if err := s.maySee(grant, &q.Config); err != nil {
			return err // The queue has been made or changed since the request was permitted.
		}
		answer.Queues = []durable.QueueInfo{s.info(q, grant)}
	case durable.ListQueues:
		byName := map[string]durable.QueueInfo{}
		for _, q := range s.ledger.Queues() {
			if q.Config.Name > name && s.maySee(grant, &q.Config) == nil {
				byName[q.Config.Name] = s.info(q, grant)
			}
		}
		answer.Queues, answer.Next = page(byName, durable.QueueInfoFields)
	case durable.ShowTopic:
		declared, exists := s.ledger.Topic(name)
		if !exists {
			return ledger.NotFound("topic", name)
		}
		answer.Topics = []durable.TopicConfig{declared}
	case durable.ListTopics:
		byName := map[string]durable.TopicConfig{}
		for other, declared := range s.ledger.Topics() {
			if other > name && grant.Sees(other) {
				byName[other] = declared
			}
		}
		answer.Topics, answer.Next = page(byName, durable.TopicFields)
	case durable.ShowSchema:
		schema := s.ledger.Schema(name)
		if schema == nil {
			return ledger.NotFound("schema", name)
		}
		answer.Schemas = []durable.Schema{*schema}
	case durable.ListSchemas:
		byName := map[string]durable.Schema{}
		for other, schema := range s.ledger.Schemas() {
			if other > name && s.seesSchema(grant, other) {
				byName[other] = *schema
			}
		}
		answer.Schemas, answer.Next = page(byName, durable.SchemaFields)
	}
	return nil
}

// page returns the first items in the order of their names, and the name to go on from if
// there are more.
func page[T any](byName map[string]T, code func(*wire.Codec, *T)) (items []T, next string) {
	names := ordered.SortedKeys(byName)
	var encoded []byte
	for i, name := range names {
		if len(encoded) >= listBytes || i == wire.MaxListLength {
			return items, names[i-1]
		}
		items = append(items, byName[name])
		encoded = wire.AppendFields(encoded, &items[i], code)
	}
	return items, ""
}
