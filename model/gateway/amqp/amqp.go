// Package amqp is the gateway for AMQP 0-9-1, as RabbitMQ speaks it. It has the connections, the
// channels and the frames, and leaves their meaning to package rabbit.
//
// A connection's methods are carried out one at a time, whatever their channels. While one waits
// for the disk, the bytes behind it wait too, so nothing overtakes a declaration. Publishes and
// acks wait for nothing, and their confirms are gathered until the socket can take them.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package amqp

import (
	"cmp"
	"slices"
	"strconv"

	"example.com/tandem/model/access"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/gateway/rabbit/definitions"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/status"
)

// Gateway implements gateway.Gateway.
type Gateway struct {
	host        *gateway.Host
	broker      *rabbit.Broker
	connections ordered.Map[*connection, *connection]
	// channelErrors and connectionErrors count those that the broker has closed for a client's fault.
	channelErrors, connectionErrors uint64
}

// New returns the gateway of one stretch of serving.
func New(host *gateway.Host, broker *rabbit.Broker) *Gateway {
	host.Serve(definitions.Gateway, func(caller edge.Peer, request []byte, answer func([]byte, error)) {
		definitions.Call(broker, caller, request, answer)
	})
	return &Gateway{host: host, broker: broker}
}

// Accept implements gateway.Gateway.
func (g *Gateway) Accept(conn *gateway.Conn) gateway.Handler {
	c := &connection{gateway: g, conn: conn, frameBytes: maxFrameBytes, deadline: conn.Env.Now.Add(handshakeTime)}
	conn.Env.WakeAt(c.deadline)
	g.connections.Put(c, c)
	return c
}

// Section implements gateway.Gateway. Only an admin of everything sees the connections.
func (g *Gateway) Section(grant access.Grant, limit int) status.Section {
	section := status.Section{Name: "amqp"}
	var listed []*connection
	channels, blocked := 0, 0
	for c := range g.connections.All() {
		channels += c.channels.Len()
		if c.blocked {
			blocked++
		}
		if grant.Admin.IsAll() && c.state == open {
			listed = append(listed, c)
		}
	}
	section.Figures = append([]status.Figure{
		status.Gauge("connections", g.connections.Len(), "AMQP connections."),
		status.Gauge("channels", channels, "Their channels."),
		status.Gauge("blocked", blocked, "Connections that may not publish, because the disk is full."),
		status.Counter("channel_errors", g.channelErrors, "Channels that the broker closed with an error."),
		status.Counter("connection_errors", g.connectionErrors, "Connections that the broker closed with an error."),
	}, g.broker.Figures()...)
	slices.SortStableFunc(listed, func(a, b *connection) int { // "blocked" comes first.
		return cmp.Or(cmp.Compare(a.condition(), b.condition()), cmp.Compare(a.conn.Peer.Address, b.conn.Peer.Address))
	})
	for _, c := range listed[:max(0, min(limit, len(listed)))] {
		section.Columns = []string{"address", "name", "user", "vhost", "channels", "state"}
		section.Rows = append(section.Rows, []status.Text{
			status.Text(c.conn.Peer.Address), status.Text(c.client.name), status.Text(c.conn.Peer.User), status.Text(c.vhost),
			status.Text(strconv.Itoa(c.channels.Len())), status.Text(c.condition()),
		})
	}
	return section
}

func (c *connection) condition() string {
	switch {
	case c.blocked:
		return "blocked"
	case c.session.Held():
		return status.Held
	}
	return status.OK
}

// Audit implements gateway.Gateway.
func (g *Gateway) Audit(a *machine.Audit) {
	for c := range g.connections.All() {
		assembling := 0
		for _, ch := range c.channels.All() {
			assembling += len(ch.content.body) + len(ch.content.properties)
		}
		a.Require(assembling == c.assembling, "an AMQP connection counts the bytes of its unfinished messages")
		a.Require(c.state == open || c.state == finishing || c.conn.Env.Armed(c.deadline), "an AMQP handshake or close has a time limit")
	}
	g.broker.Audit(a)
}
