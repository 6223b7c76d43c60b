package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// maxWait is how long a new connection waits for a leader that serves. It outlasts an election.
const maxWait = 5 * time.Second

var errNoLeader = fmt.Errorf("%w: the broker is not serving, because it has no leader or its disk has failed", durable.ErrUnavailable)

// Door takes the connections of the gateways' ports, through all of a broker's terms. It gives each
// to the gateways if this broker has them, relays it if another member leads, and otherwise has it wait.
type Door struct {
	env *machine.Env
	// terms are those of links between members.
	terms *wire.Terms
	// openers are used here only to word refusals.
	openers Openers
	policy  *access.Policy

	// host is nil unless this broker serves.
	host *Host
	// leader is the address of another member that leads term, or is empty. It has been so since changedAt.
	leader    string
	term      uint64
	changedAt machine.Time

	arrivals ordered.Map[machine.ConnID, *arrival]
	relays   ordered.Map[machine.ConnID, *relay]
}

// NewDoor returns a door that has nowhere to send connections yet.
func NewDoor(env *machine.Env, terms *wire.Terms, policy *access.Policy, openers Openers) *Door {
	d := &Door{terms: terms, policy: policy, openers: openers}
	d.env = env.NewPart(d)
	return d
}

// SetHost names this broker's gateways, or nil if it has none now.
func (d *Door) SetHost(host *Host) {
	d.host = host
	d.Tick()
	d.moveArrivals()
}

// SetLeader says which other member leads, if any is known. A new term ends the relays to the last.
// So does a lease in which no leader is known, which is too long to be only a broken link.
func (d *Door) SetLeader(address string, term uint64) {
	if address == d.leader && term == d.term {
		return
	}
	d.leader, d.term, d.changedAt = address, term, d.env.Now
	d.Tick()
	d.moveArrivals()
}

// Tick implements machine.Part.
func (d *Door) Tick() {
	for _, r := range d.relays.All() {
		if d.leader != "" && r.term != d.term || d.leader == "" && (d.host != nil || d.env.Due(d.changedAt.Add(d.terms.Lease))) {
			r.close(ErrStopping)
		}
	}
}

func (d *Door) moveArrivals() {
	for _, a := range d.arrivals.All() {
		a.Tick()
	}
}

// SetPolicy ends the relays whose logins new rules have withdrawn. The leader's rules decide the rest.
func (d *Door) SetPolicy(policy *access.Policy) {
	d.policy = policy
	for _, r := range d.relays.All() {
		if err := policy.CheckLogin(r.login); err != nil {
			r.close(err)
		}
	}
	d.moveArrivals()
}

// Waiting reports whether any connection waits for somewhere to go.
func (d *Door) Waiting() bool { return d.arrivals.Len() > 0 }

// Relays counts the connections that are being passed on to the leader.
func (d *Door) Relays() int { return d.relays.Len() }

// Accept takes a connection on one of the gateways' ports.
func (d *Door) Accept(event machine.Event) {
	d.add(&arrival{conn: event.Conn, port: event.Port, remote: event.Remote, login: access.Login{User: event.Identity, Credential: event.Credential}})
}

// AcceptRelay takes another member's connection, whose first frame was Relay. That member is
// trusted to say who its client is.
func (d *Door) AcceptRelay(conn *link.Conn, fields []byte) error {
	var request Relay
	if err := wire.Decode(fields, &request); err != nil {
		return err
	}
	if !request.Port.IsGateway() {
		return fmt.Errorf("%w: a relay's port is unknown", wire.ErrMalformed)
	}
	conn.Release()
	d.add(&arrival{conn: conn.ID, port: request.Port, remote: request.Address, login: access.Login{User: request.User}, relayed: true})
	return nil
}

func (d *Door) add(a *arrival) {
	a.door, a.env, a.giveUpAt = d, d.env.NewPart(a), d.env.Now.Add(maxWait)
	d.env.SetOwner(a.conn, a)
	d.arrivals.Put(a.conn, a)
	a.Tick()
}

// arrival is a connection that is waiting for somewhere to go, or is being turned away.
type arrival struct {
	door   *Door
	env    *machine.Env
	conn   machine.ConnID
	port   machine.Port
	remote string
	login  access.Login
	// relayed says that the connection comes from another member, which is told with Relayed when to
	// begin. out is that frame, until it has been sent.
	relayed bool
	out     []byte

	received []byte
	paused   bool
	giveUpAt machine.Time
	// dial is the attempt to reach the leader that is in progress, and redialAt is the earliest for another.
	dial     *leaderDial
	redialAt machine.Time
	// refusal is set once the client is to be turned away, which waits for the end of its opening.
	refusal error
}

// Tick implements machine.Part. It follows any change that could let the connection move on.
func (a *arrival) Tick() {
	d := a.door
	if a.refusal == nil && !a.relayed {
		a.refusal = d.policy.CheckLogin(a.login) // The driver may have checked the login before a reload.
	}
	if a.dial != nil && (a.refusal != nil || a.dial.term != d.term || d.leader == "") {
		a.dial.Close(ErrStopping)
	}
	switch {
	case a.env.Due(a.giveUpAt):
		a.Close(cmp.Or(a.refusal, errNoLeader))
	case a.refusal != nil:
		a.refuseIfOpened()
	case d.host != nil:
		a.enter(d.host)
	case a.relayed || d.leader == "" || a.dial != nil:
	case a.env.Due(a.redialAt):
		a.dial = a.dialLeader()
	}
}

func (a *arrival) enter(host *Host) {
	if a.relayed {
		a.out = wire.Append(nil, &Relayed{})
	}
	a.refusal = host.live.CheckConnections(a.login.User, host.live.Connections(a.login.User))
	if a.refusal != nil {
		a.env.Emit(machine.Effect{Kind: machine.Wake, Conn: a.conn})
		a.refuseIfOpened()
		return
	}
	a.leave()
	host.accept(a)
}

func (a *arrival) refuseIfOpened() {
	if opening := a.door.openers.Of(a.port)(a.received); opening.Complete || opening.Err != nil || a.paused {
		a.Close(a.refusal)
	}
}

// leave makes way for the connection's next owner.
func (a *arrival) leave() {
	a.door.arrivals.Delete(a.conn)
	a.env.RemoveOwner(a.conn)
	a.env.Retire()
}

// Handle implements machine.Owner.
func (a *arrival) Handle(event machine.Event) {
	if event.Kind != machine.Received {
		a.Close(errors.New(event.Cause))
		return
	}
	a.received = append(a.received, event.Data...)
	if len(a.received) >= MaxOpeningBytes && !a.paused {
		a.paused = true
		setPaused(a.env, a.conn, true)
	}
	a.Tick()
}

// PollSend implements machine.Owner.
func (a *arrival) PollSend(out *machine.Outgoing) {
	out.Buffer, a.out = append(out.Buffer, a.out...), nil
}

// Close implements machine.Owner. It turns the client away in the words of its protocol.
func (a *arrival) Close(cause error) {
	if a.dial != nil {
		a.dial.Close(cause)
	}
	last := a.out
	if opening := a.door.openers.Of(a.port)(a.received); opening.Complete {
		last = append(last, opening.Refusal(cmp.Or(a.refusal, errNoLeader))...)
	}
	a.env.Log(link.Severity(cause), "turned a peer away", "port", a.port.String(), "remote", a.remote, "cause", cause.Error())
	a.env.Emit(machine.Effect{Kind: machine.Close, Conn: a.conn, Data: last})
	a.leave()
}
