package broker

import (
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// Service is a part of the broker that lives in a package of its own, so that
// live messaging does not depend on it. It runs within the broker's inputs and
// shares its Env.
type Service interface {
	// Frame is offered each frame of a kind that the broker does not know. An
	// error closes the client's connection.
	Frame(s *Session, kind wire.Kind, fields []byte) error
	// Event is offered each event that is not about a native connection which
	// the broker has, and reports whether it took it.
	Event(event machine.Event) bool
	// PollSend fills out if conn is one of the service's own.
	PollSend(conn machine.ConnID, out *machine.Outgoing)
	// Sweep is the service's part of a Tick.
	Sweep()
	// Disconnected says that s has lost its connection.
	Disconnected(s *Session)
	// Ended says that s has left or expired.
	Ended(s *Session)
}

// AddService adds a service, before the first input.
func (b *Broker) AddService(service Service) { b.services = append(b.services, service) }

func (b *Broker) offerEvent(event machine.Event) bool {
	for _, service := range b.services {
		if service.Event(event) {
			return true
		}
	}
	return false
}

func (b *Broker) offerFrame(s *Session, kind wire.Kind, fields []byte) error {
	for _, service := range b.services {
		if err := service.Frame(s, kind, fields); err != nil {
			return err
		}
	}
	return nil
}
