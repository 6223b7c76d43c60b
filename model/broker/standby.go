package broker

import (
	"errors"
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring/registry"
	"example.com/tandem/model/wire"
)

// Receiver is a Service that takes native connections from peers other than
// clients.
type Receiver interface {
	// Receive is offered each connection's first frame. It returns a visitor to
	// take the rest, an error to close the connection, or neither to pass.
	Receive(l *link.Link, grant access.Grant, kind wire.Kind, fields []byte) (Visitor, error)
}

// Visitor is a connection that a Receiver has taken.
type Visitor interface {
	// Frame takes a frame. An error closes the connection.
	Frame(kind wire.Kind, fields []byte) error
	// Left says that the connection has ended.
	Left(cause error)
}

// Elector decides when a broker serves, by calling Lead and StandBy.
type Elector interface {
	Receiver
	// Before and After surround every event.
	Before()
	After()
	// Resign is asked, at the end of a shutdown, until it says that the broker
	// may stop.
	Resign() bool
}

// SetElector puts the broker on standby, before the first input.
func (b *Broker) SetElector(elector Elector) { b.elector, b.standby = elector, true }

// OnStandby reports whether the broker leaves clients to another.
func (b *Broker) OnStandby() bool { return b.standby }

// Shut reports whether gateways must turn their peers away.
func (b *Broker) Shut() bool { return b.standby || b.phase == stopped }

// Lead ends a standby. To clients this is a new broker, with its own grace.
func (b *Broker) Lead() {
	if b.standby && b.phase < draining {
		b.standby, b.phase, b.phaseEnds = false, inGrace, b.Now.Add(b.config.Grace)
		b.WakeAt(b.Now)
	}
}

// ErrStandby closes the connection of a client that should go to the leader.
var ErrStandby = errors.New("this member of the cluster is not its leader")

// StandBy forgets every client, as a restart would. All connections close
// before any session ends, so that nobody is told that a peer has left.
func (b *Broker) StandBy() {
	if b.standby {
		return
	}
	b.standby = true
	var connected []*Session
	for _, s := range b.sessions.All() {
		if c := s.conn; c != nil {
			c.link.Close(ErrStandby)
			c.outlet.Disconnect()
			b.conns.Delete(c.link.ID)
			s.conn, connected = nil, append(connected, s)
		}
	}
	for _, s := range connected {
		for _, service := range b.services {
			service.Disconnected(s)
		}
	}
	for _, s := range b.sessions.All() {
		b.endSession(s)
	}
	for _, gateway := range b.gateways {
		gateway.Stop()
	}
	b.renew()
}

// renew starts an epoch that has nothing of the last.
func (b *Broker) renew() {
	b.epoch, b.held = b.Random(), ordered.Map[flow.StreamKey, *registration]{}
	b.hub = flow.NewHub(b.Env, &b.config.Terms, flow.Limits{MembersPerFilter: b.config.MembersPerFilter, Marks: b.config.Marks})
	b.ring = registry.New(b.Env, &b.config.Terms, b.epoch, b.config.Terms.Secured)
	for _, service := range b.services {
		if o, ok := service.(*overlay); ok {
			*o = overlay{broker: b, registry: b.ring}
		}
	}
}

// Dismiss closes a visitor's connection.
func (b *Broker) Dismiss(l *link.Link, cause error) {
	if c := b.conns.Get(l.ID); c != nil {
		b.disconnect(c, cause)
	}
}

// first takes a connection's first frame.
func (c *conn) first(kind wire.Kind, fields []byte) (err error) {
	b := c.broker
	for _, service := range b.services {
		if receiver, ok := service.(Receiver); ok {
			c.visitor, err = receiver.Receive(c.link, b.config.Access.User(c.link.Identity), kind, fields)
			if c.visitor != nil || err != nil {
				return err
			}
		}
	}
	switch kind {
	case wire.KindWatch, wire.KindOperate:
		return fmt.Errorf("%w request: this broker is not a member of a cluster", message.ErrInvalid)
	case wire.KindFetch:
		return fmt.Errorf("%w request: this broker has no data directory", message.ErrInvalid)
	default:
		return c.hello(kind, fields)
	}
}
