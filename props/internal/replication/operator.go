package replication

import (
	"errors"
	"slices"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/status"
	"example.com/tandem/model/wire"
	"example.com/tandem/sim/world"
)

// operator changes the members, one request at a time.
type operator struct {
	host *world.Host
	busy bool
	// doubtful says that a request was given up on, and may yet arrive.
	doubtful bool
}

// toggle removes or adds a member. It does so during any fault but a missing
// disk, which may leave just two copies of a message.
func (r *run) toggle(m *member) {
	rebuilding := slices.ContainsFunc(r.members, func(m *member) bool { return m.wanted && m.DiskReplaced })
	if !r.single() && !r.operator.busy && (!rebuilding || r.whole()) && !r.replacing && (!m.wanted || r.wanted() > 1) {
		m.wanted = !m.wanted
		r.operate(m, 0)
	}
}

// reconcile repeats a change that a late request has undone.
func (r *run) reconcile(view status.Cluster) {
	for _, m := range r.members {
		listed := slices.ContainsFunc(view.Members, func(row status.Member) bool { return row.Name == m.Host.Name() })
		if listed != m.wanted && r.operator.doubtful && !r.operator.busy {
			r.operate(m, 0)
		}
	}
}

// operate asks each member in turn, until one says that m is as it is wanted.
func (r *run) operate(m *member, turn int) {
	o := &r.operator
	o.busy = true
	request := &wire.Operate{Operation: wire.RemoveMember, Name: m.Host.Name(), Address: m.Address(machine.Native)}
	if m.wanted {
		request.Operation = wire.AddMember
	}
	r.call(r.members[turn%len(r.members)].Address(machine.Native), []wire.Frame{request}, func(c *adminCall) {
		o.doubtful = o.doubtful || c.silent
		o.busy = !errors.Is(c.outcome, errDone)
		if o.busy {
			r.After(watchInterval/2, func() { r.operate(m, turn+1) })
		}
	})
}

func (r *run) operatorHost() *world.Host {
	if r.operator.host == nil {
		r.operator.host = r.AddHost("operator", world.Link{Delay: r.Config.Link.Delay})
	}
	return r.operator.host
}

// call sends frames to one member, and calls done when that has answered or hung up.
func (r *run) call(address string, frames []wire.Frame, done func(*adminCall)) {
	c := &adminCall{Env: machine.NewEnv(0), terms: wire.DefaultTerms(), address: address, frames: frames}
	var process *world.Process
	process = r.operatorHost().Start(world.Program{Machine: c, Notify: func(uint64) {
		process.Exit()
		done(c)
	}})
}

var errDone = errors.New("done")

// adminCall is a machine that makes one request of one member. Unlike client.Admin it
// tries no other, so the run knows of each request that it has given up on.
type adminCall struct {
	*machine.Env
	terms   wire.Terms
	address string
	frames  []wire.Frame
	link    *link.Link
	outcome error
	silent  bool
}

func (c *adminCall) Handle(now machine.Time, event machine.Event) {
	c.Now = now
	if c.outcome != nil {
		c.ClearAlarm()
		return
	}
	if c.link == nil {
		c.link = link.Dial(c.Env, &c.terms, c.address, 0)
		for _, frame := range c.frames {
			c.link.Send(frame)
		}
	}
	switch event.Kind {
	case machine.Connected:
		c.link.Opened(event)
	case machine.Received:
		c.outcome = c.link.Receive(event.Data, func(kind wire.Kind, _ []byte) error {
			if kind == wire.KindOperated {
				return errDone
			}
			return nil
		})
	case machine.Closed:
		c.outcome = link.Failure(event)
	default:
		c.ClearAlarm()
		c.outcome = c.link.Tick()
		c.silent = c.outcome != nil
	}
	if c.outcome != nil {
		c.link.Close(nil)
		c.Notify(1)
	}
}

func (c *adminCall) PollSend(now machine.Time, _ machine.ConnID, out *machine.Outgoing) {
	c.Now = now
	out.Reset()
	c.link.Poll(out)
}
