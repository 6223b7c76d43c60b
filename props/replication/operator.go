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

// toggle starts during any trouble but a missing disk, which may leave just two
// copies of a message.
func (r *run) toggle(m *member) {
	rebuilding := slices.ContainsFunc(r.members, func(m *member) bool { return m.wanted && m.lost })
	if !r.single && !r.operator.busy && (!rebuilding || r.whole()) && !r.replacing && (!m.wanted || r.wanted() > 2) {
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
	if o.busy = true; o.host == nil {
		o.host = r.world.AddHost("operator", world.Link{Delay: duration(r.plan.Workload.Delay)})
	}
	e := &errand{Env: machine.NewEnv(0), terms: wire.DefaultTerms(), address: r.members[turn%len(r.members)].Address()}
	e.request = wire.Operate{Operation: wire.RemoveMember, Name: m.Host.Name(), Address: m.Address()}
	if m.wanted {
		e.request.Operation = wire.AddMember
	}
	var process *world.Process
	process = o.host.Start(world.Program{Machine: e, Notify: func(uint64) {
		process.Exit()
		o.doubtful = o.doubtful || e.silent
		if o.busy = !errors.Is(e.outcome, errDone); o.busy {
			r.world.After(glance/2, func() { r.operate(m, turn+1) })
		}
	}})
}

var errDone = errors.New("done")

// errand is a machine that makes one request of one member.
type errand struct {
	*machine.Env
	terms   wire.Terms
	address string
	request wire.Operate
	link    *link.Link
	outcome error
	silent  bool
}

func (e *errand) Handle(now machine.Time, event machine.Event) {
	if e.Now = now; e.outcome != nil {
		e.ClearAlarm()
		return
	}
	if e.link == nil {
		e.link = link.Dial(e.Env, &e.terms, e.address, 0)
		e.link.Send(&e.request)
	}
	switch event.Kind {
	case machine.Connected:
		e.link.Opened(event)
	case machine.Received:
		e.outcome = e.link.Receive(event.Data, func(kind wire.Kind, _ []byte) error {
			if kind == wire.KindOperated {
				return errDone
			}
			return nil
		})
	case machine.Closed:
		e.outcome = link.Failure(event)
	default:
		e.ClearAlarm()
		e.outcome = e.link.Sweep()
		e.silent = e.outcome != nil
	}
	if e.outcome != nil {
		e.link.Close(nil)
		e.Notify(1)
	}
}

func (e *errand) PollSend(now machine.Time, _ machine.ConnID, out *machine.Outgoing) {
	e.Now = now
	out.Reset()
	e.link.Poll(out)
}
