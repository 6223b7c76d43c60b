package mqtt

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway/mqtt/packet"
)

// agreed is what a CONNECT settles for its connection.
type agreed struct {
	version packet.Version
	// silence is how long the client may send nothing, or zero for ever.
	silence time.Duration
	// window is how many messages of QoS 1 and 2 it may be sent and not have acknowledged.
	window int
	// maxPacketBytes and maxAliases are the client's limits.
	maxPacketBytes, maxAliases int
	wantsProblems              bool
}

// receiveConnect returns the size of the CONNECT, or zero unless the client may go on.
func (c *connection) receiveConnect(data []byte) int {
	size, err := readConnect(data, c.connect)
	if size > 0 && err == nil {
		// The packet has to outlast the read.
		_, _ = readConnect(slices.Clone(data[:size]), c.connect)
		err = c.checkConnect()
	} else {
		err = classify(err)
	}
	if err != nil {
		c.conn.Close(err)
	}
	if size == 0 || err != nil {
		return 0
	}
	c.agree()
	id := c.connect.ClientID
	if id == "" {
		id = fmt.Sprintf("tandem%016x", c.gateway.env.Random())
	}
	c.phase, c.conn.Peer.Name = joining, id
	c.session = c.gateway.sessionOf(client{c.conn.Peer.User, id})
	c.session.claim(c)
	return size
}

func (c *connection) checkConnect() error {
	switch p := c.connect; {
	case p.Properties.Has(packet.AuthenticationMethod):
		return packet.Errorf(packet.BadAuthentication, "enhanced authentication is not supported; give a token as the password")
	case p.ClientID == "" && !p.CleanStart && p.Version != packet.V5:
		return packet.Errorf(packet.BadClientID, "a session that outlasts its connection needs a client identifier")
	case p.Will == nil:
		return nil
	}
	will := c.gateway.newWill(c.connect.Will, 0)
	if err := c.gateway.checkMessage(c.connect.Will.Topic, &will.record); err != nil {
		return err
	}
	return c.conn.Peer.Grant.CheckPublish(will.topic)
}

func (c *connection) agree() {
	p := c.connect
	c.agreed = agreed{
		version: p.Version, silence: c.keepAlive() * 3 / 2,
		window:         min(int(p.Properties.Number(packet.ReceiveMaximum, maxWindow)), c.gateway.env.Limit(maxWindow)),
		maxPacketBytes: int(min(p.Properties.Number(packet.MaximumPacketSize, packet.MaxBytes), packet.MaxBytes)),
		maxAliases:     int(min(p.Properties.Number(packet.TopicAliasMaximum, 0), maxAliases)),
		wantsProblems:  p.Properties.Number(packet.RequestProblems, 1) == 1,
	}
	c.conn.Env.ClearAlarm()
	if c.silence > 0 {
		c.conn.Env.WakeAt(c.conn.Env.Now.Add(c.silence))
	}
}

// keepAlive is the client's own, unless that is too long and the client can be told so.
func (c *connection) keepAlive() time.Duration {
	asked := time.Duration(c.connect.KeepAlive) * time.Second
	if c.connect.Version == packet.V5 {
		return min(asked, c.gateway.config.MaxKeepAlive.Truncate(time.Second))
	}
	return asked
}

// sessionExpiry returns the interval that a CONNECT asks for, in seconds.
func sessionExpiry(p *packet.Connect) uint32 {
	if p.Version != packet.V5 && !p.CleanStart {
		return neverExpires
	}
	return p.Properties.Number(packet.SessionExpiry, 0)
}

// join follows the session's becoming free. It stores what the CONNECT changes, and then answers it.
func (c *connection) join() {
	g, s := c.gateway, c.session
	encoder := &g.oldEncoder
	if c.version == packet.V5 {
		encoder = &g.newEncoder
	}
	c.outbox = edge.NewOutbox(g.env, g.outbox, encoder)
	c.outbox.SetWriter(c)
	c.link = c.conn.Open(c, c.outbox)
	if c.conn.Closed() {
		c.stopReceiving()
	}

	state, present := s.sessionState, s.stored
	state.expiry, state.leftAt = sessionExpiry(c.connect), 0
	stores := present || state.expiry > 0
	var will *will
	var changes []durable.Change
	if c.connect.Will != nil {
		will = g.newWill(c.connect.Will, s.fingerprint)
	}
	if will != nil || s.will != nil {
		changes = append(changes, s.willChange(will))
	}
	c.call()
	joined := func(err error) {
		if err == nil {
			s.sessionState, s.stored, s.will = state, stores, will
			c.resume(present)
		} else {
			c.phase, c.deferred = leaving, nil
			c.conn.Close(err)
		}
		c.answered()
	}
	switch {
	case stores:
		request := s.declaration(s.subscriptions.queued(nil), true)
		request.Changes = append(changes, s.stateChange(state))
		c.link.Manage(request, func(_ *durable.Managed, err error) { joined(err) })
	case len(changes) > 0:
		c.link.Write(changes, joined)
	default:
		g.host.Later(func() { joined(nil) })
	}
}

// resume puts the session's subscriptions in effect, and then sends the CONNACK.
func (c *connection) resume(present bool) {
	c.phase, c.held = serving, c.link.Live.Held()
	r := c.begin()
	for _, sub := range c.session.subscriptions.all() {
		r.listen(sub)
	}
	r.then(func() {
		c.sendConnack(present)
		c.request, c.connect = nil, nil
		if c.session.stored && !c.conn.Closed() {
			c.resumeQueue()
		}
	})
}

func (c *connection) sendConnack(present bool) {
	properties := packet.Properties{}.
		AppendNumber(packet.ReceiveMaximum, receiveMaximum).
		AppendNumber(packet.TopicAliasMaximum, maxAliases).
		AppendNumber(packet.MaximumPacketSize, uint32(c.gateway.maxPacketBytes()))
	if seconds := uint32(c.keepAlive() / time.Second); seconds != uint32(c.connect.KeepAlive) {
		properties = properties.AppendNumber(packet.ServerKeepAlive, seconds)
	}
	if c.connect.ClientID == "" {
		properties = properties.AppendText(packet.AssignedClientID, c.session.id)
	}
	c.send((&packet.Connack{SessionPresent: present, Properties: properties}).Append(nil, c.version))
}

func (c *connection) send(data []byte) {
	if !c.conn.Closed() {
		c.conn.Send(data)
	}
}

func (c *connection) takeDisconnect(frame packet.Frame) error {
	s := c.session
	var p packet.Disconnect
	if err := p.Decode(frame, c.version); err != nil {
		return err
	}
	expiry := p.Properties.Number(packet.SessionExpiry, s.expiry)
	if s.expiry == 0 && expiry != 0 {
		return packet.Errorf(packet.ProtocolError, "DISCONNECT gives an expiry to a session that has none")
	}
	s.expiry = expiry
	if p.Reason == packet.Success && s.will != nil {
		s.will = nil
		c.pending.changes = append(c.pending.changes, s.willChange(nil))
	}
	c.stop(errDisconnected)
	return nil
}
