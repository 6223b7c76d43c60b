package rabbit

import (
	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/envelope"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// Handler is a protocol's end of a connection.
type Handler interface {
	// Wake says that Next has something, or that Held or Blocked may have changed.
	Wake()
	// Ended says that the broker has closed the connection.
	Ended(cause error)
}

// Connection is one client in one virtual host.
type Connection struct {
	broker  *Broker
	vhost   *virtualHost
	env     *machine.Env
	peer    edge.Peer
	handler Handler
	session *gateway.Session
	// login is the only user_id that its messages may have.
	login  string
	closed bool

	channels    ordered.Map[*Channel, *Channel]
	lastChannel uint64
	owned       ordered.Map[*queue, *queue]

	publisher
	deferral

	// attachments is by their numbers. unreported is those that have something to tell the queues.
	attachments map[uint64]*attachment
	unreported  []*attachment
	replies     replies
	reader      envelope.Reader
	delivery    Delivery
}

// Connect opens a connection for a peer that gave some name as its login.
func (b *Broker) Connect(peer edge.Peer, login, vhost string, handler Handler) (*Connection, error) {
	v := b.vhosts.Get(vhost)
	if v == nil || v.writing {
		return nil, unknownVirtualHost(codec.NotAllowed, vhost)
	}
	if peer.User != "" || b.host.Policy().HasRules() {
		login = peer.User
	}
	c := &Connection{broker: b, vhost: v, peer: peer, handler: handler, login: login, attachments: map[uint64]*attachment{}}
	c.env, c.confirmed = b.env.NewPart((*listener)(c)), c.takeConfirmation
	c.session = b.host.Open(peer, (*listener)(c), nil)
	v.connections.Put(c, c)
	return c, nil
}

// listener implements gateway.Listener and machine.Part.
type listener Connection

func (l *listener) Answer(frame wire.Frame) {
	c := (*Connection)(l)
	switch frame := frame.(type) {
	case *durable.Consuming:
		if a := c.attachments[frame.Consumer]; a != nil && a.state == taking {
			a.taker.started()
		}
	case *durable.Cancelled:
		if a := c.attachments[frame.Consumer]; a != nil {
			a.cancelled(durable.Err(frame.Reason))
		}
	case *edge.Ended:
		c.end(Errorf(codec.ConnectionForced, "%s", frame.Reason.Text))
	}
}

func (l *listener) Wake() { l.handler.Wake() }

func (l *listener) Tick() {
	(*Connection)(l).resend()
	l.handler.Wake()
}

func (c *Connection) wake() {
	if !c.closed {
		c.handler.Wake()
	}
}

func (c *Connection) end(cause error) {
	if !c.closed {
		c.Close()
		c.handler.Ended(cause)
	}
}

// MaxBodyBytes returns the size of the largest body that may be published.
func (c *Connection) MaxBodyBytes() int { return c.broker.host.Terms.PayloadBytes }

// Held reports whether the protocol should stop reading from its client until a Wake.
func (c *Connection) Held() bool {
	return c.session.Full() || c.outcomes.Len() >= maxOutcomes || c.copies >= maxCopies || c.bouncing >= maxBouncing
}

// Regrant changes what the connection may do. The queues end the consumers that have lost their right.
func (c *Connection) Regrant(grant access.Grant) {
	c.peer.Grant = grant
	c.broker.version++
	c.session.Regrant(grant)
}

// Close gives back the unacknowledged deliveries, and deletes the exclusive queues. What has been
// published and answered is still carried out.
func (c *Connection) Close() {
	if c.closed {
		return
	}
	c.closeChannels(false)
	c.closed = true
	c.giveUpDeferred()
	for q := range c.owned.All() {
		c.broker.discard(q)
	}
	c.vhost.connections.Delete(c)
	c.env.Retire()
	c.session.Close()
}

// Finish is the channels' Finish, for all of them. The connection has still to be closed.
func (c *Connection) Finish(done func()) {
	c.closeChannels(true)
	for q := range c.owned.All() {
		c.broker.discard(q)
	}
	c.Sync(done)
}

func (c *Connection) closeChannels(finishing bool) {
	c.broker.host.Catalog.Together(func() {
		for ch := range c.channels.All() {
			ch.finishing = finishing
			ch.Close()
		}
	})
}
