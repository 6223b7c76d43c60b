package reference

import (
	"slices"

	"example.com/tandem/model/gateway/amqp/codec"
)

// publish is a message that has been routed.
type publish struct {
	Message
	mandatory bool
	exchange  *exchange
	queues    []*queue
	live      bool
}

// Publish takes a client's message, and adds its return and its confirm to Owed.
func (ch *Channel) Publish(m Message, mandatory bool) {
	p := publish{Message: m, mandatory: mandatory, exchange: ch.broker.exchange(name{ch.host, m.Exchange})}
	switch {
	case ch.Closed:
		return
	case p.exchange == nil:
		ch.fail(codec.NotFound, &codec.BasicPublish{})
		return
	case p.exchange.Internal:
		ch.fail(codec.AccessRefused, &codec.BasicPublish{})
		return
	}
	p.queues, p.live = ch.broker.route(p.exchange, &m)
	if ch.Transactional {
		ch.uncommitted = append(ch.uncommitted, p)
		return
	}
	taken := ch.send(p)
	if !ch.Confirming {
		return
	}
	ch.published++
	if taken {
		ch.owe(&codec.BasicAck{DeliveryTag: ch.published}, nil)
	} else {
		ch.owe(&codec.BasicNack{DeliveryTag: ch.published}, nil)
	}
}

// send reports whether every queue took the message.
func (ch *Channel) send(p publish) bool {
	if p.mandatory && len(p.queues) == 0 && !p.live {
		ch.owe(&codec.BasicReturn{Code: codec.NoRoute, Exchange: p.Exchange, RoutingKey: p.Key}, &p.Message)
	}
	ch.broker.tellNative(p.Message, p.live)
	return ch.broker.enqueueAll(p.queues, p.Message, ch)
}

func (ch *Channel) commit() {
	b := ch.broker
	for _, p := range ch.uncommitted {
		if now, _ := b.route(p.exchange, &p.Message); !slices.Equal(now, p.queues) || !slices.Contains(b.exchanges, p.exchange) {
			b.Undecided = "a message's route changes during its transaction"
		}
		if !ch.send(p) {
			b.Undecided = "a queue refuses a message of a transaction"
		}
	}
	ch.uncommitted = nil
	for _, d := range ch.unacked {
		if d.verdict != none {
			if d.queue.overflowedIn == b.round {
				b.Undecided = "a transaction both overflows a queue and makes room for its consumer"
			}
			ch.settle([]*delivery{d}, d.verdict)
		}
	}
}

func (ch *Channel) rollBack() {
	ch.uncommitted = nil
	for _, d := range ch.unacked {
		d.verdict = none
	}
}
