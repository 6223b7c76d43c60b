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

func (c *Session) manage(request *durable.Manage) {
	answer := &durable.Managed{Call: request.Call}
	if err := c.start(request, answer); err != nil {
		answer.Refusal = durable.Refuse(err)
		c.service.replyInTurn(c, answer)
	}
}

// start checks a request and proposes it. Even a request that only reads goes through the
// log, which proves that this broker still leads.
func (c *Session) start(request *durable.Manage, answer *durable.Managed) error {
	s := c.service
	if err := s.complete(request); err != nil {
		return err
	}
	if err := s.permit(c, request); err != nil {
		return err
	}
	p := &proposal{session: c, request: request}
	command := &ledger.Command{Kind: ledger.Settle}
	switch {
	case request.Operation == durable.RedriveQueue:
		if q := s.ledger.Queue(request.Name); q != nil {
			return c.startRedrive(q, answer)
		}
		return ledger.NotFound("queue", request.Name)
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
	if !request.Operation.Reads() || s.applied == 0 {
		c.answer(answer)
		return
	}
	last := *s.proposals.At(s.applied - 1)
	last.replies = append(last.replies, reply{c, answer})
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
