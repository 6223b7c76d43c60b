package gateway

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

const (
	// WriteBytes is the size at which a Fill should stop adding messages. Pass it through Env.Limit.
	WriteBytes = 256 << 10
	// pauseOutBytes is how much may wait in Out before the peer is no longer read. At maxOutBytes,
	// beyond the largest message, the peer loses its connection.
	pauseOutBytes = 1 << 20
	maxOutBytes   = 32 << 20
	// keptOutBytes is the most memory that an idle connection keeps for Out.
	keptOutBytes = 512
)

var errUnread = fmt.Errorf("%w: the client has left %d bytes of answers unread", message.ErrLimit, maxOutBytes)

// Handler is a gateway's end of a connection.
type Handler interface {
	// Receive takes the next bytes of the stream, cut anywhere, and keeps no reference to them.
	Receive(data []byte)
	// Fill adds messages to a write that begins with what was in Out. It is called after each Wake,
	// and then after each write, until a write has nothing in it.
	Fill(out *machine.Outgoing)
	// Tick says that the alarm of the connection's Env has gone off.
	Tick()
	// Regrant says that Peer.Grant has changed. Sessions that Conn.Open made have it already.
	Regrant()
	// Closed says that the connection is ending, whoever closed it. The handler closes its
	// sessions, and may still append last words to Out.
	Closed(cause error)
}

// Conn is one client's connection, on whichever member.
type Conn struct {
	// Env has the connection's alarm.
	Env *machine.Env
	// Peer is who the client is. Its ID is zero.
	Peer edge.Peer
	// Out is replies that wait for the next write. Whoever appends to it calls Wake.
	Out []byte

	host    *Host
	id      machine.ConnID
	handler Handler
	// login is nil if the member that relays the connection checks it.
	login    *access.Login
	sessions []*Session
	heard    machine.Time
	// held is the handler's wish not to be given more bytes, and paused is what the driver has been told.
	held, paused bool
	// awake says that the driver owes a PollSend.
	awake, closed bool
}

// accept gives a connection to its gateway, with the bytes that have come so far.
func (h *Host) accept(from *arrival) {
	c := &Conn{host: h, id: from.conn, heard: h.Env.Now, paused: from.paused}
	c.Peer = edge.Peer{Port: from.port, User: from.login.User, Address: from.remote, Grant: h.Policy().User(from.login.User)}
	if !from.relayed {
		c.login = new(from.login)
	}
	c.Env = h.Env.NewPart(c)
	c.Env.SetOwner(c.id, c)
	h.conns.Put(c.id, c)
	h.live.CountSocket(c.Peer.User, 1)
	c.Send(from.out)
	c.handler = h.gateways.Get(from.port).Accept(c)
	c.updatePause()
	if len(from.received) > 0 && !c.closed {
		c.handler.Receive(from.received)
	}
}

// Open starts a session for the client, which the status shows as a peer. It needs an outbox
// only if it subscribes. The session gets the client's new grant after each change to the rules.
func (c *Conn) Open(listener Listener, outbox *edge.Outbox) *Session {
	s := c.host.Open(c.Peer, listener, outbox)
	c.sessions = append(slices.DeleteFunc(c.sessions, (*Session).Closed), s)
	return s
}

// Send appends bytes to Out, and calls Wake.
func (c *Conn) Send(data []byte) {
	if len(data) > 0 {
		c.Out = append(c.Out, data...)
		c.Wake()
	}
}

// Wake asks for a write, and so for a call to Fill.
func (c *Conn) Wake() {
	if c.closed {
		return
	}
	if !c.awake {
		c.awake = true
		c.Env.Emit(machine.Effect{Kind: machine.Wake, Conn: c.id})
	}
	if len(c.Out) < pauseOutBytes {
		return
	}
	c.updatePause()
	if c.overflows() {
		c.Env.WakeAt(c.Env.Now)
	}
}

func (c *Conn) overflows() bool { return len(c.Out) > maxOutBytes+c.host.Terms.PayloadBytes }

// Hold stops reading from the client, or starts again. One more read may still come.
func (c *Conn) Hold(held bool) {
	c.held = held
	c.updatePause()
}

func (c *Conn) updatePause() {
	paused := c.held || len(c.Out) >= pauseOutBytes
	if paused == c.paused || c.closed {
		return
	}
	c.paused, c.heard = paused, c.Env.Now
	setPaused(c.Env, c.id, paused)
	if !paused {
		c.Env.WakeAt(c.Env.Now) // The handler's deadline for silence starts again.
	}
}

func setPaused(env *machine.Env, conn machine.ConnID, paused bool) {
	kind := machine.Resume
	if paused {
		kind = machine.Pause
	}
	env.Emit(machine.Effect{Kind: kind, Conn: conn})
}

// Silent reports whether the client has sent nothing for so long, and otherwise asks for a Tick
// when it might have. Time for which the handler holds the client does not count.
func (c *Conn) Silent(limit time.Duration) bool { return !c.held && c.Env.Due(c.heard.Add(limit)) }

// Closed reports whether Close has been called.
func (c *Conn) Closed() bool { return c.closed }

// Handle implements machine.Owner.
func (c *Conn) Handle(event machine.Event) {
	if event.Kind != machine.Received {
		c.Close(errors.New(event.Cause))
		return
	}
	c.heard = c.Env.Now
	c.handler.Receive(event.Data)
}

// PollSend implements machine.Owner.
func (c *Conn) PollSend(out *machine.Outgoing) {
	c.takeOut(out)
	c.handler.Fill(out)
	if !c.closed { // Otherwise Out has gone with the Close, which follows this write.
		c.takeOut(out)
	}
	c.awake = out.Len() > 0
	if !c.awake && cap(c.Out) > keptOutBytes {
		c.Out = nil
	}
	c.updatePause()
}

func (c *Conn) takeOut(out *machine.Outgoing) {
	out.Buffer, c.Out = append(out.Buffer, c.Out...), edge.Recycle(c.Out)
}

// Tick implements machine.Part.
func (c *Conn) Tick() {
	if c.overflows() {
		c.Close(errUnread)
	} else {
		c.handler.Tick()
	}
}

func (c *Conn) regrant() {
	policy := c.host.Policy()
	grant, withdrawn := policy.User(c.Peer.User), error(nil)
	if c.login != nil {
		withdrawn = policy.CheckLogin(*c.login)
	}
	if withdrawn != nil {
		grant = access.Grant{Holder: grant.Holder} // What the client has kept waiting is refused too.
	}
	same := grant.SameRights(c.Peer.Grant)
	c.Peer.Grant = grant
	for _, s := range c.sessions {
		s.Regrant(grant)
	}
	switch {
	case withdrawn != nil:
		c.Close(withdrawn)
	case !same:
		c.handler.Regrant()
	}
}

// Close implements machine.Owner. It tells the handler, and then closes the connection after what
// is in Out. The cause is logged, as a warning if it is a breach of a rule or a limit.
func (c *Conn) Close(cause error) {
	if c.closed {
		return
	}
	c.closed = true
	c.handler.Closed(cause)
	c.Env.Log(link.Severity(cause), "connection closed", "port", c.Peer.Port.String(), "remote", c.Peer.Address, "cause", cause.Error())
	c.Env.Emit(machine.Effect{Kind: machine.Close, Conn: c.id, Data: c.Out})
	c.Out, c.sessions = nil, nil
	c.Env.RemoveOwner(c.id)
	c.Env.Retire()
	c.host.conns.Delete(c.id)
	c.host.live.CountSocket(c.Peer.User, -1)
}
