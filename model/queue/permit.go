package queue

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/topic"
)

// Permissions are on topics, so the right to a queue is the right to all the
// topics that feed it.

// sourceFilters returns the filters that feed a queue: its own or, if it has none,
// those of the queues that dead-letter into it. A queue that nothing is known
// to feed could hold anything.
func (s *Service) sourceFilters(config *durable.QueueConfig) []topic.Filter {
	filters := filtersOf(config)
	if len(filters) > 0 {
		return filters
	}
	if q := s.ledger.Queue(config.Name); q != nil && goesByName(config, q.Traits) {
		return []topic.Filter{s.nameFilter(config.Name)}
	}
	for _, source := range s.ledger.Sources(config.Name) {
		filters = append(filters, filtersOf(&source.Config)...)
	}
	if len(filters) == 0 {
		return []topic.Filter{access.Everything}
	}
	return filters
}

func (s *Service) checkSources(config *durable.QueueConfig, scope access.Scope, check func(topic.Filter) error) error {
	if scope.IsAll() {
		return nil
	}
	for _, filter := range s.sourceFilters(config) {
		if err := check(filter); err != nil {
			return fmt.Errorf("queue %q: %w", config.Name, err)
		}
	}
	return nil
}

func (s *Service) mayRead(grant access.Grant, config *durable.QueueConfig) error {
	return s.checkSources(config, grant.Subscribe, grant.CheckRead)
}

func (s *Service) mayAdminister(grant access.Grant, config *durable.QueueConfig) error {
	return s.checkSources(config, grant.Admin, grant.CheckAdmin)
}

func (s *Service) maySee(grant access.Grant, config *durable.QueueConfig) error {
	if durable.IsHidden(config.Name) {
		return ledger.NotFound("queue", config.Name)
	}
	if s.mayAdminister(grant, config) == nil {
		return nil
	}
	return s.mayRead(grant, config)
}

// mayTake returns why the session may not have a queue's messages, or nil.
func (c *Session) mayTake(q *ledger.Queue) error {
	switch {
	case q.Hidden() && !c.user.Gateway:
		return ledger.NotFound("queue", q.Config.Name)
	case q.Hidden(), q.Owner == uint64(c.user.ID) && goesByName(&q.Config, q.Traits):
		return nil
	}
	if err := c.service.mayRead(c.user.Grant, &q.Config); err != nil {
		return err
	}
	if q.Owner != 0 && q.Owner != uint64(c.user.ID) {
		return fmt.Errorf("queue %q is %w: it is exclusive to another connection", q.Config.Name, durable.ErrInUse)
	}
	return nil
}

// maySeeMessage is needed beside mayTake, because a queue also holds dead letters, and what
// earlier bindings brought.
func (c *Session) maySeeMessage(q *ledger.Queue, m *ledger.Message) error {
	if m.Private || q.Hidden() || c.user.Grant.Subscribe.Permits(m.Topic) {
		return nil
	}
	return fmt.Errorf("%w: queue %q holds messages that %s may not read", message.ErrDenied, q.Config.Name, c.user.Grant.Holder)
}

// permit returns why a client may not make a request, or nil.
func (s *Service) permit(c *Session, request *durable.Manage) error {
	grant, existing := c.user.Grant, s.ledger.Queue(request.Name)
	switch request.Operation {
	case durable.ShowQueue, durable.ListSnapshots:
		if existing != nil {
			return s.maySee(grant, &existing.Config)
		}
	case durable.CreateQueue:
		return cmp.Or(c.mayDeclare(request), s.checkDeadLetterOwners(c, &request.Queue))
	case durable.UpdateQueue:
		return cmp.Or(c.mayDeclare(request), s.mayChange(c, request.Name), s.checkDeadLetterOwners(c, &request.Queue))
	case durable.PurgeQueue, durable.RedriveQueue, durable.DeleteQueue, durable.SeekQueue, durable.CreateSnapshot, durable.DeleteSnapshot:
		return s.mayChange(c, request.Name)
	case durable.PeekQueue:
		if existing == nil {
			return ledger.NotFound("queue", request.Name)
		}
		return c.mayTake(existing)
	case durable.ShowTopic:
		if !grant.Sees(request.Name) {
			return fmt.Errorf("%w: %s has no rights on topic %q", message.ErrDenied, grant.Holder, request.Name)
		}
	case durable.CreateTopic, durable.DeleteTopic:
		return grant.CheckAdmin(topic.Filter{Pattern: request.Name})
	case durable.CreateSchema, durable.DeleteSchema:
		if grant.Admin.IsEmpty() {
			return fmt.Errorf("%w: %s is not an admin", message.ErrDenied, grant.Holder)
		}
	case durable.ShowSchema:
		if !s.seesSchemas(grant)(request.Name) {
			return fmt.Errorf("%w: %s has no rights on a topic with schema %q", message.ErrDenied, grant.Holder, request.Name)
		}
	}
	return nil
}

// mayChange does not leave a missing queue to the ledger, since a dead letter that is
// still in the log may make the queue first.
func (s *Service) mayChange(c *Session, name string) error {
	switch q := s.ledger.Queue(name); {
	case q == nil, q.Hidden() && !c.user.Gateway:
		return ledger.NotFound("queue", name)
	case q.Hidden(), q.Owner == uint64(c.user.ID):
		return nil
	default:
		return s.mayAdminister(c.user.Grant, &q.Config)
	}
}

// checkDeadLetterOwners refuses settings under which one owner's dead letters could go to
// another's exclusive queue, and be deleted with it.
func (s *Service) checkDeadLetterOwners(c *Session, config *durable.QueueConfig) error {
	declared := &ledger.Queue{Config: *config}
	if existing := s.ledger.Queue(config.Name); existing != nil {
		declared.Owner = existing.Owner
	} else if config.Exclusive {
		declared.Owner = uint64(c.user.ID)
	}
	for _, name := range [...]string{config.Name, config.Name + durable.DeadSuffix} {
		for _, q := range s.ledger.Sources(name) {
			if takesDeadLetters(declared, q) {
				return fmt.Errorf("the name %q is %w for another queue's dead letters, so no exclusive queue can have it", name, durable.ErrInUse)
			}
		}
	}
	for _, name := range [...]string{config.DeadLetter, strings.TrimSuffix(config.DeadLetter, durable.DeadSuffix)} {
		if q := s.ledger.Queue(name); q != nil && takesDeadLetters(q, declared) {
			return fmt.Errorf("the dead-letter queue %q is %w: it is exclusive to a connection", config.DeadLetter, durable.ErrInUse)
		}
	}
	return nil
}

// takesDeadLetters reports whether an exclusive queue, or the dead-letter queue that the
// ledger would make for it, is where a queue of another owner's sends its dead letters.
func takesDeadLetters(exclusive, other *ledger.Queue) bool {
	if exclusive.Owner == 0 || exclusive.Owner == other.Owner || other.Config.DeadLetter == other.Config.Name {
		return false
	}
	own, target := &exclusive.Config, other.Config.DeadLetter
	return target == own.Name || target == own.DeadLetter && target == own.Name+durable.DeadSuffix
}

// mayDeclare lets any reader have an exclusive queue, which is a subscription
// by another name. Every other queue that is not hidden, and so every push endpoint, takes an admin.
func (c *Session) mayDeclare(request *durable.Manage) error {
	s, config, grant := c.service, &request.Queue, c.user.Grant
	switch byName := goesByName(config, request.Traits); {
	case durable.IsHidden(config.Name), byName && config.Exclusive:
		return nil
	case byName:
		return grant.CheckAdmin(s.nameFilter(config.Name))
	}
	dead := s.ledger.Queue(config.DeadLetter)
	if config.Exclusive && config.DeadLetter == config.Name+durable.DeadSuffix && (dead == nil || dead.Owner != 0) {
		return s.mayRead(grant, config)
	}
	if err := s.mayAdminister(grant, config); err != nil {
		return err
	}
	if config.PushEndpoint != "" {
		if err := s.mayRead(grant, config); err != nil {
			return err
		}
	}
	if dead != nil && !dead.Hidden() {
		return s.mayAdminister(grant, &dead.Config)
	}
	return nil
}

// seesSchemas returns a test of whether the holder of a grant may see a schema.
func (s *Service) seesSchemas(grant access.Grant) func(name string) bool {
	if !grant.Admin.IsEmpty() {
		return func(string) bool { return true }
	}
	seen := map[string]bool{}
	for _, declared := range s.ledger.Topics() {
		seen[declared.Schema] = seen[declared.Schema] || grant.Sees(declared.Name)
	}
	return func(name string) bool { return seen[name] }
}

func (s *Service) visibleQueues(grant access.Grant) (visible []durable.QueueInfo) {
	for _, q := range s.ledger.Queues() {
		if s.maySee(grant, &q.Config) == nil {
			visible = append(visible, s.info(q, grant))
		}
	}
	return visible
}
