package predict

import (
	"errors"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/scenario"
)

// application is one process on a client's host. It has the host's subscriptions and streams.
type application struct {
	*deploy.Client
	run           *run
	host          *host
	subscriptions []*subscription
	// joining counts the calls that must return before it may publish.
	joining int
	// alarm is the due time for which it will next wake, if sleeping.
	alarm    time.Duration
	sleeping bool
}

// launch starts a client on a host, and has it subscribe.
func (r *run) launch(h *host) *application {
	config := r.Config.Client
	h.Configure(&config)
	a := &application{Client: r.NewClient(config).Start(h.node), run: r, host: h}
	h.program = a
	a.OnEvent = func(message.Event) {}
	a.OnNotify = a.work
	for _, described := range h.Subscribers {
		a.subscribe(described)
	}
	return a
}

// register readies the host's streams. They skip whatever fell due while the host had no process.
func (a *application) register() {
	r := a.run
	for _, s := range a.host.streams {
		for r.started && !s.schedule.Over() && r.start+s.schedule.Due < r.Now() {
			s.schedule.Advance()
			s.next = s.schedule.First
		}
		a.join(client.Call{Op: client.OpRegister, Topic: s.Topic}, nil)
	}
	if !r.started && slices.ContainsFunc(a.host.Streams, func(s scenario.Stream) bool { return s.Call == scenario.Confirm }) {
		for _, queue := range r.scenario.Queues() {
			a.join(client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.CreateQueue, Queue: queue}}, nil)
		}
	}
	if len(a.host.streams) > 0 {
		a.Do(func() {}) // The calls were made from outside the process, which has yet to carry them out.
	}
}

// join makes one of the calls that come before the work, and then calls done unless that is nil.
func (a *application) join(call client.Call, done func()) client.CallID {
	a.joining++
	a.run.joining++
	return a.Call(call, func(result client.Result) {
		a.run.fail(a.host, result.Err)
		a.joining--
		a.run.joining--
		if done != nil {
			done()
		}
	})
}

// work does whatever can be done now.
func (a *application) work() {
	if !a.run.started {
		return
	}
	for _, s := range a.subscriptions {
		s.consume()
	}
	if a.joining == 0 {
		for _, s := range a.host.streams {
			s.heldBack = false
		}
		a.publish()
	}
}

// proceed reports whether a step on the hot path succeeded.
func (a *application) proceed(err error) bool {
	if !errors.Is(err, client.ErrWait) {
		a.run.fail(a.host, err)
	}
	return err == nil
}

// costOf returns the CPU time that publishing a payload takes.
func (a *application) costOf(payload []byte) time.Duration {
	costs := &a.run.options.Calibration
	return costs.Message + costs.KiB*time.Duration(len(payload))>>10
}
