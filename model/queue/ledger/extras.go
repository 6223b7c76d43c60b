package ledger

import (
	"math/bits"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// Extras is what a command of format 3 has for gateways. With it, each offer has its Directions.
type Extras struct {
	Present bool
	// FromGateway says that a gateway's session asked. Its publishes are refused like any that are
	// confirmed, although they have no Publisher, since a gateway never resends one.
	FromGateway bool
	// Traits is for a Manage that creates or updates a queue.
	Traits durable.Traits
	// Changes is for a Manage or a Transact.
	Changes []durable.Change
	// Writer is the user who makes any of the command's changes.
	Writer Creator
	// Held is for the queues with LimitsWaiting that the offers may go to.
	Held []Held
}

// Held is what a queue's consumers hold.
type Held struct {
	Queue uint64
	Amount
	// Room is how many more they would take at once. Those will not wait either.
	Room int64
}

func extrasFields(c *wire.Codec, e *Extras) {
	c.Bool(&e.Present)
	c.Bool(&e.FromGateway)
	durable.TraitsFields(c, &e.Traits)
	durable.ChangesFields(c, &e.Changes)
	creatorFields(c, &e.Writer)
	wire.List(c, &e.Held, func(c *wire.Codec, h *Held) {
		wire.Uint(c, &h.Queue)
		amountFields(c, &h.Amount)
		wire.Uint(c, &h.HeaderBytes)
		wire.Uint(c, &h.Room)
	})
}

// adapt returns a message as q is to keep it, and whether that is m itself.
func (q *Queue) adapt(m *Message) (_ *Message, same bool) {
	key, lane := m.Key, q.laneOf(m.Priority)
	if q.Traits.IgnoreKeys {
		key = ""
	}
	if key == m.Key && lane == m.Priority {
		return m, true
	}
	adapted := *m
	adapted.Key, adapted.Priority = key, lane
	return &adapted, false
}

// LaneCount returns how many lanes the queue's messages can be in.
func (q *Queue) LaneCount() int {
	if q.Traits.Protocol == machine.MQTT {
		return 1 // There is such a queue for each of very many sessions, and it never has a second priority.
	}
	return max(durable.MaxPriority+1, min(q.Traits.Priorities, Priorities), bits.Len32(q.Lanes))
}

// laneOf keeps the low priorities apart when it has to spread the rest, since a queue that is
// declared with hundreds seldom uses more than a few.
func (q *Queue) laneOf(priority uint8) uint8 {
	const exact = Priorities / 2
	highest := q.Traits.Priorities - 1
	switch capped := min(int(priority), highest); {
	case highest < 0:
		return min(priority, durable.MaxPriority)
	case highest < Priorities || capped < exact:
		return uint8(capped)
	default:
		return uint8(exact + (capped-exact)*(Priorities-1-exact)/(highest-exact))
	}
}

// Hidden reports whether only gateways know of the queue.
func (q *Queue) Hidden() bool { return durable.IsHidden(q.Config.Name) }
