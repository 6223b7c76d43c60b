package broker

import (
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// Passive is a Service that does nothing, to embed in one that does little.
type Passive struct{}

// Frame implements Service.
func (Passive) Frame(*Session, wire.Kind, []byte) error { return nil }

// Event implements Service.
func (Passive) Event(machine.Event) bool { return false }

// PollSend implements Service.
func (Passive) PollSend(machine.ConnID, *machine.Outgoing) {}

// Sweep implements Service.
func (Passive) Sweep() {}

// Disconnected implements Service.
func (Passive) Disconnected(*Session) {}

// Ended implements Service.
func (Passive) Ended(*Session) {}
