package amqp

import (
	"fmt"
	"slices"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/props/internal/amqp/reference"
	"example.com/tandem/props/suite"
)

// builder changes the topology during a storm. Whatever was answered must last, and
// the method that was not must have taken effect whole or not at all.
type builder struct {
	*peer
	sites []*site
	// working is the site whose method has not been answered, and next is the first that has not been begun.
	working *site
	next    int
}

// site is an exchange, a queue of the same name and a binding, of which one may then be removed.
type site struct {
	name     string
	methods  []codec.Method
	answered int
}

// standing is which of a site's parts exist.
type standing struct{ exchange, queue, binding bool }

func (s *storm) startBuilder() *builder {
	b := &builder{}
	b.peer = s.startClient("builder", b.begin, b.take)
	return b
}

func (b *builder) begin() { b.working = nil }

func (b *builder) idle() bool { return b.connected() && b.working == nil && b.next == len(b.sites) }

func (b *builder) build(ending uint) {
	name := fmt.Sprint("site", len(b.sites))
	b.sites = append(b.sites, &site{name: name, methods: append([]codec.Method{
		&codec.ExchangeDeclare{Exchange: name, Type: "fanout", Durable: true}, &codec.QueueDeclare{Queue: name, Durable: true}, &codec.QueueBind{Exchange: name, Queue: name},
	}, suite.At([][]codec.Method{
		nil, {&codec.QueueUnbind{Exchange: name, Queue: name}}, {&codec.QueueDelete{Queue: name}}, {&codec.ExchangeDelete{Exchange: name}},
	}, ending)...)})
	if b.connected() && b.working == nil {
		b.proceed()
	}
}

func (b *builder) take(e event) {
	if _, opened := e.Method.(*codec.ChannelOpenOk); opened && b.working != nil {
		return
	}
	if b.working != nil {
		b.working.answered++
	}
	b.proceed()
}

func (b *builder) proceed() {
	if b.working != nil && b.working.answered == len(b.working.methods) {
		b.working = nil
	}
	if b.working == nil && b.next < len(b.sites) {
		b.working = b.sites[b.next]
		b.next++
	}
	if b.working != nil {
		b.send(1, b.working.methods[b.working.answered])
	}
}

// after returns what stands once some of a site's methods have taken effect.
func (s *site) after(count int) standing {
	model := reference.New(reference.DefaultHost)
	ch := model.Connect(reference.DefaultHost).Open()
	for _, m := range s.methods[:min(count, len(s.methods))] {
		ch.Call(m)
	}
	return standing{
		slices.Contains(model.Exchanges(reference.DefaultHost), s.name), slices.Contains(model.Queues(reference.DefaultHost), s.name),
		len(model.Unbinds(reference.DefaultHost)) > 0,
	}
}

// judge makes both ends of each binding afresh if they are missing, which must not bring the binding back.
func (b *builder) judge() {
	if len(b.sites) == 0 {
		return
	}
	c := b.run.connect("surveyor", root)
	for _, s := range b.sites {
		var got standing
		got.exchange = c.succeeds(&codec.ExchangeDeclare{Exchange: s.name, Passive: true})
		got.queue = c.succeeds(&codec.QueueDeclare{Queue: s.name, Passive: true})
		c.do(s.methods[0], s.methods[1])
		c.post(reference.Message{Exchange: s.name})
		got.binding = c.count(s.name) > 0
		b.require(got == s.after(s.answered) || got == s.after(s.answered+1), Topology, "%d methods for %s were answered, and what stands is %+v", s.answered, s.name, got)
	}
}
