package amqp

import (
	"errors"
	"slices"
	"strings"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/definitions"
	"example.com/tandem/model/message"
	"example.com/tandem/props/internal/amqp/reference"
)

// managesDefinitions takes a virtual host through its life, as the command line does.
func managesDefinitions(s *scene) {
	native, host := s.run.startNative(s.named("native")), s.named("host")
	wanted := definitions.Definitions{
		VirtualHosts: []definitions.VirtualHost{{Name: host}},
		Exchanges: []definitions.Exchange{
			{VirtualHost: host, Name: "front", Type: "headers", Durable: true}, {VirtualHost: host, Name: "back", Type: "fanout", Durable: true},
		},
		Queues: []definitions.Queue{{VirtualHost: host, Name: "jobs", Durable: true, Arguments: definitions.Arguments(table("x-max-length", 5))}},
		Bindings: []definitions.Binding{
			{VirtualHost: host, Source: "front", Destination: "back", DestinationType: definitions.KindExchange,
				Arguments: definitions.Arguments(table("x-match", "any", "size", 3, "ratio", 0.5, "list", []any{"a", table("b", true)}))},
			{VirtualHost: host, Source: "back", Destination: "jobs", DestinationType: definitions.KindQueue, RoutingKey: "key"},
		},
	}
	const items = 6
	answer, err := s.run.define(native, definitions.Request{Operation: definitions.Create, DryRun: true, Definitions: wanted})
	hosts := s.run.mustDefine(native, definitions.ListVirtualHosts, definitions.Definitions{}).VirtualHosts
	s.require(err == nil && len(answer.Changes) == items && !slices.Contains(hosts, wanted.VirtualHosts[0]), Answers,
		"a dry run gives %v and %v, and leaves %v", answer.Changes, err, hosts)

	odd := wanted
	odd.Exchanges = append(slices.Clone(odd.Exchanges), definitions.Exchange{VirtualHost: host, Name: "later", Type: "x-unheard-of", Durable: true})
	_, err = s.run.define(native, definitions.Request{Operation: definitions.Create, Definitions: odd})
	s.require(err != nil && strings.Contains(err.Error(), "x-unheard-of"), Answers, "an unknown type of exchange gives the error %v", err)
	answer = s.run.mustDefine(native, definitions.Import, odd)
	s.require(len(answer.Changes) == items && len(answer.Omissions) == 1, Answers, "an import changes %v and omits %v", answer.Changes, answer.Omissions)
	answer = s.run.mustDefine(native, definitions.Create, wanted)
	s.require(len(answer.Changes) == 0, Answers, "the same definitions change %v", answer.Changes)
	answer = s.run.mustDefine(native, definitions.List, definitions.Definitions{VirtualHosts: wanted.VirtualHosts})
	s.require(len(answer.Bindings) == len(wanted.Bindings), Answers, "the bindings are listed as %v", answer.Bindings)

	tenant := s.run.newCaller("tenant", root, host).open()
	tenant.holds("jobs", Routes, tenant.post(reference.Message{Exchange: "front", Headers: table("size", int8(3))}))
	s.refused(&codec.QueueDeclare{Queue: "jobs", Passive: true}, codec.NotFound, "")
	// Its native name would be too long, were it not shortened.
	long := strings.Repeat("é", codec.MaxShortString/2)
	tenant.do(&codec.QueueDeclare{Queue: long})
	tenant.holds(long, Routes, tenant.postTo(long))
	if s.dice.OneIn(2) {
		wanted.VirtualHosts = nil
		s.run.mustDefine(native, definitions.Delete, wanted)
		tenant.refused(&codec.QueueDeclare{Queue: "jobs", Passive: true}, codec.NotFound, "")
		tenant.refused(&codec.ExchangeDeclare{Exchange: "front", Passive: true}, codec.NotFound, "")
		return
	}
	only := definitions.Definitions{VirtualHosts: wanted.VirtualHosts}
	s.run.mustDefine(native, definitions.Delete, only)
	closed, e := expect[*codec.ConnectionClose](tenant)
	s.require(closed.Code == codec.ConnectionForced, Answers, "when its virtual host is deleted it is sent %s", e)
	s.run.mustDefine(native, definitions.Create, only)
	tenant.open().refused(&codec.QueueDeclare{Queue: "jobs", Passive: true}, codec.NotFound, "")
}

// refusesBadDefinitions requires each mistake to have its kind of error, and to change nothing.
func refusesBadDefinitions(s *scene) {
	type some = definitions.Definitions
	native, queue, fresh := s.run.startNative(s.named("native")), s.queue("there"), s.named("fresh")
	s.do(&codec.QueueDeclare{Queue: s.named("mine"), Exclusive: true})
	queues := func(list ...definitions.Queue) some {
		return some{Queues: append([]definitions.Queue{{Name: fresh, Durable: true}}, list...)}
	}
	binding := func(source, kind, destination, key string) some {
		d := queues()
		d.Bindings = []definitions.Binding{{Source: source, DestinationType: kind, Destination: destination, RoutingKey: key}}
		return d
	}
	host := func(name string) some { return some{VirtualHosts: []definitions.VirtualHost{{Name: name}}} }
	long := strings.Repeat("x", codec.MaxShortString+1)
	for _, mistake := range []struct {
		operation definitions.Operation
		some
		kind error
	}{
		{"rename", some{}, message.ErrInvalid},
		{definitions.List, host("nowhere"), durable.ErrNotFound},
		{definitions.Delete, host("nowhere"), durable.ErrNotFound},
		{definitions.Delete, host(reference.DefaultHost), message.ErrDenied},
		{definitions.Delete, some{Queues: []definitions.Queue{{VirtualHost: "nowhere", Name: queue}}}, durable.ErrNotFound},
		{definitions.Delete, some{Queues: []definitions.Queue{{Name: fresh}, {Name: s.named("mine")}}}, durable.ErrInUse},
		{definitions.Create, host("two\nlines"), message.ErrInvalid},
		{definitions.Create, queues(definitions.Queue{VirtualHost: "nowhere", Name: queue}), durable.ErrNotFound},
		{definitions.Create, queues(definitions.Queue{Name: fresh}), message.ErrInvalid},
		{definitions.Create, queues(definitions.Queue{Name: "amq.mine"}), message.ErrInvalid},
		{definitions.Create, queues(definitions.Queue{Name: long}), message.ErrInvalid},
		{definitions.Create, queues(definitions.Queue{Name: queue}), durable.ErrExists},
		{definitions.Create, queues(definitions.Queue{Name: s.named("mine")}), durable.ErrInUse},
		{definitions.Create, binding("amq.direct", "stream", queue, ""), message.ErrInvalid},
		{definitions.Create, binding("amq.direct", definitions.KindQueue, queue, long), message.ErrInvalid},
		{definitions.Create, binding("", definitions.KindQueue, queue, "key"), message.ErrInvalid},
		{definitions.Create, binding("nowhere", definitions.KindQueue, queue, ""), durable.ErrNotFound},
		{definitions.Create, binding("amq.direct", definitions.KindExchange, "nowhere", ""), durable.ErrNotFound},
	} {
		_, err := s.run.define(native, definitions.Request{Operation: mistake.operation, Definitions: mistake.some})
		s.require(errors.Is(err, mistake.kind), Answers, "the call %s of %.300v gives the error %v", mistake.operation, mistake.some, err)
	}
	for _, arguments := range []string{`[1]`, `{"` + long + `": 1}`, strings.Repeat(`{"a":`, codec.MaxDepth+1) + "1" + strings.Repeat("}", codec.MaxDepth+1)} {
		body := []byte(`{"operation": "create", "queues": [{"name": "` + fresh + `", "arguments": ` + arguments + `}]}`)
		err := s.run.try(native, client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.CallGateway, Name: definitions.Gateway, Body: body}}).Err
		s.require(errors.Is(err, message.ErrInvalid), Answers, "the arguments %.40s give the error %v", arguments, err)
	}
	s.refused(&codec.QueueDeclare{Queue: fresh, Passive: true}, codec.NotFound, "")

	// An export may list what every broker has, and arguments that do nothing here.
	export := queues(definitions.Queue{Name: queue, Durable: true, Arguments: definitions.Arguments(table("x-unheard-of", 1))})
	export.Exchanges = []definitions.Exchange{{Name: "amq.direct", Type: "direct", Durable: true}}
	answer := s.run.mustDefine(native, definitions.Import, export)
	s.require(len(answer.Changes) == 1 && len(answer.Omissions) == 1, Answers, "an import changes %v and omits %v", answer.Changes, answer.Omissions)
	s.do(&codec.QueueBind{Queue: queue, Exchange: "amq.match", Arguments: everyType})
	listed := s.run.mustDefine(native, definitions.List, some{}).Bindings
	whole := func(b definitions.Binding) bool { return b.Destination == queue && len(b.Arguments) == len(everyType) }
	s.require(slices.ContainsFunc(listed, whole), Answers, "the bindings are listed as %v", listed)
	s.holds(queue, Routes, s.post(reference.Message{Exchange: "amq.match", Headers: everyType}))
}
