package ring

import "example.com/tandem/model/wire"

// MaxCount bounds the packets that one node sends in one traffic test.
const MaxCount = 1 << 30

// Wave is one round of a traffic test's termination protocol, and carries the
// test's settings. Each node answers with a Tally.
type Wave struct {
	// Test names the test. Its upper half is the low half of the broker's epoch,
	// and its lower half counts that broker's tests.
	Test   uint64
	Number uint64
	// Count is how many packets this node sends, and Window how many bytes of
	// them may be unacknowledged.
	Count  uint64
	Window int
	// RosterVersion is the version of the roster, the list of destinations. Nodes
	// is that list, or is empty if the node has it already.
	RosterVersion uint64
	Nodes         []ID
	// WindowResets rises when the ring is empty although some windows are full.
	// The unacknowledged packets are then lost, so senders stop waiting for them.
	WindowResets uint64
	// Over ends the test, and is not answered.
	Over bool
}

func (*Wave) Kind() wire.Kind { return KindWave }

func (f *Wave) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Test)
	wire.Uint(c, &f.Number)
	wire.Uint(c, &f.Count)
	wire.Uint(c, &f.Window)
	wire.Uint(c, &f.RosterVersion)
	wire.List(c, &f.Nodes, wire.Uint[ID])
	wire.Uint(c, &f.WindowResets)
	c.Bool(&f.Over)
}

// Counts is what a node did in a traffic test. Sums wrap at 64 bits.
type Counts struct {
	Sent        uint64 `json:"sent"`
	Received    uint64 `json:"received"`
	Relayed     uint64 `json:"relayed"`
	SumSent     int64  `json:"sum_sent"`
	SumReceived int64  `json:"sum_received"`
	// Acknowledged is how many of the packets that it sent have a receipt.
	Acknowledged uint64 `json:"acknowledged"`
	// MaxHops is the most hops that any received packet took.
	MaxHops int `json:"max_hops"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Sent += other.Sent
	c.Received += other.Received
	c.Relayed += other.Relayed
	c.SumSent += other.SumSent
	c.SumReceived += other.SumReceived
	c.Acknowledged += other.Acknowledged
	c.MaxHops = max(c.MaxHops, other.MaxHops)
}

// Balanced reports whether what was received is what was sent.
func (c Counts) Balanced() bool { return c.Sent == c.Received && c.SumSent == c.SumReceived }

func (c *Counts) fields(codec *wire.Codec) {
	wire.Uint(codec, &c.Sent)
	wire.Uint(codec, &c.Received)
	wire.Uint(codec, &c.Relayed)
	codec.Bits(&c.SumSent)
	codec.Bits(&c.SumReceived)
	wire.Uint(codec, &c.Acknowledged)
	wire.Uint(codec, &c.MaxHops)
}

// Tally answers a Wave, once everything that was written to the node before the
// wave reached it has been read.
type Tally struct {
	Test uint64
	// Wave is zero in the last tally of a node that leaves.
	Wave   uint64
	Counts Counts
	// Activity rises with every test packet that the node sends, relays or receives.
	Activity uint64
	// Idle says that the node holds no test packet, and will send none until
	// it receives something.
	Idle bool
	// Unsent is how many packets the node has yet to send.
	Unsent uint64
	// RosterVersion repeats the wave's. It is zero while the node awaits a
	// receipt from a node that is not in that roster.
	RosterVersion uint64
}

func (*Tally) Kind() wire.Kind { return KindTally }

func (f *Tally) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Test)
	wire.Uint(c, &f.Wave)
	f.Counts.fields(c)
	wire.Uint(c, &f.Activity)
	c.Bool(&f.Idle)
	wire.Uint(c, &f.Unsent)
	wire.Uint(c, &f.RosterVersion)
}
