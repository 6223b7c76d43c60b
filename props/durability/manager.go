package durability

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/sim/deploy"
)

var queueOperations = map[deploy.Action]durable.Operation{
	Show: durable.ShowQueue, List: durable.ListQueues, Create: durable.CreateQueue, Update: durable.UpdateQueue,
	Purge: durable.PurgeQueue, Redrive: durable.RedriveQueue, Delete: durable.DeleteQueue, Seek: durable.SeekQueue, Peek: durable.PeekQueue,
}

// refusal is a Manage whose caller was told that it had no effect.
type refusal struct {
	app *app
	key reference.CallKey
}

func (a *app) administer(step *Step, queue int) {
	request := durable.Manage{Operation: queueOperations[step.Do], Name: nameOf(step.Name, queue)}
	switch step.Do {
	case Create, Update:
		request.Queue = step.Settings.config(request.Name, queue)
	case List:
		request.Name = choose(step.Name, "", queueName(0))
	case Catalog:
		request = catalogRequest(step, queue)
	case Seek:
		request.Target = a.run.targetOf(step)
	case Snapshot:
		request.Operation = choose(step.Operation, durable.CreateSnapshot, durable.CreateSnapshot, durable.ListSnapshots, durable.DeleteSnapshot)
		request.Target.Snapshot = snapshotOf(step)
	}
	if flaw := spoil(&request, step.Flaw); flaw != nil {
		began := a.run.trial.Now()
		a.Call(client.Call{Op: client.OpManage, Manage: &request}, func(result client.Result) {
			if !isRefusal(result.Err, flaw) && !a.explains(result.Err, step, began) {
				a.failf(reference.QueueLimits, "a request with flaw %d should fail with %v, and has the error %v", step.Flaw, flaw, result.Err)
			}
		})
		return
	}
	if step.Do == Peek {
		a.peek(request, step, int(step.More))
		return
	}
	a.manage(request, step, func(answer *durable.Managed, err error) {
		if err == nil && step.Do == Create && step.Settings.Exclusive && !a.closing {
			a.consume(answer.Queues[0].Config.Name, &Step{More: step.More, For: step.For, RejectPercent: step.RejectPercent}, func() {})
		}
	})
}

func snapshotOf(step *Step) string { return choose(step.Schema, "s0", "s1") }

// targetOf returns a seek's target. An ID is that of a recent message, and a time is For ago.
func (r *Workload) targetOf(step *Step) durable.Target {
	var id uint64
	if n := len(r.sent); n > 0 {
		id = r.sent[max(n-1-int(step.More), 0)].ID
	}
	atID := durable.Target{Kind: durable.AtID, ID: id}
	atTime := durable.Target{Kind: durable.AtTime, UnixNanos: int64(r.referee.Wall() - step.For.Duration())}
	atSnapshot := durable.Target{Kind: durable.AtSnapshot, Snapshot: snapshotOf(step)}
	return choose(step.Operation, durable.Target{Kind: durable.Start}, durable.Target{Kind: durable.End}, atID, atID, atTime, atTime, atSnapshot, atSnapshot)
}

// peek looks at a message, and then at up to so many more.
func (a *app) peek(request durable.Manage, step *Step, more int) {
	a.manage(request, step, func(answer *durable.Managed, err error) {
		if err != nil || len(answer.Peeked) == 0 {
			return
		}
		shown := message.Message{Topic: answer.Peeked[0].Topic}
		answer.Peeked[0].Record.Fill(&shown)
		a.run.judgeContent(a.Name(), &shown)
		if more > 0 && !a.closing {
			request.From = answer.Peeked[0].Next
			a.peek(request, step, more-1)
		}
	})
}

func catalogRequest(step *Step, queue int) durable.Manage {
	operation := choose(step.Operation, durable.CreateSchema, durable.CreateTopic, durable.DeleteTopic, durable.DeleteSchema,
		durable.ShowTopic, durable.ListTopics, durable.ShowSchema, durable.ListSchemas)
	request, schema := durable.Manage{Operation: operation}, choose(step.Name, "first", "second", "")
	switch operation {
	case durable.CreateSchema:
		request.Schema = choose(step.Schema, schemas...)
		request.Schema.Name = cmp.Or(schema, "third")
	case durable.CreateTopic:
		request.Topic = durable.TopicConfig{Name: topicOf(step, queue), Schema: schema}
	case durable.DeleteTopic, durable.ShowTopic:
		request.Name = topicOf(step, queue)
	case durable.DeleteSchema, durable.ShowSchema:
		request.Name = schema
	}
	return request
}

// spoil makes a request invalid in the nth way, and returns the kind of error that is due.
func spoil(request *durable.Manage, n uint8) error {
	type flaw struct {
		kind  error
		apply func()
	}
	q, s, long := &request.Queue, &request.Schema, strings.Repeat("n", 300)
	flaws := []flaw{{message.ErrLimit, func() { request.Name = strings.Repeat(long, 300) }}}
	switch request.Operation {
	case durable.CreateQueue, durable.UpdateQueue:
		flaws = []flaw{
			{message.ErrInvalid, func() { q.Name, q.Exclusive = "", false }},
			{message.ErrLimit, func() { q.Name = long }},
			{message.ErrInvalid, func() { q.DeadLetter = "\xff" }},
			{message.ErrInvalid, func() { q.Bindings = []durable.Binding{{Filter: topic.Filter{Pattern: "#/t"}}} }},
			{message.ErrLimit, func() { q.PushEndpoint = "http://" + strings.Repeat(long, 300) }},
			{message.ErrInvalid, func() { q.AckDeadline = 100*time.Millisecond - 1 }},
			{message.ErrInvalid, func() { q.MinBackoff = q.MaxBackoff + 1 }},
			{message.ErrInvalid, func() { q.Retention = -1 }},
			{message.ErrInvalid, func() { q.MaxBytes = -1 }},
			{message.ErrInvalid, func() { q.Exclusive, q.PushEndpoint = true, "http://endpoint/" }},
			{message.ErrInvalid, func() { q.Exclusive, q.PushEndpoint = false, "ftp://endpoint/" }},
		}
	case durable.CreateSchema:
		flaws = []flaw{
			{message.ErrInvalid, func() { s.Type = "xml" }},
			{message.ErrLimit, func() { s.Definition = strings.Repeat(long, 900) }},
			{message.ErrInvalid, func() { s.Type, s.Message = durable.Avro, "R" }},
		}
	case durable.CreateTopic:
		flaws = append(flaws, flaw{message.ErrInvalid, func() { request.Operation = durable.LastOperation + 1 }})
	case durable.SeekQueue:
		flaws = append(flaws, flaw{message.ErrInvalid, func() { request.Target.Kind = 0 }})
	case durable.CreateSnapshot:
		flaws = append(flaws, flaw{message.ErrInvalid, func() { request.Target.Snapshot = "two words" }})
	}
	if n == 0 {
		return nil
	}
	chosen := choose(n-1, flaws...)
	chosen.apply()
	return chosen.kind
}

// manage makes a well-formed request, and compares its result with the replies that leaders
// have made safe.
func (a *app) manage(request durable.Manage, step *Step, then func(*durable.Managed, error)) {
	r, began, asked := a.run, a.run.trial.Now(), request.Queue
	a.cancelLater(step, a.Call(client.Call{Op: client.OpManage, Manage: &request}, func(result client.Result) {
		r.trial.Notef(a.Name(), "operation %d on %q: error %v", request.Operation, request.Name, result.Err)
		key := reference.CallKey{Client: a.Model.ID(), Number: result.Call}
		replies := r.referee.Replies[key]
		told := func(reply *reference.Reply) bool {
			return reply.Safe && isRefusal(result.Err, reply.Err) && (result.Err != nil || sameAnswer(result.Managed, reply, asked))
		}
		switch {
		case slices.ContainsFunc(replies, told):
		case !a.explains(result.Err, step, began):
			var due any = "none"
			if len(replies) > 0 {
				due = *replies[len(replies)-1]
			}
			a.failf(reference.LinearizableQueue, "operation %d on %q returns %+v and error %v; the reply that is due is %+v",
				request.Operation, request.Name, result.Managed, result.Err, due)
		case !errors.Is(result.Err, durable.ErrInDoubt):
			r.refusals = append(r.refusals, refusal{a, key})
		}
		then(result.Managed, result.Err)
	}))
}

func sameAnswer(got *durable.Managed, reply *reference.Reply, asked durable.QueueConfig) bool {
	want := reply.Answer
	if operation := reply.Request.Operation; operation == durable.CreateQueue || operation == durable.UpdateQueue {
		asked.Name = cmp.Or(asked.Name, reply.Request.Name)
		asked.DeadLetter, asked.Retention = cmp.Or(asked.DeadLetter, asked.Name+".dead"), cmp.Or(asked.Retention, 7*24*time.Hour)
		want.Queues = []durable.QueueInfo{{Config: asked}}
	}
	return got.Count == want.Count && got.Next == "" && slices.Equal(got.Topics, want.Topics) && slices.Equal(got.Schemas, want.Schemas) &&
		slices.Equal(got.Snapshots, want.Snapshots) &&
		slices.EqualFunc(got.Peeked, want.Peeked, func(a, b durable.Peeked) bool { return a.Next == b.Next && a.ID == b.ID }) &&
		slices.EqualFunc(got.Queues, want.Queues, func(a, b durable.QueueInfo) bool {
			trimmed := b.Retained - a.Retained
			return reference.SameSettings(a.Config, b.Config) && a.Totals == b.Totals && trimmed >= 0 && trimmed <= reply.MayBeTrimmed[a.Config.Name] &&
				[...]int64{a.Messages, a.Bytes, a.InFlight, a.Consumers, a.Delayed} == [...]int64{b.Messages, b.Bytes, b.InFlight, b.Consumers, b.Delayed}
		})
}
