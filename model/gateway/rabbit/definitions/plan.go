package definitions

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/message"
)

// reservedPrefix begins the names that only a broker may give.
const reservedPrefix = "amq."

// plan works out a call's changes and its answer, and changes nothing.
type plan struct {
	Answer
	steps []step

	broker *rabbit.Broker
	grant  access.Grant
	// lenient makes an omission of what cannot be done.
	lenient bool
	// impliesHosts makes whichever virtual hosts the items are in, because the export of a single
	// host lists none. Where there is a list, a host that it lacks is more likely a misspelling.
	impliesHosts bool
	hosts        map[string]*plannedHost
}

// plannedHost is what a virtual host will have once the steps so far have been taken.
type plannedHost struct {
	exchangeTypes map[string]string
	bindings      map[bindingKey]bool
	// declared has the settings of each exchange and queue that the request has named.
	declared map[Item]string
	// queues has only those that the steps make.
	queues map[string]bool
}

type bindingKey struct{ source, kind, destination, key, arguments string }

func (b Binding) key() bindingKey {
	return bindingKey{b.Source, b.DestinationType, b.Destination, b.RoutingKey, b.Arguments.String()}
}

func (p *plan) add(item Item, do func(*rabbit.Channel, func(error))) {
	p.Changes, p.steps = append(p.Changes, item), append(p.steps, step{item, do})
}

// unsupported returns the error for a definition that cannot be made, or else notes its omission.
func (p *plan) unsupported(item Item, err error) error {
	if !p.lenient || rabbit.AsError(err).Code == codec.AccessRefused {
		return refusal(item, err)
	}
	p.Omissions = append(p.Omissions, Omission{item, rabbit.AsError(err).Text})
	return nil
}

func (p *plan) create(d *Definitions) error {
	p.hosts, p.impliesHosts = map[string]*plannedHost{}, p.lenient && len(d.VirtualHosts) == 0
	for _, host := range d.VirtualHosts {
		if err := p.createVirtualHost(host); err != nil {
			return err
		}
	}
	for _, exchange := range d.Exchanges {
		if err := p.inHost(exchange.Item(), func(h *plannedHost) error { return p.createExchange(h, exchange) }); err != nil {
			return err
		}
	}
	for _, queue := range d.Queues {
		if err := p.inHost(queue.Item(), func(h *plannedHost) error { return p.createQueue(h, queue) }); err != nil {
			return err
		}
	}
	for _, binding := range d.Bindings {
		if err := p.inHost(binding.Item(), func(h *plannedHost) error { return p.createBinding(h, binding) }); err != nil {
			return err
		}
	}
	// Each virtual host then needs one connection. The steps that make the hosts come first, since they are in none.
	slices.SortStableFunc(p.steps, func(a, b step) int { return strings.Compare(a.item.VirtualHost, b.item.VirtualHost) })
	return nil
}

// inHost plans an item, after its virtual host.
func (p *plan) inHost(item Item, create func(*plannedHost) error) error {
	if p.hosts[item.VirtualHost] == nil {
		if !p.impliesHosts && !slices.Contains(p.broker.VirtualHosts(), item.VirtualHost) {
			return fmt.Errorf("virtual host %q: %w", item.VirtualHost, durable.ErrNotFound)
		}
		if err := p.createVirtualHost(VirtualHost{item.VirtualHost}); err != nil {
			return err
		}
	}
	return create(p.hosts[item.VirtualHost])
}

func (p *plan) createVirtualHost(host VirtualHost) error {
	if p.hosts[host.Name] != nil {
		return nil
	}
	exists, err := p.broker.CheckVirtualHost(p.grant, host.Name)
	if err != nil {
		return refusal(host.Item(), err)
	}
	h := &plannedHost{exchangeTypes: map[string]string{}, bindings: map[bindingKey]bool{}, declared: map[Item]string{}, queues: map[string]bool{}}
	p.hosts[host.Name] = h
	if !exists {
		p.add(host.Item(), func(_ *rabbit.Channel, done func(error)) { p.broker.CreateVirtualHost(p.grant, host.Name, done) })
	}
	// A host that has yet to be made shows the exchanges that it will begin with.
	for _, exchange := range p.broker.Exchanges(p.grant, host.Name) {
		h.exchangeTypes[exchange.Name] = exchange.Type
	}
	for _, binding := range p.broker.Bindings(p.grant, host.Name) {
		h.bindings[newBinding(host.Name, binding).key()] = true
	}
	return nil
}

// judge reports whether an exchange or a queue is to be made, given the broker's check of it.
func (p *plan) judge(h *plannedHost, item Item, settings any, exists bool, err error) (bool, error) {
	text := fmt.Sprint(settings)
	earlier, repeated := h.declared[item]
	h.declared[item] = text
	switch {
	case repeated && earlier != text:
		return false, fmt.Errorf("%v: %w: it is declared twice, with different settings", item, message.ErrInvalid)
	case repeated || exists && err == nil:
		return false, nil
	case item.Name == "" || strings.HasPrefix(item.Name, reservedPrefix):
		return false, p.unsupported(item, rabbit.Errorf(codec.PreconditionFailed, "a name that is empty or begins with %s is the broker's to give", reservedPrefix))
	case len(item.Name) > codec.MaxShortString:
		return false, p.unsupported(item, rabbit.Errorf(codec.PreconditionFailed, "a name may have at most %d bytes", codec.MaxShortString))
	case exists && rabbit.AsError(err).Code == codec.PreconditionFailed:
		return false, fmt.Errorf("%v: %w with other settings: %s", item, durable.ErrExists, rabbit.AsError(err).Text)
	case exists:
		return false, refusal(item, err)
	case err != nil:
		return false, p.unsupported(item, err)
	}
	return true, nil
}

func (p *plan) createExchange(h *plannedHost, exchange Exchange) error {
	exists, err := p.broker.CheckExchange(p.grant, exchange.VirtualHost, exchange.declaration())
	if exchange.Name == "" || strings.HasPrefix(exchange.Name, reservedPrefix) && h.exchangeTypes[exchange.Name] == exchange.Type {
		exists, err = p.lenient, nil // Some exports list the exchanges that every virtual host has.
	}
	missing, err := p.judge(h, exchange.Item(), exchange, exists, err)
	if missing {
		h.exchangeTypes[exchange.Name] = exchange.Type
		p.add(exchange.Item(), func(ch *rabbit.Channel, done func(error)) { ch.DeclareExchange(exchange.declaration(), done) })
	}
	return err
}

func (p *plan) createQueue(h *plannedHost, queue Queue) error {
	item := queue.Item()
	exists, err := p.broker.CheckQueue(p.grant, queue.VirtualHost, queue.declaration())
	missing, err := p.judge(h, item, queue, exists, err)
	if missing {
		h.queues[queue.Name] = true
		p.add(item, func(ch *rabbit.Channel, done func(error)) {
			ch.DeclareQueue(queue.declaration(), func(_ rabbit.QueueState, err error) { done(err) })
		})
	}
	if missing || exists {
		for _, name := range rabbit.IgnoredArguments(queue.declaration()) {
			p.Omissions = append(p.Omissions, Omission{Item{"argument " + name + " of queue", item.VirtualHost, item.Name}, "it is accepted, and has no effect"})
		}
	}
	return err
}

func (p *plan) createBinding(h *plannedHost, binding Binding) error {
	if h.bindings[binding.key()] || binding.Source == "" && binding.RoutingKey == binding.Destination {
		return nil
	}
	if err := p.checkBinding(h, binding); err != nil {
		return p.unsupported(binding.Item(), err)
	}
	h.bindings[binding.key()] = true
	p.add(binding.Item(), func(ch *rabbit.Channel, done func(error)) { ch.Bind(binding.declaration(), done) })
	return nil
}

func (p *plan) checkBinding(h *plannedHost, binding Binding) error {
	_, queueExists := p.broker.Queue(binding.VirtualHost, binding.Destination)
	switch kind := binding.DestinationType; {
	case kind != KindQueue && kind != KindExchange:
		return rabbit.Errorf(codec.PreconditionFailed, "the destination_type must be %s or %s", KindQueue, KindExchange)
	case len(binding.RoutingKey) > codec.MaxShortString:
		return rabbit.Errorf(codec.PreconditionFailed, "a key may have at most %d bytes", codec.MaxShortString)
	case binding.Source == "":
		return rabbit.Errorf(codec.PreconditionFailed, "the default exchange takes no bindings")
	case h.exchangeTypes[binding.Source] == "":
		return rabbit.Errorf(codec.NotFound, "there is no exchange '%s'", binding.Source)
	case kind == KindQueue && !queueExists && !h.queues[binding.Destination], kind == KindExchange && h.exchangeTypes[binding.Destination] == "":
		return rabbit.Errorf(codec.NotFound, "there is no %s '%s'", kind, binding.Destination)
	}
	return rabbit.CheckBinding(h.exchangeTypes[binding.Source], binding.declaration())
}

func (p *plan) delete(d *Definitions) {
	for _, binding := range d.Bindings {
		p.add(binding.Item(), func(ch *rabbit.Channel, done func(error)) { ch.Unbind(binding.declaration(), done) })
	}
	for _, queue := range d.Queues {
		p.add(queue.Item(), func(ch *rabbit.Channel, done func(error)) {
			ch.DeleteQueue(queue.Name, false, false, func(_ int, err error) { done(err) })
		})
	}
	for _, exchange := range d.Exchanges {
		p.add(exchange.Item(), func(ch *rabbit.Channel, done func(error)) { ch.DeleteExchange(exchange.Name, false, done) })
	}
	for _, host := range d.VirtualHosts {
		p.add(host.Item(), func(_ *rabbit.Channel, done func(error)) { p.broker.DeleteVirtualHost(p.grant, host.Name, done) })
	}
}
