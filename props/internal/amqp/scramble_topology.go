package amqp

import (
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/definitions"
	"example.com/tandem/sim/deploy"
)

// tidyTime is long enough for every queue that expires to have done so, and for a broker to tidy up.
const tidyTime = 7 * time.Second

// survey is the topology that a broker shows.
type survey struct {
	definitions.Definitions
	queues []durable.QueueInfo
}

func (r *run) survey(native *deploy.Client) survey {
	return survey{
		r.mustDefine(native, definitions.List, definitions.Definitions{}).Definitions,
		r.manage(native, &durable.Manage{Operation: durable.ListQueues}).Managed.Queues,
	}
}

func (s survey) has(kind, name string) bool {
	if kind == definitions.KindQueue {
		return slices.ContainsFunc(s.queues, func(q durable.QueueInfo) bool { return q.Config.Name == name })
	}
	return slices.ContainsFunc(s.Exchanges, func(x definitions.Exchange) bool { return x.Name == name })
}

func (s survey) binds(b definitions.Binding) bool {
	return slices.ContainsFunc(s.Bindings, func(other definitions.Binding) bool { return other.Item() == b.Item() })
}

// judgeTopology follows the last client's leaving. It compares what the broker has in memory with
// what it finds on its disk, and then deletes all of it.
func (s *scramble) judgeTopology() {
	s.Run(calm)
	if slices.ContainsFunc(s.Queues, func(q queuePlan) bool { return q.Expires > 0 }) {
		s.Run(tidyTime)
	}
	before := s.survey(s.startNative("surveyor"))
	for _, q := range before.queues {
		s.require(!q.Config.Exclusive && q.Consumers+q.InFlight == 0, Topology, "", "with no client left, a queue is %+v", q)
	}
	s.Inject(deploy.Fault{Do: deploy.Crash, Node: &s.leader().Node}, calm)
	s.Run(2 * calm)
	janitor := s.connect("janitor", root)
	s.Run(calm)
	after := s.survey(s.startNative("successor"))
	s.compare(before, after)

	for _, q := range after.queues {
		janitor.do(&codec.QueueDelete{Queue: q.Config.Name})
	}
	for _, x := range after.Exchanges {
		janitor.succeeds(&codec.ExchangeDelete{Exchange: x.Name}) // The built-in ones are refused.
	}
	for _, b := range after.Bindings {
		if slices.Contains(builtIns, b.Source) && slices.Contains(builtIns, b.Destination) {
			janitor.do(&codec.ExchangeUnbind{Source: b.Source, Destination: b.Destination, RoutingKey: b.RoutingKey, Arguments: codec.Table(b.Arguments)})
		}
	}
	var left string
	s.RunUntil(tidyTime, func() bool {
		left = ""
		for key := range s.leader().Server.Queues().Catalog().Records("") {
			left = key
		}
		return left == ""
	})
	s.require(left == "", Topology, "", "when all has been deleted, the record %q is left", left)
}

func (s *scramble) compare(before, after survey) {
	for _, x := range before.Exchanges {
		kept := after.has(definitions.KindExchange, x.Name)
		s.require(kept == x.Durable || x.AutoDelete && !kept, Topology, "", "whether %+v outlasts a restart is %t", x, kept)
	}
	for _, x := range after.Exchanges {
		s.require(before.has(definitions.KindExchange, x.Name), Topology, "", "a restart brings back %+v", x)
	}
	for _, b := range before.Bindings {
		hasEnds := after.has(definitions.KindExchange, b.Source) && after.has(b.DestinationType, b.Destination)
		s.require(after.binds(b) == hasEnds, Topology, "", "whether the %s outlasts a restart is %t, and whether its ends do is %t", b.Item(), after.binds(b), hasEnds)
	}
	for _, b := range after.Bindings {
		s.require(before.binds(b), Topology, "", "a restart brings back the %s", b.Item())
	}
}
