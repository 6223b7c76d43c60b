package queue

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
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
		answer.Queues = []durable.QueueInfo{{Config: request.Queue}}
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
