package registry

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// maxCommands bounds the commands that wait for nodes to connect. Any more are refused.
const maxCommands = 64

// command is an operator's request that has yet to be answered.
type command struct {
	ring.Command
	client   Client
	deadline machine.Time
}

func (c *command) answer(outcome *ring.Outcome) {
	outcome.Call = c.Call
	c.client.Send(outcome)
}

func (c *command) refuse(err error) { c.answer(&ring.Outcome{Refusal: wire.Refuse(err)}) }

// Command takes an operator's request.
func (r *Registry) Command(client Client, request *ring.Command) {
	// A dial that hangs is reported within a lease.
	c := command{Command: *request, client: client, deadline: r.env.Now.Add(r.terms.Lease + r.terms.Reach)}
	if err := r.checkCommand(request); err != nil {
		c.refuse(err)
		return
	}
	switch c.Verb {
	case ring.List:
		c.answer(r.describe())
		return
	case ring.Setup:
		r.tableSize = int(c.Number)
	}
	r.rebuild()
	r.waiting = append(r.waiting, c)
}

func (r *Registry) checkCommand(c *ring.Command) error {
	switch {
	case c.Verb < ring.List || c.Verb > ring.Start:
		return fmt.Errorf("%w: overlay command %d", message.ErrInvalid, c.Verb)
	case c.Verb == ring.Setup && c.Number > ring.MaxTableSize:
		return fmt.Errorf("%w: the table size is %d; it must be from 1 to %d", message.ErrInvalid, c.Number, ring.MaxTableSize)
	case c.Verb == ring.Start && (c.Number < 1 || c.Number > ring.MaxCount):
		return fmt.Errorf("%w: the count is %d; it must be from 1 to %d", message.ErrInvalid, c.Number, ring.MaxCount)
	case len(r.waiting) >= maxCommands:
		return fmt.Errorf("%w: %d overlay commands are waiting", message.ErrLimit, maxCommands)
	}
	return nil
}

func (r *Registry) describe() *ring.Outcome {
	return &ring.Outcome{TableSize: r.TableSize(), Rows: r.Rows()}
}

// advanceCommands carries out the waiting commands, once each node has reported on
// its table or has had the time to.
func (r *Registry) advanceCommands() {
	if len(r.waiting) == 0 {
		return
	}
	settled := r.serving && !slices.ContainsFunc(r.ring, func(m *member) bool { return m.state() == ring.Connecting })
	r.waiting = slices.DeleteFunc(r.waiting, func(c command) bool {
		switch {
		case !settled && !r.env.Due(c.deadline):
			return false
		case c.Verb == ring.Setup:
			c.answer(r.describe())
		case r.test != nil:
			c.refuse(errors.New("a traffic test is running already"))
		case len(r.ring) < 2:
			c.refuse(fmt.Errorf("a traffic test needs two nodes or more, and the ring has %d", len(r.ring)))
		default:
			r.start(c)
		}
		return true
	})
}

// dropCommands forgets an operator that has gone, and stops its test.
func (r *Registry) dropCommands(client message.PeerID) {
	r.waiting = slices.DeleteFunc(r.waiting, func(c command) bool { return c.client.ID == client })
	if r.test != nil && r.test.command.client.ID == client {
		r.test.end()
	}
}
