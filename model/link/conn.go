package link

import (
	"errors"

	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Handler is what a Conn is used for: a client's session, a link between
// members, a backup and so on.
type Handler interface {
	// Frame takes a frame, whose fields are valid only during the call. An error
	// closes the connection.
	Frame(kind wire.Kind, fields []byte) error
	// Disconnected says that the connection has been closed, by either end.
	Disconnected(cause error)
}

// Conn is a link inside a broker. It is the machine.Owner of its connection and has its
// own alarm, so its handler sees only frames.
type Conn struct {
	*Link
	// Handler may be replaced, once a first frame has shown what the peer wants.
	Handler Handler
	// Login is how an accepted peer proved who it is. Administers says that it was let in
	// for work that takes the right to administer every topic.
	Login       access.Login
	Administers bool
	// Name is a client's own label, for the log.
	Name string

	accepted bool
}

// AcceptConn returns the Conn for an Accepted event.
func AcceptConn(env *machine.Env, terms *wire.Terms, event machine.Event, handler Handler) *Conn {
	c := &Conn{Handler: handler, Login: access.Login{User: event.Identity, Credential: event.Credential}, accepted: true}
	c.Link = Accept(env.NewPart(c), terms, event)
	env.SetOwner(c.ID, c)
	return c
}

// DialConn starts a connection to another broker.
func DialConn(env *machine.Env, terms *wire.Terms, address string, handler Handler) *Conn {
	c := &Conn{Handler: handler}
	c.Link = Dial(env.NewPart(c), terms, address, 0)
	env.SetOwner(c.ID, c)
	return c
}

// Accepted reports whether the peer dialled.
func (c *Conn) Accepted() bool { return c.accepted }

// Handle implements machine.Owner.
func (c *Conn) Handle(event machine.Event) {
	switch event.Kind {
	case machine.Connected:
		c.Opened(event)
	case machine.Received:
		if err := c.Receive(event.Data, c.frame); err != nil {
			c.Close(err)
		}
	default:
		c.Close(Failure(event))
	}
}

// frame looks the handler up for each frame, since the previous frame may have replaced it.
func (c *Conn) frame(kind wire.Kind, fields []byte) error { return c.Handler.Frame(kind, fields) }

// PollSend implements machine.Owner.
func (c *Conn) PollSend(out *machine.Outgoing) { c.Poll(out) }

// Tick implements machine.Part.
func (c *Conn) Tick() {
	if err := c.Link.Tick(); err != nil {
		c.Close(err)
	}
}

// Close implements machine.Owner. It tells the peer and the handler why.
func (c *Conn) Close(cause error) {
	if c.closed {
		return
	}
	if c.accepted {
		attrs := []string{"remote", c.Remote, "cause", cause.Error()}
		if c.Name != "" {
			attrs = append(attrs, "name", c.Name)
		}
		c.env.Log(Severity(cause), "connection closed", attrs...)
	}
	c.Link.Close(cause)
	c.env.RemoveOwner(c.ID)
	c.env.Retire()
	c.Handler.Disconnected(cause)
}

// Release gives up the connection without closing it, so that another owner can take it over.
// Frames that have not been written are dropped, and the handler is told nothing.
func (c *Conn) Release() {
	c.closed = true
	c.env.RemoveOwner(c.ID)
	c.env.Retire()
}

// Severity returns the level at which to log the end of a connection. Operators
// need to hear only of a peer that broke a rule.
func Severity(cause error) machine.Level {
	for _, kind := range []error{wire.ErrMalformed, message.ErrVersion, message.ErrLimit, message.ErrDenied} {
		if errors.Is(cause, kind) {
			return machine.Warn
		}
	}
	return machine.Debug
}
