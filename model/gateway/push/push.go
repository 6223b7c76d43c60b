// Package push posts the messages of queues that have an HTTP endpoint. It is a
// consumer like any other, on a session of the edge: a delivery becomes a Post
// effect, and the post's result becomes an ack or a nack. While an endpoint fails,
// the nacks wait, which slows its queue's posts down.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package push

import (
	"encoding/json"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Gateway implements edge.Handler.
type Gateway struct {
	env     *machine.Env
	session edge.Session
	// targets is by consumer. It is nil while the queues are not open.
	targets map[uint64]*target
}

// New returns a gateway that lasts as long as e.
func New(env *machine.Env, e edge.Edge) *Gateway {
	g := &Gateway{env: env}
	g.session = e.Open(edge.Peer{Grant: access.Unrestricted(), Pusher: true}, g, nil)
	return g
}

// Resume opens the queues, unless they are open. It is called while they serve.
func (g *Gateway) Resume() {
	if g.targets == nil {
		g.targets = map[uint64]*target{}
		g.session.OpenQueues()
	}
}

// Answer implements edge.Handler.
func (g *Gateway) Answer(frame wire.Frame) {
	switch frame := frame.(type) {
	case *durable.Pushing:
		g.setTarget(frame)
	case *durable.Cancelled:
		delete(g.targets, frame.Consumer)
	case *durable.Suspended, *edge.Ended:
		g.targets = nil
	}
}

// Wake implements edge.Handler.
func (g *Gateway) Wake() {
	for delivery := g.session.NextDelivery(); delivery != nil; delivery = g.session.NextDelivery() {
		if to := g.targets[delivery.Consumer]; to != nil {
			effect := machine.Effect{Kind: machine.Post, Address: to.Endpoint, Data: encode(to.Queue, delivery), Timeout: to.Timeout}
			g.env.Request(effect, &post{to: to, tag: delivery.Tag, attempt: delivery.Attempt})
		}
	}
}

// body is Google Pub/Sub's push format, which spells two fields both ways.
// Topic is an addition, since a queue here can have many.
type body struct {
	Message struct {
		Data             []byte            `json:"data"`
		Attributes       map[string]string `json:"attributes"`
		MessageID        string            `json:"messageId"`
		MessageIDAgain   string            `json:"message_id"`
		PublishTime      string            `json:"publishTime"`
		PublishTimeAgain string            `json:"publish_time"`
		OrderingKey      string            `json:"orderingKey,omitempty"`
	} `json:"message"`
	Subscription    string `json:"subscription"`
	DeliveryAttempt int    `json:"deliveryAttempt"`
	Topic           string `json:"topic"`
}

func encode(queue string, delivery *durable.Deliver) []byte {
	m := message.Message{Attributes: map[string]string{}}
	delivery.Record.Fill(&m)
	outer := body{Subscription: queue, DeliveryAttempt: delivery.Attempt, Topic: delivery.Topic}
	inner := &outer.Message
	inner.Data, inner.Attributes, inner.OrderingKey = append([]byte{}, m.Payload...), m.Attributes, m.OrderingKey
	inner.MessageID, inner.PublishTime = message.ID{Sequence: delivery.ID}.String(), m.Time.UTC().Format(time.RFC3339Nano)
	inner.MessageIDAgain, inner.PublishTimeAgain = inner.MessageID, inner.PublishTime
	data, _ := json.Marshal(&outer) // Strings, bytes and numbers cannot fail.
	return data
}
