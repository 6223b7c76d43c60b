package server

import (
	"example.com/tandem/model/access"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/amqp"
	"example.com/tandem/model/gateway/mqtt"
	"example.com/tandem/model/gateway/pubsub"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/gateway/stomp"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue"
	"example.com/tandem/model/status"
)

// Openers implements gateway.Openers.
type Openers struct{}

// Of returns the function that reads the login on one of the gateways' ports.
func (Openers) Of(port machine.Port) gateway.Opener {
	return [...]gateway.Opener{machine.MQTT: mqtt.Opening, machine.AMQP: amqp.Opening, machine.STOMP: stomp.Opening, machine.PubSub: pubsub.Opening}[port]
}

func (s *Server) addDoor() {
	terms := &s.config.Live.Terms
	if s.member != nil {
		terms = s.member.Terms()
	}
	s.door = gateway.NewDoor(s.env, terms, s.config.Live.Access, Openers{})
	if len(s.config.Gateways) > 0 {
		s.queues.ExpectGateways()
	}
	for _, port := range s.config.Gateways {
		s.inspect.AddSection(gatewaySection{s, port})
	}
}

// updateGateways makes the gateways afresh whenever the queues begin to serve, and ends them when they stop.
// A broker with no port of theirs makes them too if it has a use for them: it may have sessions to
// expire and dead letters to route, or another member may relay its clients.
func (s *Server) updateGateways() {
	var catalog *queue.Catalog
	if s.Leading() {
		catalog = s.queues.Catalog()
	}
	if s.gateways != nil && s.gateways.Catalog != catalog {
		s.endGateways()
	}
	if s.gateways != nil || catalog == nil || len(s.config.Gateways) == 0 && !catalog.NeedsGateways() && !s.door.Waiting() {
		return
	}
	h := gateway.NewHost(s.live, s.local, catalog)
	broker := rabbit.New(h)
	h.Add(machine.MQTT, mqtt.New(h, s.config.MQTT, s.config.Stock.Outbox()))
	h.Add(machine.AMQP, amqp.New(h, broker))
	h.Add(machine.STOMP, stomp.New(h, broker))
	h.Add(machine.PubSub, pubsub.New(h))
	s.gateways = h
	s.door.SetHost(h)
}

func (s *Server) endGateways() {
	if s.gateways != nil {
		s.gateways.End()
		s.gateways = nil
		s.door.SetHost(nil)
	}
}

// gatewaySection is one gateway's section of the status, which only the leader can fill.
type gatewaySection struct {
	server *Server
	port   machine.Port
}

// Section implements inspect.Contributor.
func (g gatewaySection) Section(grant access.Grant, limit int) status.Section {
	if g.server.gateways == nil {
		return status.Section{Name: g.port.String()}
	}
	return g.server.gateways.Gateway(g.port).Section(grant, limit)
}
