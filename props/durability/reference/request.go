package reference

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

// Malformed is in the definition of every schema that cannot be compiled.
const Malformed = "not a schema"

// request works out whether the leader must refuse a Manage at once.
func (t *term) request(c *session, request *durable.Manage) {
	reply, key := &Reply{Request: request}, CallKey{c.ID, request.Call}
	c.replies[request.Call], t.Replies[key] = reply, append(t.Replies[key], reply)
	declares := request.Operation == durable.CreateQueue || request.Operation == durable.UpdateQueue
	switch {
	case !t.store.permits(c, request):
		reply.Err = message.ErrDenied
	case request.Operation >= durable.UpdateQueue && request.Operation <= durable.DeleteQueue && t.store.named(request.Name) == nil:
		reply.Err = durable.ErrNotFound
	case declares && t.store.mixesDeadLetters(c, &request.Queue):
		reply.Err = durable.ErrInUse
	case request.Operation == durable.CreateSchema && strings.Contains(request.Schema.Definition, Malformed):
		reply.Err = message.ErrInvalid
	case request.Operation == durable.RedriveQueue:
		t.startRedrive(reply)
		return
	default:
		return
	}
	reply.Safe = true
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

// visibleQueues returns what a user may know of the queues, by name.
func (t *term) visibleQueues(grant access.Grant) (infos []durable.QueueInfo) {
	for _, q := range t.store.queues {
		if !t.store.seesQueue(grant, q) {
			continue
		}
		info := durable.QueueInfo{Config: q.QueueConfig, Totals: q.totals}
		info.Messages, info.Bytes = q.amount()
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

// redrive is one in progress. It is for the dead letters before end, and only for those
// from origin if that is set.
type redrive struct {
	reply  *Reply
	origin string
	end    uint64
	// tried has the places that the leader has proposed to move.
	tried map[uint64]bool
}

func (r *redrive) wants(m *stored) bool {
	return m.place < r.end && m.dead.Reason != "" && (r.origin == "" || r.origin == m.dead.Queue)
}

// startRedrive takes the name of a queue of dead letters, or of the queue that they came from.
func (t *term) startRedrive(reply *Reply) {
	r, name := &redrive{reply: reply, tried: map[uint64]bool{}}, reply.Request.Name
	if q := t.store.named(name); q.deadLetters == 0 {
		r.origin, name = name, q.DeadLetter
	}
	l := t.lineNamed(name)
	if l == nil || l.deadLetters == 0 {
		reply.Safe = true
		return
	}
	if inFlight, _ := l.use(); inFlight > 0 || l.redrive != nil {
		reply.Err, reply.Safe = durable.ErrInUse, true
		return
	}
	l.dismissAll(durable.ErrStaleAck)
	l.redrive, r.end, reply.Changed = r, l.nextPlace, true
}

// redriven judges a step that would send a dead letter back.
func (l *line) redriven(step *ledger.Step, p *proposal) {
	r, e := l.redrive, l.at(step.Place)
	if r == nil || e != nil && !r.wants(e.stored) {
		l.term.failf(DeadLetters, "place %d of %s is redriven, which nobody asked for", step.Place, l.Name)
	}
	p.redrive, r.tried[step.Place] = r, true
}

// endRedrive checks that a redrive, if that is what has been answered, left nothing out.
func (t *term) endRedrive(reply *Reply) {
	l := find(t.lines, func(l *line) bool { return l.redrive != nil && l.redrive.reply == reply })
	if l == nil {
		return
	}
	for _, m := range l.messages {
		if reply.Err == nil && l.redrive.wants(m) && !l.redrive.tried[m.place] {
			t.failf(DeadLetters, "a redrive has ended, and left %v", m)
		}
	}
	reply.Safe, l.redrive = true, nil
	l.reload()
	l.finishPushing()
}
