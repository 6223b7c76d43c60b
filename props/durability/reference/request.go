package reference

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
)

// Malformed is in the definition of every schema that cannot be compiled.
const Malformed = "not a schema"

// request works out whether the leader must refuse a Manage at once.
func (t *term) request(c *session, request *durable.Manage) {
	reply, key := &Reply{Request: request}, CallKey{c.ID, request.Call}
	c.replies[request.Call], t.Replies[key] = reply, append(t.Replies[key], reply)
	declares := request.Operation == durable.CreateQueue || request.Operation == durable.UpdateQueue
	q, operation := t.store.named(request.Name), request.Operation
	needsQueue := operation >= durable.UpdateQueue && operation <= durable.DeleteQueue || operation >= durable.SeekQueue && operation != durable.ListSnapshots
	switch {
	case !t.store.permits(c, request):
		reply.Err = message.ErrDenied
	case needsQueue && q == nil:
		reply.Err = durable.ErrNotFound
	case declares && t.store.mixesDeadLetters(c, &request.Queue):
		reply.Err = durable.ErrInUse
	case operation == durable.PeekQueue && q.Exclusive && q.owner != uint64(c.ID):
		reply.Err = durable.ErrInUse
	case request.Queue.Where != "" && !t.hasQuotas && !t.store.hasQuotas, request.Queue.Where == "" && !t.store.upgraded && !operation.Reads() && (operation >= durable.SeekQueue || durable.HasExtension(&request.Queue)):
		reply.Err = durable.ErrUnavailable
	case operation == durable.SeekQueue || operation == durable.CreateSnapshot || operation == durable.PeekQueue:
		reply.Err = t.startSearch(c, reply)
	case declares && t.lineNamed(request.Name) != nil:
		t.lineNamed(request.Name).usedAt = t.now()
	case operation == durable.CreateSchema && t.checks.compiled[&request.Schema] != nil:
		reply.Err = t.checks.compiled[&request.Schema]
	case request.Operation == durable.CreateSchema && strings.Contains(request.Schema.Definition, Malformed):
		reply.Err = message.ErrInvalid
	case request.Operation == durable.RedriveQueue:
		t.startRedrive(reply)
		return
	}
	reply.Safe = reply.Err != nil
}

// managed works out the answer to a request whose command is safe. A read shows the store,
// which may be further on, and must then wait until that is safe too.
func (t *term) managed(p *proposal) {
	reply := p.reply
	if !reply.Request.Operation.Reads() {
		reply.Err, reply.Answer.Count, reply.Safe = p.effect.refusal, p.effect.count, true
		reply.Changed = reply.Err == nil
		if len(p.effect.changed) > 0 {
			reply.bound = t.period.Bound[len(t.period.Bound)-1]
		}
		return
	}
	reply.Err, reply.Safe = t.describe(p.session.Grant, reply.Request, &reply.Answer), true
	reply.MayBeTrimmed = map[string]int64{}
	for _, q := range t.store.queues {
		_, reply.MayBeTrimmed[q.Name] = q.retained()
	}
	for _, later := range slices.Backward(t.proposals) {
		if later.logged != nil {
			reply.Safe, later.readers = false, append(later.readers, reply)
			break
		}
	}
}

// describe answers a read. A list has what follows the request's name, in order.
func (t *term) describe(grant access.Grant, request *durable.Manage, answer *durable.Managed) error {
	s, operation := t.store, request.Operation
	shows := operation == durable.ShowQueue || operation == durable.ShowTopic || operation == durable.ShowSchema
	wanted := func(name string) bool { return shows && name == request.Name || !shows && name > request.Name }
	switch operation {
	case durable.ShowQueue, durable.ListQueues:
		answer.Queues = slices.DeleteFunc(t.visibleQueues(grant), func(info durable.QueueInfo) bool { return !wanted(info.Config.Name) })
		if shows && len(answer.Queues) == 0 && s.named(request.Name) != nil {
			return message.ErrDenied
		}
	case durable.ListSnapshots:
		return s.listSnapshots(grant, request.Name, answer)
	case durable.ShowTopic, durable.ListTopics:
		for _, name := range slices.Sorted(maps.Keys(s.topics)) {
			if wanted(name) && grant.Sees(name) {
				answer.Topics = append(answer.Topics, s.topics[name])
			}
		}
	default:
		for _, name := range slices.Sorted(maps.Keys(s.schemas)) {
			if wanted(name) && (shows || s.seesSchema(grant, name)) {
				answer.Schemas = append(answer.Schemas, s.schemas[name])
			}
		}
	}
	if shows && len(answer.Queues)+len(answer.Topics)+len(answer.Schemas) == 0 {
		return durable.ErrNotFound
	}
	return nil
}

func (s *store) listSnapshots(grant access.Grant, name string, answer *durable.Managed) error {
	q := s.named(name)
	switch {
	case q == nil:
		return durable.ErrNotFound
	case !s.seesQueue(grant, q):
		return message.ErrDenied
	}
	for _, snapshot := range q.snapshots {
		answer.Snapshots = append(answer.Snapshots, snapshot.Snapshot)
	}
	return nil
}

// visibleQueues returns what a user may know of the queues, by name.
func (t *term) visibleQueues(grant access.Grant) (infos []durable.QueueInfo) {
	for _, q := range t.store.queues {
		if !t.store.seesQueue(grant, q) {
			continue
		}
		info := durable.QueueInfo{Config: q.QueueConfig, Totals: q.totals, Delayed: int64(len(q.delayed))}
		info.Messages, info.Bytes = q.backlog()
		info.Retained, _ = q.retained()
		if q.PushEndpoint != "" && !t.store.covers(grant.Admin, &q.QueueConfig) {
			info.Config.PushEndpoint = "(hidden)"
		}
		if l := t.lineOf(q.id); l != nil {
			info.InFlight, info.Consumers = l.use()
		}
		infos = append(infos, info)
	}
	slices.SortFunc(infos, func(a, b durable.QueueInfo) int { return cmp.Compare(a.Config.Name, b.Config.Name) })
	return infos
}

// use counts the unanswered messages, and the consumers that take more.
func (l *line) use() (inFlight, consumers int64) {
	inFlight = int64(l.loans + l.committing)
	for _, k := range l.consumers {
		if !k.NoAck {
			inFlight += int64(len(k.held))
		}
		if !k.detached && !k.finishing {
			consumers++
		}
	}
	return inFlight, consumers
}
