package definitions

import (
	"cmp"
	"fmt"

	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway/rabbit"
)

// step is one change. It has no channel if its item is a virtual host.
type step struct {
	item Item
	do   func(channel *rabbit.Channel, done func(error))
}

// maxRunning is how many steps may wait for the disk together, and so share its syncs.
const maxRunning = 256

// runner takes steps in order, on a connection to the virtual host of each. Neighbours of one
// kind in one host do not depend on each other, so they run together.
type runner struct {
	broker *rabbit.Broker
	caller edge.Peer
	steps  []step
	finish func(error)

	started, running, succeeded int
	// looping keeps a step that ends at once from deepening the stack.
	looping, finished bool
	failure           error

	virtualHost string
	connection  *rabbit.Connection
	channel     *rabbit.Channel
}

func run(broker *rabbit.Broker, caller edge.Peer, steps []step, finish func(error)) {
	(&runner{broker: broker, caller: caller, steps: steps, finish: finish}).advance()
}

func (r *runner) mayStart() bool {
	switch {
	case r.failure != nil || r.started == len(r.steps):
		return false
	case r.running == 0:
		return true
	}
	last, next := r.steps[r.started-1].item, r.steps[r.started].item
	return r.running < maxRunning && next.Kind == last.Kind && next.VirtualHost == last.VirtualHost
}

func (r *runner) advance() {
	if r.looping || r.finished {
		return
	}
	r.looping = true
	for r.mayStart() {
		r.start(r.steps[r.started])
	}
	r.looping = false
	if r.running > 0 {
		return
	}
	r.finished = true
	r.disconnect()
	if r.failure != nil && r.succeeded > 0 {
		r.failure = fmt.Errorf("after %d of %d changes: %w", r.succeeded, len(r.steps), r.failure)
	}
	r.finish(r.failure)
}

func (r *runner) start(s step) {
	r.started++
	if err := r.connect(s.item.VirtualHost); err != nil {
		r.failure = refusal(s.item, err)
		return
	}
	r.running++
	s.do(r.channel, func(err error) {
		r.running--
		if err == nil {
			r.succeeded++
		} else if r.failure == nil {
			r.failure = refusal(s.item, err)
		}
		r.advance()
	})
}

func (r *runner) connect(virtualHost string) (err error) {
	if virtualHost == r.virtualHost {
		return nil
	}
	r.disconnect()
	if virtualHost == "" {
		return nil
	}
	r.connection, err = r.broker.Connect(r.caller, r.caller.User, virtualHost, r)
	if err == nil {
		r.virtualHost, r.channel = virtualHost, r.connection.Open(r)
	}
	return err
}

func (r *runner) disconnect() {
	if r.connection != nil {
		r.connection.Close()
	}
	r.virtualHost, r.connection, r.channel = "", nil, nil
}

// Ended implements rabbit.Handler. The steps that are running will not be told how they ended.
func (r *runner) Ended(err error) {
	r.running, r.failure = 0, cmp.Or(r.failure, refusal(VirtualHost{r.virtualHost}.Item(), err))
	r.advance()
}

// The rest of rabbit's calls are about messages, which a runner neither sends nor takes.
func (*runner) Wake()                    {}
func (*runner) Returned(*rabbit.Message) {}
func (*runner) Cancelled(string, error)  {}
