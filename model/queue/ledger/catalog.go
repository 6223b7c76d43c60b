package ledger

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/where"
)

// The limits on the catalog, all of which is in memory.
const (
	maxQueues       = 1 << 14
	maxHiddenQueues = 1 << 18
	maxTopics       = 1 << 16
	maxSchemas      = 1 << 10
)

// Queue returns the queue with this name, or nil.
func (l *Ledger) Queue(name string) *Queue { return l.names[name] }

// Queues visits the queues, in no particular order.
func (l *Ledger) Queues() iter.Seq2[uint64, *Queue] { return l.queues.All() }

// chooseQueues returns some of the queues, oldest first. A command that changes several must
// take them in this order, because a restored ledger and a grown one differ in any other.
func (l *Ledger) chooseQueues(chosen func(*Queue) bool) []*Queue {
	return chooseFrom(l.queues.All(), chosen)
}

func chooseFrom(all iter.Seq2[uint64, *Queue], chosen func(*Queue) bool) (queues []*Queue) {
	for _, q := range all {
		if chosen(q) {
			queues = append(queues, q)
		}
	}
	slices.SortFunc(queues, byID)
	return queues
}

func byID(a, b *Queue) int { return cmp.Compare(a.ID, b.ID) }

// Topics visits the declared topics, in no particular order.
func (l *Ledger) Topics() iter.Seq2[string, durable.TopicConfig] { return l.topics.All() }

// Topic returns a topic's declaration, if it has one.
func (l *Ledger) Topic(name string) (durable.TopicConfig, bool) {
	return l.topics.Get(name), l.topics.Has(name)
}

// Schema returns the schema with this name, or nil.
func (l *Ledger) Schema(name string) *durable.Schema { return l.schemas.Get(name) }

// Empty reports whether there is no queue, topic, schema, retained value or record.
func (l *Ledger) Empty() bool {
	return l.queues.Len()+l.topics.Len()+l.schemas.Len()+l.kept.values.Len()+l.records.Len() == 0
}

// NotFound returns the error for a missing queue, topic or schema.
func NotFound(kind, name string) error {
	return fmt.Errorf("%s %q %w", kind, name, durable.ErrNotFound)
}

func existsError(kind, name string) error {
	return fmt.Errorf("%s %q %w, with other settings", kind, name, durable.ErrExists)
}

func limitError(kinds string, limit int) error {
	return fmt.Errorf("%w: the broker has its limit of %d %s", message.ErrLimit, limit, kinds)
}

func (l *Ledger) manageWithChanges(command *Command, outcome *Outcome) error {
	if err := l.checkChanges(command.Extras.Changes, command.Extras.Writer); err != nil {
		return err
	}
	if err := l.manage(command, outcome); err != nil {
		return err
	}
	l.applyChanges(command.Extras.Changes, command.Extras.Writer)
	return nil
}

// manage carries out a request that the leader has found well formed. Making
// what exists already, with the same settings, succeeds and changes nothing.
func (l *Ledger) manage(command *Command, outcome *Outcome) error {
	switch request := &command.Request; request.Operation {
	case durable.CreateQueue:
		return l.createQueue(command, outcome)
	case durable.UpdateQueue:
		return l.updateQueue(command, outcome)
	case durable.PurgeQueue, durable.DeleteQueue:
		return l.purgeOrDelete(request, outcome)
	case durable.DeleteSnapshot:
		return l.deleteSnapshot(request.Name, request.Target.Snapshot)
	case durable.CreateTopic:
		return l.createTopic(request.Topic, command.Extras.FromGateway)
	case durable.DeleteTopic:
		return l.deleteTopic(request.Name)
	case durable.CreateSchema:
		return l.createSchema(request.Schema)
	case durable.DeleteSchema:
		return l.deleteSchema(request.Name)
	default:
		return fmt.Errorf("%w: operation %d", message.ErrInvalid, request.Operation)
	}
}

func (l *Ledger) createQueue(command *Command, outcome *Outcome) error {
	config, owner, quota, traits := command.Request.Queue, command.Owner, &command.Quota, command.Extras.Traits
	switch q := l.names[config.Name]; {
	case q == nil:
		if err := l.checkQueueLimits(quota, durable.IsHidden(config.Name)); err != nil {
			return err
		}
		l.addQueue(&Queue{Config: config, Traits: traits, Owner: owner, Creator: quota.Creator, ByReader: quota.ByReader, PushedFor: quota.PushedFor}, outcome)
	case q.Owner != owner || !durable.SameQueue(&q.Config, &config) || command.Extras.FromGateway && q.Traits != traits:
		return existsError("queue", config.Name)
	}
	return nil
}

func (l *Ledger) addQueue(q *Queue, outcome *Outcome) *Queue {
	l.header.lastQueue++
	q.ID = l.header.lastQueue
	l.save(q)
	outcome.Changed = append(outcome.Changed, Change{durable.CreateQueue, q})
	return q
}

func (l *Ledger) updateQueue(command *Command, outcome *Outcome) error {
	config, quota := command.Request.Queue, &command.Quota
	q := l.names[config.Name]
	switch {
	case q == nil:
		return NotFound("queue", config.Name)
	case config.Exclusive != q.Config.Exclusive:
		return fmt.Errorf("%w: queue %q cannot become exclusive or stop being so", message.ErrInvalid, config.Name)
	}
	l.uninstall(q)
	if config.KeepAcked != q.Config.KeepAcked {
		l.forgetKept(q)
	}
	q.Config, q.Used, q.ByReader = config, q.Used && config.AutoDelete, quota.ByReader
	q.PushedFor = quota.PushedFor
	if command.Extras.FromGateway {
		q.Traits = command.Extras.Traits
	}
	l.revise(q)
	l.save(q)
	outcome.Changed = append(outcome.Changed, Change{durable.UpdateQueue, q})
	return nil
}

func (l *Ledger) save(q *Queue) {
	if err := l.install(q); err != nil {
		panic("ledger: the leader passed a malformed filter: " + err.Error())
	}
	put(l, numberKey(l.key[:0], settingsPrefix, q.ID), q, settingsFields)
}

func (l *Ledger) install(q *Queue) (err error) {
	q.where = nil
	if q.Config.Where != "" {
		q.where, err = where.Parse(q.Config.Where)
	}
	if q.Hidden() {
		l.hiddenQueues++
	}
	l.matches, l.queueNames = nil, nil
	l.queues.Put(q.ID, q)
	l.byDeadLetter.add(q.Config.DeadLetter, q)
	l.byOwner.add(q.Owner, q)
	q.installed = true
	l.chargeLater(q)
	q.byAttributes = slices.ContainsFunc(q.Config.Bindings, func(b durable.Binding) bool { return len(b.Attributes) > 0 })
	l.names[q.Config.Name] = q
	if q.Config.CatchAll {
		l.catchAlls.Put(q.ID, q)
	}
	for _, binding := range q.Config.Bindings {
		if err := l.bindings.Add(binding.Filter, q); err != nil {
			return err
		}
	}
	return err
}

func (l *Ledger) uninstall(q *Queue) {
	if q.Hidden() {
		l.hiddenQueues--
	}
	l.matches, l.queueNames = nil, nil
	l.queues.Delete(q.ID)
	l.byDeadLetter.remove(q.Config.DeadLetter, q)
	l.byOwner.remove(q.Owner, q)
	q.installed = false
	l.charge(q, usage{})
	delete(l.names, q.Config.Name)
	l.catchAlls.Delete(q.ID)
	for _, binding := range q.Config.Bindings {
		l.bindings.Remove(binding.Filter, q)
	}
}

func (l *Ledger) purgeOrDelete(request *durable.Manage, outcome *Outcome) error {
	q := l.names[request.Name]
	if q == nil {
		return NotFound("queue", request.Name)
	}
	outcome.Count, outcome.Changed = q.Backlog().Messages, []Change{{request.Operation, q}}
	if request.Operation == durable.PurgeQueue {
		l.purge(q)
	} else {
		l.deleteQueue(q)
	}
	return nil
}

func (l *Ledger) deleteExclusive(owner uint64, outcome *Outcome) {
	for _, q := range chooseFrom(l.Owned(owner), func(*Queue) bool { return true }) {
		l.deleteQueue(q)
		outcome.Changed = append(outcome.Changed, Change{durable.DeleteQueue, q})
	}
}

func (l *Ledger) retire(q *Queue, revision uint64, outcome *Outcome) {
	if q.Revision == revision {
		l.deleteQueue(q)
		outcome.Changed = []Change{{durable.DeleteQueue, q}}
	}
}

func (l *Ledger) deleteQueue(q *Queue) {
	l.purge(q)
	if j := &q.Journal; j.first < j.End {
		l.abandon(Area{journalPrefix, q.ID}, j.first)
	}
	if len(q.Snapshots) > 0 {
		q.Snapshots = nil
		l.saveSnapshots(q)
	}
	l.deleteRecordsOf(q)
	l.uninstall(q)
	q.dirty = false
	l.erase(numberKey(l.key[:0], settingsPrefix, q.ID))
	l.erase(numberKey(l.key[:0], tallyPrefix, q.ID))
}

func (l *Ledger) createTopic(config durable.TopicConfig, replace bool) error {
	switch existing, exists := l.Topic(config.Name); {
	case exists && existing != config && !replace:
		return existsError("topic", config.Name)
	case config.Schema != "" && !l.schemas.Has(config.Schema):
		return NotFound("schema", config.Schema)
	case !exists && l.topics.Len() >= maxTopics:
		return limitError("declared topics", maxTopics)
	}
	l.topics.Put(config.Name, config)
	l.topicNames = nil
	put(l, []byte(topicPrefix+config.Name), &config, durable.TopicFields)
	return nil
}

func (l *Ledger) deleteTopic(name string) error {
	if !l.topics.Has(name) {
		return NotFound("topic", name)
	}
	l.topics.Delete(name)
	l.topicNames = nil
	l.erase([]byte(topicPrefix + name))
	return nil
}

func (l *Ledger) createSchema(schema durable.Schema) error {
	switch existing := l.schemas.Get(schema.Name); {
	case existing != nil && *existing != schema:
		return existsError("schema", schema.Name)
	case existing != nil:
	case l.schemas.Len() >= maxSchemas:
		return limitError("schemas", maxSchemas)
	default:
		l.schemas.Put(schema.Name, &schema)
		l.schemaNames = nil
		put(l, []byte(schemaPrefix+schema.Name), &schema, durable.SchemaFields)
	}
	return nil
}

func (l *Ledger) deleteSchema(name string) error {
	if !l.schemas.Has(name) {
		return NotFound("schema", name)
	}
	usedBy := ""
	for topic, config := range l.topics.All() {
		if config.Schema == name {
			usedBy = max(usedBy, topic) // Every replica must name the same topic.
		}
	}
	if usedBy != "" {
		return fmt.Errorf("schema %q is %w by topic %q", name, durable.ErrInUse, usedBy)
	}
	l.schemas.Delete(name)
	l.schemaNames = nil
	l.erase([]byte(schemaPrefix + name))
	return nil
}
