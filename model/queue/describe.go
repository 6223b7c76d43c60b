package queue

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// listBytes is the size at which an answer takes no more of a list.
const listBytes = 256 << 10

// describe fills in an answer. A list starts after the request's Name.
func (s *Service) describe(c *Session, request *durable.Manage, answer *durable.Managed) error {
	grant, name := c.user.Grant, request.Name
	switch request.Operation {
	case durable.CreateQueue, durable.UpdateQueue:
		answer.Queues = []durable.QueueInfo{{Config: shownConfig(request.Queue)}}
	case durable.ShowQueue, durable.ListSnapshots:
		q := s.ledger.Queue(name)
		if q == nil {
			return ledger.NotFound("queue", name)
		}
		if err := s.maySee(grant, &q.Config); err != nil {
			return err // The queue has been made or changed since the request was permitted.
		}
		if request.Operation == durable.ShowQueue {
			answer.Queues = []durable.QueueInfo{s.info(q, grant)}
			break
		}
		for _, snapshot := range q.Snapshots {
			answer.Snapshots = append(answer.Snapshots, snapshot.Snapshot)
		}
	case durable.ListQueues:
		answer.Queues, answer.Next = page(s.ledger.QueuesAfter(name), durable.QueueInfoFields, func(name string) (durable.QueueInfo, bool) {
			q := s.ledger.Queue(name)
			return s.info(q, grant), s.maySee(grant, &q.Config) == nil
		})
	case durable.ShowTopic:
		declared, exists := s.ledger.Topic(name)
		if !exists {
			return ledger.NotFound("topic", name)
		}
		answer.Topics = []durable.TopicConfig{declared}
	case durable.ListTopics:
		answer.Topics, answer.Next = page(s.ledger.TopicsAfter(name), durable.TopicFields, func(name string) (durable.TopicConfig, bool) {
			declared, _ := s.ledger.Topic(name)
			return declared, grant.Sees(name)
		})
	case durable.ShowSchema:
		schema := s.ledger.Schema(name)
		if schema == nil {
			return ledger.NotFound("schema", name)
		}
		answer.Schemas = []durable.Schema{*schema}
	case durable.ListSchemas:
		sees := s.seesSchemas(grant)
		answer.Schemas, answer.Next = page(s.ledger.SchemasAfter(name), durable.SchemaFields, func(name string) (durable.Schema, bool) {
			return *s.ledger.Schema(name), sees(name)
		})
	}
	return nil
}

// page returns the first of the named items that may be shown, and the name to go on from if
// there are more.
func page[T any](names []string, code func(*wire.Codec, *T), find func(name string) (item T, shown bool)) (items []T, next string) {
	var encoded []byte
	for _, name := range names {
		item, shown := find(name)
		if !shown {
			continue
		}
		if len(encoded) >= listBytes || len(items) == wire.MaxListLength {
			return items, next
		}
		items, next = append(items, item), name
		encoded = wire.AppendFields(encoded, &items[len(items)-1], code)
	}
	return items, ""
}
