// Package stomp is the gateway for STOMP 1.0 to 1.2. Like RabbitMQ's plugin, whose destinations,
// headers and error texts it has, it turns each connection into one channel of package rabbit.
//
//	SEND, ACK, NACK, COMMIT ─▶ client ─▶ rabbit.Channel ─▶ exchanges and queues
//	MESSAGE, RECEIPT, ERROR ◀─
//
// Start with client.go, which takes a connection's frames one at a time.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package stomp

import (
	"example.com/tandem/model/access"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/gateway/stomp/frame"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/status"
)

// Gateway is all the STOMP clients of a broker or a cluster. It has no records, since all that
// outlasts a connection is a queue or a binding.
type Gateway struct {
	broker *rabbit.Broker
	// clients includes those that have hung up, until their last frames have been carried out.
	clients ordered.Map[*client, struct{}]

	received, delivered, errors, abandonedBytes uint64

	// headers and properties are memory that each message uses in turn.
	headers    []frame.Header
	properties []byte
}

// New returns the gateway.
func New(_ *gateway.Host, broker *rabbit.Broker) *Gateway { return &Gateway{broker: broker} }

// FrameBytes returns the length of the first frame in what the gateway has written, or zero if that is incomplete.
func FrameBytes(written []byte) int { return frame.Size(written) }

// Accept implements gateway.Gateway.
func (g *Gateway) Accept(conn *gateway.Conn) gateway.Handler {
	c := newClient(g, conn)
	g.clients.Put(c, struct{}{})
	return c
}

// Section implements gateway.Gateway.
func (g *Gateway) Section(access.Grant, int) status.Section {
	subscriptions, transactions := 0, 0
	for c := range g.clients.All() {
		subscriptions, transactions = subscriptions+len(c.subscriptions), transactions+len(c.transactions)
	}
	return status.Section{Name: "stomp", Figures: []status.Figure{
		status.Gauge("connections", g.clients.Len(), "STOMP connections."),
		status.Gauge("subscriptions", subscriptions, "STOMP subscriptions, including temporary reply queues."),
		status.Gauge("transactions", transactions, "Open STOMP transactions."),
		status.Counter("received", g.received, "Messages that STOMP clients have sent."),
		status.Counter("delivered", g.delivered, "Messages delivered to STOMP clients."),
		status.Counter("errors", g.errors, "ERROR frames sent to STOMP clients."),
		status.Counter("abandoned_bytes", g.abandonedBytes, "Bytes that STOMP clients had sent, and that were not acted on before their connections ended."),
	}}
}

// Audit implements gateway.Gateway.
func (g *Gateway) Audit(a *machine.Audit) {
	for c := range g.clients.All() {
		a.Require(c.state != ended, "a STOMP client that has ended is forgotten")
		a.Require(!c.conn.Closed() || c.stalled(), "a STOMP client that has hung up is kept only while its frames wait")
		c.receipts.audit(a)
		size := 0
		for _, id := range ordered.SortedKeys(c.transactions) {
			size += c.transactions[id].size
		}
		a.Require(size == c.transactionBytes, "a STOMP client's count of bytes in transactions is right")
	}
}
