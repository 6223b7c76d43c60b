package definitions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/message"
)

// Call carries out a Request with the caller's rights, and calls answer once, with an Answer or an error.
func Call(broker *rabbit.Broker, caller edge.Peer, body []byte, answer func([]byte, error)) {
	var request Request
	if err := json.Unmarshal(body, &request); err != nil {
		answer(nil, fmt.Errorf("%w: the request is not the JSON of a call: %w", message.ErrInvalid, err))
		return
	}
	request.fillVirtualHosts()
	p := &plan{broker: broker, grant: caller.Grant, lenient: request.Operation == Import}
	var err error
	switch request.Operation {
	case List:
		p.Definitions, err = list(broker, caller.Grant, request.VirtualHosts)
	case ListVirtualHosts:
		p.VirtualHosts = virtualHosts(broker)
	case Create, Import:
		err = p.create(&request.Definitions)
	case Delete:
		p.delete(&request.Definitions)
	default:
		err = fmt.Errorf("%w: the operation %.40q is unknown", message.ErrInvalid, request.Operation)
	}
	finish := func(err error) {
		if err != nil {
			answer(nil, err)
		} else {
			answer(json.Marshal(p.Answer))
		}
	}
	if err != nil || request.DryRun {
		finish(err)
	} else {
		run(broker, caller, p.steps, finish)
	}
}

func (d *Definitions) fillVirtualHosts() {
	fill := func(name *string) { *name = cmp.Or(*name, DefaultVirtualHost) }
	for i := range d.Exchanges {
		fill(&d.Exchanges[i].VirtualHost)
	}
	for i := range d.Queues {
		fill(&d.Queues[i].VirtualHost)
	}
	for i := range d.Bindings {
		fill(&d.Bindings[i].VirtualHost)
	}
}

func virtualHosts(broker *rabbit.Broker) (hosts []VirtualHost) {
	for _, name := range broker.VirtualHosts() {
		hosts = append(hosts, VirtualHost{name})
	}
	return hosts
}

func list(broker *rabbit.Broker, grant access.Grant, hosts []VirtualHost) (found Definitions, err error) {
	all := virtualHosts(broker)
	if len(hosts) == 0 {
		hosts = all
	}
	for _, host := range hosts {
		if !slices.Contains(all, host) {
			return found, fmt.Errorf("virtual host %q: %w", host.Name, durable.ErrNotFound)
		}
	}
	for _, host := range all {
		if !slices.Contains(hosts, host) {
			continue
		}
		found.VirtualHosts = append(found.VirtualHosts, host)
		for _, e := range broker.Exchanges(grant, host.Name) {
			found.Exchanges = append(found.Exchanges, Exchange{host.Name, e.Name, e.Type, e.Durable, e.AutoDelete, e.Internal, Arguments(e.Arguments)})
		}
		for _, b := range broker.Bindings(grant, host.Name) {
			found.Bindings = append(found.Bindings, newBinding(host.Name, b))
		}
	}
	return found, nil
}

func newBinding(virtualHost string, b rabbit.Binding) Binding {
	binding := Binding{virtualHost, b.Source, b.Destination, KindQueue, b.Key, Arguments(b.Arguments)}
	if b.ToExchange {
		binding.DestinationType = KindExchange
	}
	return binding
}

func (b Binding) declaration() rabbit.Binding {
	return rabbit.Binding{
		Source: b.Source, Destination: b.Destination, ToExchange: b.DestinationType == KindExchange, Key: b.RoutingKey, Arguments: codec.Table(b.Arguments),
	}
}

func (e Exchange) declaration() rabbit.Exchange {
	return rabbit.Exchange{Name: e.Name, Type: e.Type, Durable: e.Durable, AutoDelete: e.AutoDelete, Internal: e.Internal, Arguments: codec.Table(e.Arguments)}
}

func (q Queue) declaration() rabbit.Queue {
	return rabbit.Queue{Name: q.Name, Durable: q.Durable, AutoDelete: q.AutoDelete, Arguments: codec.Table(q.Arguments)}
}

// refusal gives one of RabbitMQ's errors the kind that a native client knows it by.
func refusal(item Item, err error) error {
	kind, refused := message.ErrInvalid, rabbit.AsError(err)
	switch refused.Code {
	case codec.AccessRefused:
		kind = message.ErrDenied
	case codec.NotFound, codec.NotAllowed:
		kind = durable.ErrNotFound
	case codec.ResourceLocked:
		kind = durable.ErrInUse
	case codec.ResourceError:
		kind = message.ErrLimit
	case codec.ConnectionForced:
		kind = durable.ErrInDoubt
	}
	return fmt.Errorf("%v: %w: %s", item, kind, refused.Text)
}
