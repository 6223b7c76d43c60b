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
	return []status.Figure{
		status.Gauge("vhosts", b.vhosts.Len(), "Virtual hosts."),
		status.Gauge("exchanges", exchanges, "Exchanges, the built-in ones included."),
		status.Gauge("bindings", bindings, "Bindings of exchanges."),
		status.Gauge("consumers", consumers, "Consumers, over AMQP and STOMP."),
		status.Gauge("unacked", unacked, "Deliveries that those have yet to answer."),
		status.Gauge("dead_letters_waiting", b.deadLetters.backlog(), "Dead letters on their way to an exchange."),
		status.Counter("published", b.counts.published, "Messages published to exchanges, over AMQP and STOMP."),
		status.Counter("delivered", b.counts.delivered, "Messages delivered over AMQP and STOMP."),
		status.Counter("returned", b.counts.returned, "Mandatory messages that no queue took."),
		status.Counter("unroutable", b.counts.unroutable, "Other messages that no queue took, which were dropped."),
		status.Counter("refused", b.counts.refused, "Messages that a full queue, a full disk or a schema refused. Only a publisher with confirms is told."),
		status.Counter("dead_lettered", b.counts.deadLettered, "Dead letters that went through an exchange to a queue."),
		status.Counter("dead_letters_dropped", b.counts.deadLettersDropped, "Dead letters that no queue took, or that would have gone round for ever."),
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
