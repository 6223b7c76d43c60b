package durability

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/deploy"
)

// app is one incarnation of a client, and the application code on it.
type app struct {
	*deploy.Client
	run     *Workload
	closing bool
	workers []*worker
}

func (r *Workload) startApp(node *deploy.Node) *app {
	a := &app{Client: r.NewClient(r.Config.Client), run: r}
	r.apps = append(r.apps, a)
	// The checkers tell clients apart by name, so each incarnation has its own.
	a.Program.Name, a.Wall = fmt.Sprintf("%s.%d", node.Host.Name(), len(r.apps)), func() time.Duration { return deploy.Epoch }
	a.Start(node)
	return a
}

func (a *app) close() {
	if !a.closing {
		a.closing = true
		a.release(a.workers...)
		a.Call(client.Call{Op: client.OpClose}, func(result client.Result) {
			a.run.trial.Notef(a.Name(), "closed: %v", result.Err)
		})
	}
}

func (a *app) perform(step *Step) {
	if a.closing {
		return
	}
	queue := int(step.Queue) % len(a.run.plan.Queues)
	switch step.Do {
	case Publish:
		for range int(step.More) + 1 {
			a.publish(step, queue)
		}
	case Consume:
		a.run.history.NoAck[queue] = a.run.history.NoAck[queue] || step.NoAck
		a.consume(queueName(queue), step, func() {})
	case Leave:
		if len(a.workers) > 0 {
			a.release(a.workers[0])
			a.Call(client.Call{Op: client.OpCloseConsumer, Consumer: a.workers[0].id}, nil)
			a.Watch(a.workers[0].id, nil)
			a.workers = a.workers[1:]
		}
	case Close:
		a.close()
	default:
		a.administer(step.Do, queue)
	}
}

func (a *app) manage(request durable.Manage, then func(*durable.Managed, error)) {
	a.Call(client.Call{Op: client.OpManage, Manage: &request}, func(result client.Result) { then(result.Managed, result.Err) })
}

func (a *app) administer(do deploy.Action, queue int) {
	r := a.run
	call := &Call{Span: history.Span{Begin: r.trial.Now(), End: history.Never}, Do: do, Queue: queue}
	r.history.Calls = append(r.history.Calls, call)
	operation := map[deploy.Action]durable.Operation{Show: durable.ShowQueue, Purge: durable.PurgeQueue, Redrive: durable.RedriveQueue}[do]
	a.manage(durable.Manage{Operation: operation, Name: queueName(queue)}, func(answer *durable.Managed, err error) {
		call.End, call.Outcome = r.trial.Now(), outcomeOf(err)
		if err == nil && do == Show {
			call.Count = answer.Queues[0].Messages
		} else if err == nil {
			call.Count = answer.Count
		}
		r.trial.Notef(a.Name(), "%s %s: %d messages, error %v", do, queueName(queue), call.Count, err)
	})
}

func payloadOf(m *Message) []byte {
	text := strconv.Itoa(m.Number)
	return []byte(text + strings.Repeat(" ", m.Size))
}

func (a *app) publish(step *Step, queue int) {
	r := a.run
	record := &Message{
		Span: history.Span{Begin: r.trial.Now(), End: history.Never}, Number: len(r.history.Messages), Publisher: a.Name(), Queue: queue,
		Size: int(step.Padding), Expiry: step.Expiry.Duration(), Transient: step.Transient, Plain: step.Plain, Twice: step.Twice,
	}
	r.history.Messages = append(r.history.Messages, record)
	m := message.Message{Topic: queueName(queue), Payload: payloadOf(record), Expiry: record.Expiry, Transient: record.Transient}
	if step.All {
		record.Queue, m.Topic = -1, "all"
	}
	if step.Keys > 0 {
		record.Key = fmt.Sprint("k", r.Rand().IntN(int(step.Keys)))
	}
	m.OrderingKey, m.Priority = record.Key, uint8(r.Rand().IntN(min(int(step.Priorities), durable.MaxPriority)+1))
	if step.Plain {
		a.Publish(&m, func(_ uint64, err error) {
			record.End = r.trial.Now()
			if err != nil {
				record.Outcome = Refused
			}
		})
		return
	}
	options, tries := durable.PublishOptions{Mandatory: true, Immediate: step.Immediate}, 1
	if step.Twice {
		options.DeduplicationKey, tries = strconv.Itoa(record.Number), 2
	}
	refusals := 0
	for range tries {
		a.PublishConfirmed(&m, deploy.Epoch, options, func(result client.Result) {
			r.trial.Notef(a.Name(), "%v: ID %d, error %v", record, result.ID.Sequence, result.Err)
			if outcomeOf(result.Err) == Refused {
				refusals++
			}
			a.published(record, result, refusals == tries)
		})
	}
}

func (a *app) published(m *Message, result client.Result, allRefused bool) {
	r := a.run
	switch {
	case allRefused:
		m.End, m.Outcome = r.trial.Now(), Refused
	case result.Err != nil:
	case m.Outcome != Confirmed:
		m.End, m.Outcome, m.ID = r.trial.Now(), Confirmed, result.ID.Sequence
	case m.ID != result.ID.Sequence && !m.Transient:
		r.trial.Failf(StoredOnce, a.Name(), "%v was confirmed as %d and again as %d", m, m.ID, result.ID.Sequence)
	}
}
