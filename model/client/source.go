package client

import (
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// source is the broker, or a publisher that some subscription follows. All the
// subscriptions share one connection to it. A publisher with no address is
// never dialled: its messages come through the broker.
type source struct {
	id      message.PeerID
	address string
	sender  string
	within  access.Bounds
	node    ring.ID

	attachments ordered.Map[CallID, *attachment]

	conn *conn
	// local and remote are the ends of the last connection that was made.
	local, remote string
	dialAt        machine.Time
	pause         time.Duration
	// cause is why the last connection or dial ended.
	cause string
}

func (s *source) down() bool { return s.conn == nil }

func (s *source) relayed() bool { return s.address == "" }

// firstPauseShare makes the first pause between dials a sixteenth of the longest.
const firstPauseShare = 16

// redial dials s if it is down and its pause is over.
func (c *Client) redial(s *source) {
	if !s.down() || s.relayed() || c.closing.stage >= leaving || c.awaitsRing(s) || !c.Due(s.dialAt) {
		return
	}
	if s == c.broker && s.cause != "" {
		s.address = c.nextAddress()
	}
	if s == c.broker {
		c.cluster.dialled = c.Now
	}
	c.attempts++
	s.conn = &conn{client: c, link: c.dial(s), source: s}
	c.conns.Put(s.conn.link.ID, s.conn)
	s.conn.link.Send(&wire.Hello{Version: wire.Version, From: c.id, To: s.id, Attempt: c.attempts, Name: c.config.Name})
	if s != c.broker {
		for _, a := range s.attachments.All() {
			c.attach(a)
		}
	}
}

func (k *conn) opened(event machine.Event) {
	if k.source == nil {
		return
	}
	k.link.Opened(event)
	k.source.local, k.source.remote = event.Local, event.Remote
	if k.source != k.client.broker {
		k.link.Greet()
	}
}

// sourceLost follows the end of a connection to s, or of a dial.
func (c *Client) sourceLost(s *source, cause error) {
	if cause == nil {
		cause = link.ErrLeft
	}
	s.conn, s.cause = nil, cause.Error()
	// Half of each pause is random, so that a broker's clients do not all
	// return in the same instant.
	s.pause = min(max(2*s.pause, c.config.Redial/firstPauseShare), c.config.Redial)
	s.dialAt = c.Now.Add(s.pause/2 + time.Duration(c.Random()%uint64(s.pause/2+1)))
	c.WakeAt(s.dialAt)
	if s == c.broker {
		c.brokerLost(cause)
	}
	for _, a := range s.attachments.All() {
		c.detached(a)
	}
}

// follow returns the source for an introduced publisher.
func (c *Client) follow(notice *wire.Introduce) *source {
	s := c.sources.Get(notice.Publisher)
	if s == nil {
		s = &source{id: notice.Publisher, sender: notice.Sender, address: dialable(notice.Address, c.broker.local, c.broker.remote)}
		c.sources.Put(s.id, s)
		c.report(message.Event{Kind: message.PeerJoined, Peer: s.id, Address: s.address})
	}
	s.node = ring.ID(notice.Node) & ring.MaxID
	c.bound(s, notice.Within)
	return s
}

// release lets go of a publisher that no subscription follows any longer. It
// is reported as having left if there is a cause to give.
func (c *Client) release(s *source, cause string) {
	if s == c.broker || s.attachments.Len() > 0 {
		return
	}
	c.sources.Delete(s.id)
	if !s.down() {
		c.disconnect(s.conn, nil)
	}
	if cause != "" {
		c.report(message.Event{Kind: message.PeerLeft, Peer: s.id, Address: s.address, Cause: cause})
	}
}

// dismissSources drops every publisher, for a broker that has another mode.
func (c *Client) dismissSources() {
	for _, s := range c.sources.All() {
		for _, a := range s.attachments.All() {
			c.giveUp(a, errModeChanged.Error())
		}
	}
}

func (k *conn) handleSource(kind wire.Kind, fields []byte) error {
	switch kind {
	case wire.KindBatch:
		return k.run(fields)
	case wire.KindSync:
		return wire.Handle(fields, k.sync)
	case wire.KindAttached:
		return wire.Handle(fields, k.attached)
	case wire.KindEnded:
		return wire.Handle(fields, k.ended)
	default:
		return nil
	}
}
