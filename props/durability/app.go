package durability

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/world"
)

// app is one run of a client, and the application code on it.
type app struct {
	run     *run
	name    string
	client  *client.Client
	durable *client.Durable
	process *world.Process
	closing bool
	ended   bool

	results map[client.CallID]func(client.DurableResult)
	workers []*worker
	// plain is the unconfirmed publishes that wait for their topic or for room.
	plain []plainPublish
}

type plainPublish struct {
	record  *Message
	message message.Message
}

func (r *run) startApp(host *world.Host) *app {
	var addresses []string
	for _, s := range r.servers {
		addresses = append(addresses, s.Address())
	}
	config := client.DefaultConfig(addresses...)
	config.Seed = r.world.Rand().Uint64()
	c, err := client.New(config)
	if err != nil {
		panic(err)
	}
	a := &app{run: r, client: c, durable: c.Durable(), results: map[client.CallID]func(client.DurableResult){}}
	r.named++
	a.name = fmt.Sprintf("%s.%d", host.Name(), r.named)
	a.process = host.Start(world.Program{Machine: c, Name: a.name, ClockOffset: r.upTo(maxSpan), Notify: a.notify})
	r.started++
	return a
}

func (a *app) notify(token uint64) {
	switch token {
	case client.TokenDurable:
		a.takeResults()
	case client.TokenPublish:
		a.sendPlain()
	case client.TokenResults:
		for result, ok := a.client.PollResult(); ok; result, ok = a.client.PollResult() {
			a.takeResults()
			a.end()
			a.process.Exit()
			a.run.trial.Notef(a.name, "closed: %v", result.Err)
		}
	default:
		for _, w := range a.workers {
			if w.id == token {
				w.take()
			}
		}
	}
}

func (a *app) takeResults() {
	for result, ok := a.durable.PollResult(); ok; result, ok = a.durable.PollResult() {
		then := a.results[result.Call]
		delete(a.results, result.Call)
		then(result)
	}
}

// end follows the process's close or death, or both: it lingers after closing.
func (a *app) end() {
	if !a.ended {
		a.ended = true
		a.run.started--
	}
}

func (a *app) close() {
	if !a.closing {
		a.closing = true
		a.letGo(a.workers...)
		a.client.Start(a.process.Now(), client.Call{Op: client.OpClose})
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
			a.letGo(a.workers[0])
			a.results[a.durable.Leave(a.process.Now(), a.workers[0].id)] = func(client.DurableResult) {}
			a.workers = a.workers[1:]
		}
	case Close:
		a.close()
	default:
		a.administer(step.Do, queue)
	}
}

func (a *app) manage(request durable.Manage, then func(*durable.Managed, error)) {
	a.results[a.durable.Manage(a.process.Now(), request)] = func(result client.DurableResult) { then(result.Managed, result.Err) }
}

func (a *app) administer(do Action, queue int) {
	r := a.run
	call := &Call{Span: history.Span{Begin: r.now(), End: history.Never}, Do: do, Queue: queue}
	r.history.Calls = append(r.history.Calls, call)
	operation := map[Action]durable.Operation{Show: durable.ShowQueue, Purge: durable.PurgeQueue, Redrive: durable.RedriveQueue}[do]
	a.manage(durable.Manage{Operation: operation, Name: queueName(queue)}, func(answer *durable.Managed, err error) {
		if call.End, call.Outcome = r.now(), outcomeOf(err); err == nil {
			if call.Count = answer.Count; do == Show {
				call.Count = answer.Queues[0].Messages
			}
		}
		r.trial.Notef(a.name, "%s %s: %d messages, error %v", do, queueName(queue), call.Count, err)
	})
}

func payloadOf(m *Message) []byte {
	text := strconv.Itoa(m.Number)
	return []byte(text + strings.Repeat(" ", m.Size))
}

func (a *app) publish(step *Step, queue int) {
	r := a.run
	record := &Message{
		Span: history.Span{Begin: r.now(), End: history.Never}, Number: len(r.history.Messages), Publisher: a.name, Queue: queue,
		Size: int(step.Padding), Expiry: step.Expiry.duration(), Transient: step.Transient, Plain: step.Plain, Twice: step.Twice,
	}
	r.history.Messages = append(r.history.Messages, record)
	m := message.Message{Topic: queueName(queue), Payload: payloadOf(record), Expiry: record.Expiry, Transient: record.Transient}
	if step.All {
		record.Queue, m.Topic = -1, "all"
	}
	if step.Keys > 0 {
		record.Key = fmt.Sprint("k", r.world.Rand().IntN(int(step.Keys)))
	}
	m.OrderingKey, m.Priority = record.Key, uint8(r.world.Rand().IntN(min(int(step.Priorities), durable.MaxPriority)+1))
	if step.Plain {
		a.plain = append(a.plain, plainPublish{record, m})
		a.sendPlain()
		return
	}
	options, tries := durable.PublishOptions{Mandatory: true, Immediate: step.Immediate}, 1
	if step.Twice {
		options.DeduplicationKey, tries = strconv.Itoa(record.Number), 2
	}
	refusals := 0
	for range tries {
		call, err := a.durable.Publish(a.process.Now(), &m, int64(worldEpoch), options)
		then := func(result client.DurableResult) {
			r.trial.Notef(a.name, "%v: ID %d, error %v", record, result.ID.Sequence, result.Err)
			if outcomeOf(result.Err) == Refused {
				refusals++
			}
			a.published(record, result, refusals == tries)
		}
		if err != nil {
			then(client.DurableResult{Err: err})
		} else {
			a.results[call] = then
		}
	}
}

func (a *app) published(m *Message, result client.DurableResult, allRefused bool) {
	r := a.run
	switch {
	case allRefused:
		m.End, m.Outcome = r.now(), Refused
	case result.Err != nil:
	case m.Outcome != Confirmed:
		m.End, m.Outcome, m.ID = r.now(), Confirmed, result.ID.Sequence
	case m.ID != result.ID.Sequence && !m.Transient:
		r.trial.Failf(StoredOnce, a.name, "%v was confirmed as %d and again as %d", m, m.ID, result.ID.Sequence)
	}
}

func (a *app) sendPlain() {
	for ; len(a.plain) > 0; a.plain = a.plain[1:] {
		next := &a.plain[0]
		_, err := a.client.Publish(a.process.Now(), &next.message, int64(worldEpoch), false)
		if errors.Is(err, client.ErrWait) {
			return
		}
		if next.record.End = a.run.now(); err != nil {
			next.record.Outcome = Refused
		}
	}
}
