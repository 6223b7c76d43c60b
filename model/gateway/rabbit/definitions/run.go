package definitions

import (
	"fmt"

	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway/rabbit"
)

// step is one change. It has no channel if its item is a virtual host.
type step struct {
	item Item
	do   func(channel *rabbit.Channel, done func(error))
}

// runner takes steps one after another, on a connection to the virtual host of each.
type runner struct {
	broker *rabbit.Broker
	caller edge.Peer
	steps  []step
	finish func(error)

	taken int
	// waiting says that a step has yet to end. looping keeps one that ends at once from deepening the stack.
	waiting, looping bool
	failure          error

	virtualHost string
	connection  *rabbit.Connection
	channel     *rabbit.Channel
}

func run(broker *rabbit.Broker, caller edge.Peer, steps []step, finish func(error)) {
	(&runner{broker: broker, caller: caller, steps: steps, finish: finish}).advance()
}

func (r *runner) advance() {
	if r.looping {
		return
	}
	r.looping = true
	for !r.waiting && r.failure == nil && r.taken < len(r.steps) {
		r.waiting = true
		s := r.steps[r.taken]
		if err := r.connect(s.item.VirtualHost); err != nil {
			r.stepEnded(err)
		} else {
			s.do(r.channel, r.stepEnded)
		}
	}
	r.looping = false
	if !r.waiting {
		r.disconnect()
		r.finish(r.failure)
	}
}

func (r *runner) stepEnded(err error) {
	if !r.waiting {
		return
	}
	r.waiting = false
	switch {
	case err == nil:
		r.taken++
	case r.taken == 0:
		r.failure = refusal(r.steps[0].item, err)
	default:
		r.failure = fmt.Errorf("after %d of %d changes: %w", r.taken, len(r.steps), refusal(r.steps[r.taken].item, err))
	}
	r.advance()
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

// Ended implements rabbit.Handler.
func (r *runner) Ended(err error) { r.stepEnded(err) }

// The rest of rabbit's calls are about messages, which a runner neither sends nor takes.
func (*runner) Wake()                    {}
func (*runner) Returned(*rabbit.Message) {}
func (*runner) Cancelled(string, error)  {}
