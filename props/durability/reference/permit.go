package reference

import (
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/topic"
)

func ownFilters(config *durable.QueueConfig) (filters []topic.Filter) {
	if config.CatchAll {
		return []topic.Filter{access.Everything}
	}
	for _, binding := range config.Bindings {
		filters = append(filters, binding.Filter)
	}
	return filters
}

// covers reports whether a scope has every topic that feeds a queue.
func (s *store) covers(scope access.Scope, config *durable.QueueConfig) bool {
	filters := ownFilters(config)
	if len(filters) == 0 {
		for _, q := range s.queues {
			if q.DeadLetter == config.Name {
				filters = append(filters, ownFilters(&q.QueueConfig)...)
			}
		}
	}
	if len(filters) == 0 {
		return scope.Covers(access.Everything)
	}
	return !slices.ContainsFunc(filters, func(f topic.Filter) bool { return !scope.Covers(f) })
}

func (s *store) seesQueue(grant access.Grant, q *queue) bool {
	return s.covers(grant.Subscribe, &q.QueueConfig) || s.covers(grant.Admin, &q.QueueConfig)
}

func (s *store) seesSchema(grant access.Grant, name string) bool {
	return !grant.Admin.IsEmpty() || slices.ContainsFunc(s.topicsWith(name), grant.Sees)
}

// permits reports whether a session's user may make a request.
func (s *store) permits(c *session, request *durable.Manage) bool {
	grant, q := c.Grant, s.named(request.Name)
	administers := q == nil || q.owner == uint64(c.ID) || s.covers(grant.Admin, &q.QueueConfig)
	switch request.Operation {
	case durable.PeekQueue:
		return q == nil || s.covers(grant.Subscribe, &q.QueueConfig)
	case durable.ShowQueue, durable.ListSnapshots:
		return q == nil || s.seesQueue(grant, q)
	case durable.CreateQueue:
		return s.mayDeclare(grant, &request.Queue)
	case durable.UpdateQueue:
		return s.mayDeclare(grant, &request.Queue) && administers
	case durable.PurgeQueue, durable.RedriveQueue, durable.DeleteQueue, durable.SeekQueue, durable.CreateSnapshot, durable.DeleteSnapshot:
		return administers
	case durable.ShowTopic:
		return grant.Sees(request.Name)
	case durable.CreateTopic, durable.DeleteTopic:
		return grant.Admin.Permits(request.Name)
	case durable.ShowSchema:
		return s.seesSchema(grant, request.Name)
	case durable.CreateSchema, durable.DeleteSchema:
		return !grant.Admin.IsEmpty()
	default:
		return true
	}
}

// mayDeclare lets a reader have an exclusive queue whose dead letters stay in one. Any
// other queue takes an admin, also of its dead-letter queue.
func (s *store) mayDeclare(grant access.Grant, config *durable.QueueConfig) bool {
	dead, reads := s.named(config.DeadLetter), s.covers(grant.Subscribe, config)
	if config.Exclusive && config.DeadLetter == config.Name+".dead" && (dead == nil || dead.Exclusive) {
		return reads
	}
	return s.covers(grant.Admin, config) && (reads || config.PushEndpoint == "") && (dead == nil || s.covers(grant.Admin, &dead.QueueConfig))
}

// mixesDeadLetters reports whether declaring a queue could send one owner's dead letters
// to a queue that ends with another's connection.
func (s *store) mixesDeadLetters(c *session, config *durable.QueueConfig) bool {
	declared := &queue{QueueConfig: *config}
	if existing := s.named(config.Name); existing != nil {
		declared.owner = existing.owner
	} else if config.Exclusive {
		declared.owner = uint64(c.ID)
	}
	feeds := func(from, to *queue) bool {
		reaches := from.DeadLetter == to.Name || from.DeadLetter == to.Name+".dead" && from.DeadLetter == to.DeadLetter
		return reaches && to.owner != 0 && to.owner != from.owner && from.DeadLetter != from.Name
	}
	return slices.ContainsFunc(s.queues, func(q *queue) bool { return feeds(q, declared) || feeds(declared, q) })
}
