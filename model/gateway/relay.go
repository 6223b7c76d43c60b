package gateway

import (
	"errors"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// A follower dials the leader's native port once for each of its clients.
//
//	client            follower                      leader
//	   │ opening ───────▶ │ Relay ─────────────────────▶ │
//	   │                  │ ◀─────────────────── Relayed │ once its gateways serve
//	   │ ◀══════════════▶ │ ◀═══ the client's bytes ═══▶ │
//
// Until Relayed the follower has passed nothing on, so it can try another leader. From then on the
// connection has no frames of Tandem's, and back-pressure is that of the sockets.

// The kinds of frame that begin a relay.
const (
	KindRelay wire.Kind = iota + 128
	KindRelayed
)

const (
	// redialPause is the time between attempts to reach the leader.
	redialPause = 100 * time.Millisecond
	// relayBytes is how much may wait for one end of a relay before the other is no longer read.
	relayBytes = 256 << 10
)

// Relay is a follower's first frame. It names a client whose login the follower has proved.
type Relay struct {
	Port          machine.Port
	User, Address string
}

func (*Relay) Kind() wire.Kind { return KindRelay }

func (f *Relay) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Port)
	c.String(&f.User)
	c.String(&f.Address)
}

// Relayed is the leader's last frame.
type Relayed struct{}

func (*Relayed) Kind() wire.Kind { return KindRelayed }

func (*Relayed) Fields(*wire.Codec) {}

// leaderDial is one attempt to start a relay. It implements machine.Owner.
type leaderDial struct {
	client   *arrival
	conn     machine.ConnID
	term     uint64
	request  []byte
	splitter wire.Splitter
}

func (a *arrival) dialLeader() *leaderDial {
	d := a.door
	dial := &leaderDial{client: a, term: d.term, conn: a.env.DialPeer(d.leader, 0, false, d.terms.Lease)}
	dial.request = wire.Append(nil, &Relay{Port: a.port, User: a.login.User, Address: a.remote})
	a.env.SetOwner(dial.conn, dial)
	return dial
}

func (l *leaderDial) Handle(event machine.Event) {
	switch event.Kind {
	case machine.Connected:
		l.client.env.Emit(machine.Effect{Kind: machine.Wake, Conn: l.conn})
	case machine.Received:
		l.receive(event.Data)
	default:
		l.Close(nil)
	}
}

// receive skips any other frame. A member that will not serve says why, and hangs up.
func (l *leaderDial) receive(data []byte) {
	for {
		frame, ok, err := l.splitter.Next(&data, l.client.door.terms.FrameBytes())
		if err != nil {
			l.Close(err)
		}
		if !ok {
			return
		}
		if len(frame.Body) > 0 && wire.Kind(frame.Body[0]) == KindRelayed {
			l.startRelay(data)
			return
		}
	}
}

func (l *leaderDial) PollSend(out *machine.Outgoing) {
	out.Buffer, l.request = append(out.Buffer, l.request...), nil
}

func (l *leaderDial) Close(error) {
	a := l.client
	a.env.Emit(machine.Effect{Kind: machine.Close, Conn: l.conn})
	a.env.RemoveOwner(l.conn)
	a.dial, a.redialAt = nil, a.env.Now.Add(redialPause)
	a.env.WakeAt(a.redialAt)
}

// relay passes bytes both ways between a client and the leader.
type relay struct {
	door           *Door
	login          access.Login
	term           uint64
	client, leader relayEnd
}

// relayEnd is one of a relay's connections. It implements machine.Owner.
type relayEnd struct {
	relay *relay
	other *relayEnd
	conn  machine.ConnID
	// out is what waits to be written to this end.
	out           []byte
	awake, paused bool
}

func (l *leaderDial) startRelay(fromLeader []byte) {
	a := l.client
	d := a.door
	d.env.Cover("gateway.relayed")
	a.leave()
	r := &relay{door: d, login: a.login, term: l.term}
	r.client = relayEnd{relay: r, other: &r.leader, conn: a.conn, paused: a.paused}
	r.leader = relayEnd{relay: r, other: &r.client, conn: l.conn}
	d.env.SetOwner(a.conn, &r.client)
	d.env.SetOwner(l.conn, &r.leader)
	d.relays.Put(a.conn, r)
	r.leader.write(a.received)
	r.client.write(fromLeader)
}

func (e *relayEnd) write(data []byte) {
	e.out = append(e.out, data...)
	if !e.awake && len(e.out) > 0 {
		e.awake = true
		e.relay.door.env.Emit(machine.Effect{Kind: machine.Wake, Conn: e.conn})
	}
	e.pushBack()
}

func (e *relayEnd) pushBack() {
	env := e.relay.door.env
	if full := len(e.out) >= env.Limit(relayBytes); full != e.other.paused {
		e.other.paused = full
		setPaused(env, e.other.conn, full)
	}
}

func (e *relayEnd) Handle(event machine.Event) {
	if event.Kind == machine.Received {
		e.other.write(event.Data)
	} else {
		e.Close(errors.New(event.Cause))
	}
}

func (e *relayEnd) PollSend(out *machine.Outgoing) {
	e.awake = len(e.out) > 0
	out.Buffer, e.out = append(out.Buffer, e.out...), edge.Recycle(e.out)
	if !e.awake {
		e.out = nil
	}
	e.pushBack()
}

func (e *relayEnd) Close(cause error) { e.relay.close(cause) }

// close lets each end have what the other has sent.
func (r *relay) close(cause error) {
	env := r.door.env
	env.Log(link.Severity(cause), "relay closed", "cause", cause.Error())
	for _, e := range [...]*relayEnd{&r.client, &r.leader} {
		env.Emit(machine.Effect{Kind: machine.Close, Conn: e.conn, Data: e.out})
		env.RemoveOwner(e.conn)
	}
	r.door.relays.Delete(r.client.conn)
}
