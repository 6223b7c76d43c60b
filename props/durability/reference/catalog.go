package reference

import (
	"reflect"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

// manage changes the catalog, or returns the kind of the refusal.
func (s *store) manage(request *durable.Manage, owner uint64, quota *ledger.Quota, e *effect) error {
	switch request.Operation {
	case durable.CreateTopic, durable.DeleteTopic:
		return s.manageTopic(request)
	case durable.CreateSchema, durable.DeleteSchema:
		return s.manageSchema(request)
	}
	switch q, creates := s.named(request.Name), request.Operation == durable.CreateQueue; {
	case creates && q == nil && !s.mayCreate(quota):
		return message.ErrLimit
	case creates && q == nil:
		s.addQueue(&queue{QueueConfig: request.Queue, owner: owner, creator: quota.Creator, byReader: quota.ByReader}, e)
	case creates && (q.owner != owner || !SameSettings(q.QueueConfig, request.Queue)):
		return durable.ErrExists
	case creates:
	case q == nil:
		return durable.ErrNotFound
	case request.Operation == durable.UpdateQueue && q.Exclusive != request.Queue.Exclusive:
		return message.ErrInvalid
	case request.Operation == durable.UpdateQueue:
		if q.KeepAcked != request.Queue.KeepAcked {
			q.keptFrom = len(q.history)
		}
		q.updates, q.used, q.byReader = q.updates+1, q.used && request.Queue.AutoDelete, quota.ByReader
		s.revise(q)
		q.QueueConfig, e.changed = request.Queue, []change{{operation: durable.UpdateQueue, queue: q}}
	case request.Operation == durable.DeleteSnapshot:
		return q.deleteSnapshot(request.Target.Snapshot)
	case request.Operation == durable.PurgeQueue:
		e.count, _ = q.backlog()
		e.changed = []change{{operation: durable.PurgeQueue, queue: q}}
		s.purge(q, e)
	default:
		e.count, _ = q.backlog()
		s.deleteIf(func(other *queue) bool { return other == q }, e)
	}
	return nil
}

// SameSettings reports whether two queues' settings are equal.
func SameSettings(a, b durable.QueueConfig) bool {
	if len(a.Bindings)+len(b.Bindings) == 0 {
		a.Bindings, b.Bindings = nil, nil
	}
	return reflect.DeepEqual(a, b)
}

func (s *store) addQueue(q *queue, e *effect) *queue {
	s.lastQueue++
	q.id = s.lastQueue
	s.queues, e.changed = append(s.queues, q), append(e.changed, change{operation: durable.CreateQueue, queue: q})
	return q
}

func (s *store) deleteIf(chosen func(*queue) bool, e *effect) {
	for _, q := range s.queues {
		if chosen(q) {
			s.purge(q, e)
			e.changed = append(e.changed, change{operation: durable.DeleteQueue, queue: q})
		}
	}
	s.queues = slices.DeleteFunc(s.queues, chosen)
}

// deadLetterQueue makes the queue if there is none. An exclusive queue's default one is
// exclusive too.
func (s *store) deadLetterQueue(q *queue, e *effect) *queue {
	if existing := s.named(q.DeadLetter); existing != nil {
		return existing
	}
	config := durable.QueueConfig{
		Name: q.DeadLetter, DeadLetter: q.DeadLetter, Retention: durable.Forever,
		AckDeadline: 10 * time.Second, MinBackoff: 100 * time.Millisecond, MaxBackoff: time.Minute,
	}
	if q.Exclusive && q.DeadLetter == q.Name+".dead" {
		config.Exclusive = true
		return s.addQueue(&queue{QueueConfig: config, owner: q.owner, creator: q.creator, byReader: q.byReader}, e)
	}
	return s.addQueue(&queue{QueueConfig: config, creator: q.creator}, e)
}

func (s *store) manageTopic(request *durable.Manage) error {
	existing, exists := s.topics[request.Name]
	_, hasSchema := s.schemas[request.Topic.Schema]
	switch {
	case request.Operation == durable.DeleteTopic && !exists:
		return durable.ErrNotFound
	case request.Operation == durable.DeleteTopic:
		delete(s.topics, request.Name)
	case exists && existing != request.Topic:
		return durable.ErrExists
	case request.Topic.Schema != "" && !hasSchema:
		return durable.ErrNotFound
	default:
		s.topics[request.Name] = request.Topic
	}
	return nil
}

func (s *store) manageSchema(request *durable.Manage) error {
	existing, exists := s.schemas[request.Name]
	switch {
	case request.Operation == durable.CreateSchema && exists && existing != request.Schema:
		return durable.ErrExists
	case request.Operation == durable.CreateSchema:
		s.schemas[request.Name] = request.Schema
	case !exists:
		return durable.ErrNotFound
	case len(s.topicsWith(request.Name)) > 0:
		return durable.ErrInUse
	default:
		delete(s.schemas, request.Name)
	}
	return nil
}

func (s *store) topicsWith(schema string) (names []string) {
	for name, topic := range s.topics {
		if topic.Schema == schema {
			names = append(names, name)
		}
	}
	return names
}
