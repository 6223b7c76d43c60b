package rabbit

import (
	"example.com/tandem/model/machine"
	"example.com/tandem/model/status"
)

// counts is what has happened to the messages of AMQP and STOMP since the broker began to serve.
type counts struct {
	published, delivered             uint64
	returned, unroutable, refused    uint64
	deadLettered, deadLettersDropped uint64
}

// Figures describes the virtual hosts, and the messages that have gone through them.
func (b *Broker) Figures() []status.Figure {
	var exchanges, bindings, consumers, unacked int
	for _, v := range b.vhosts.All() {
		exchanges, bindings = exchanges+v.exchanges.Len(), bindings+v.bindings.Len()
		for c := range v.connections.All() {
			for ch := range c.channels.All() {
				consumers, unacked = consumers+ch.consumers.Len(), unacked+ch.unacked.count
			}
		}
	}
	gauge := func(name, help string, value int) status.Figure {
		return status.Figure{Name: name, Help: help, Value: float64(value)}
	}
	counter := func(name, help string, value uint64) status.Figure {
		return status.Figure{Name: name, Help: help, Value: float64(value), Counter: true}
	}
	return []status.Figure{
		gauge("vhosts", "Virtual hosts.", b.vhosts.Len()),
		gauge("exchanges", "Exchanges, the built-in ones included.", exchanges),
		gauge("bindings", "Bindings of exchanges.", bindings),
		gauge("consumers", "Consumers, over AMQP and STOMP.", consumers),
		gauge("unacked", "Deliveries that those have yet to answer.", unacked),
		gauge("dead_letters_waiting", "Dead letters on their way to an exchange.", int(b.deadLetters.backlog())),
		counter("published", "Messages published to exchanges, over AMQP and STOMP.", b.counts.published),
		counter("delivered", "Messages delivered over AMQP and STOMP.", b.counts.delivered),
		counter("returned", "Mandatory messages that no queue took.", b.counts.returned),
		counter("unroutable", "Other messages that no queue took, which were dropped.", b.counts.unroutable),
		counter("refused", "Messages that a full queue, a full disk or a schema refused. Only a publisher with confirms is told.", b.counts.refused),
		counter("dead_lettered", "Dead letters that went through an exchange to a queue.", b.counts.deadLettered),
		counter("dead_letters_dropped", "Dead letters that no queue took, or that would have gone round for ever.", b.counts.deadLettersDropped),
	}
}

// Audit checks the broker's own state, for the simulator.
func (b *Broker) Audit(a *machine.Audit) {
	charged, attached := 0, map[*queue]int{}
	for _, v := range b.vhosts.All() {
		for _, x := range v.exchanges.All() {
			charged += x.charge.bytes
		}
		for _, k := range v.bindings.All() {
			charged += k.charge.bytes
			a.Require(v.exchanges.Get(k.Source) == k.source && (k.ToExchange && v.exchanges.Get(k.Destination) == k.exchange || !k.ToExchange && k.queue.state != gone),
				"a binding has its source and its destination")
		}
		for c := range v.connections.All() {
			c.audit(a, attached)
		}
	}
	for _, q := range b.queues.All() {
		charged += q.charge.bytes
		a.Require(q.attached == attached[q], "a queue counts the attachments that take its messages")
		a.Require(q.state != live || len(q.waiters) == 0, "nobody waits for a queue that is live")
		a.Require(len(q.consumers) == 0 || q.consumers[0].attachment != nil, "a queue that has consumers has an active one")
	}
	a.Require(charged == b.budget.total, "the budget is the sum of the definitions' charges")
}

func (c *Connection) audit(a *machine.Audit, attached map[*queue]int) {
	a.Require(len(c.unreported) == 0, "no answer waits beyond the end of an input")
	a.Require(c.outcomes.Len() == 0 || c.outcomes.At(0).parts > 0, "a publish that is complete has been reported")
	for ch := range c.channels.All() {
		for k := range ch.attachments.All() {
			a.Require(k.state == taking || k.held > 0, "an attachment that has stopped leaves once it holds nothing")
			if k.state == taking {
				attached[k.queue]++
			}
		}
	}
}
