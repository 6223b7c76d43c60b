package ring

import (
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Greet is the first frame on a link between nodes, in place of Hello. Packets
// flow one way on such a link, from the node that dialled.
type Greet struct {
	wire.Hello
}

func (*Greet) Kind() wire.Kind { return KindGreet }

// Sign is what a Signal says.
type Sign uint8

// The signs, and which end of a link gives each.
const (
	Accept  Sign = iota + 1 // receiver: packets may follow
	Leaving                 // receiver: send no more, and say Finish
	Finish                  // sender: no packet follows, so close the link
	Ping                    // receiver: say Pong with the same Number
	Pong                    // sender: every packet written before the Ping came has been sent
)

// Signal manages a link between nodes.
type Signal struct {
	Sign   Sign
	Number uint64
}

func (*Signal) Kind() wire.Kind { return KindSignal }

func (f *Signal) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Sign)
	wire.Uint(c, &f.Number)
}

// Type says what a packet is for.
type Type uint8

// The types of packet. Relays pass on those that they do not know.
const (
	// Data is the next bytes of a circuit, numbered Sequence.
	Data Type = iota + 1
	// End is the last in a circuit's sequence. Number counts the segments that the
	// sender read before it closed.
	End
	// Ack carries nothing but an acknowledgement, and serves as a heartbeat.
	Ack
	// Probe asks whether the packets before Sequence have arrived, and queues
	// behind them. Number counts the sender's resends.
	Probe
	// Resend answers a Probe if some are missing, and repeats the Probe's numbers.
	Resend
	// Reset says that the origin has no such circuit. In answer to an End, Number
	// counts the segments that the origin read.
	Reset
	// Gone says that the origin is not in the ring. A relay sends it on its behalf.
	Gone
	// TestData holds payloads of traffic test Number, four bytes each.
	TestData
	// TestReceipt acknowledges a TestData: it repeats Sequence, which is that
	// packet's cost, and Ack, which is Wave.WindowResets when it was sent.
	TestReceipt
	// Urgent and the two types after it are Data of urgency 1, 2 and 3. Number counts the
	// circuit's earlier segments of that urgency, and the receiver waits only for those.
	Urgent
)

// DataType returns the type of the packets that carry bytes of that urgency.
func DataType(urgency message.Urgency) Type {
	if urgency == 0 {
		return Data
	}
	return Urgent + Type(urgency-1)
}

// Urgency reverses DataType, and returns zero for any other type.
func (t Type) Urgency() message.Urgency {
	if t < Urgent || t > DataType(message.MaxUrgency) {
		return 0
	}
	return message.Urgency(t-Urgent) + 1
}

// OfCircuit reports whether packets of this type need a circuit at their target.
func (t Type) OfCircuit() bool { return t >= Data && t <= Resend || t.Urgency() > 0 }

// IsTraffic reports whether packets of this type belong to a traffic test.
func (t Type) IsTraffic() bool { return t == TestData || t == TestReceipt }

// Target is one node that a packet is for, and what is meant for it alone.
type Target struct {
	Node ID
	// Circuit is twice the dialler's number for the circuit, plus one in packets
	// from the dialler.
	Circuit  uint64
	Sequence uint64
	// Ack is the next sequence number that the sender expects.
	Ack uint64
	// Number, in Data, is the channel of the Batch frame that the body begins. That
	// is all that differs between subscribers, so they can share the body.
	Number uint64
}

// Packet is the unit that is relayed. Each node divides its targets among the
// entries of its table, so the copies of a body form a tree.
type Packet struct {
	Type Type
	// Bulk packets wait for the others, and are the first to be dropped.
	Bulk   bool
	Origin ID
	// Hops counts the links crossed, this one included.
	Hops    int
	Targets []Target
	// Body never changes, and is shared.
	Body []byte
}

// The bounds on a packet. They keep it short enough to take turns with others.
const (
	MaxBodyBytes = 32 << 10
	MaxTargets   = 1 << 10
)

// What a packet and each of its targets cost, on top of the body's length.
const (
	packetOverhead = 96
	targetOverhead = 40
)

// Cost returns what the packet takes of a queue's limit.
func (p *Packet) Cost() int { return len(p.Body) + packetOverhead + targetOverhead*len(p.Targets) }

func (*Packet) Kind() wire.Kind { return KindPacket }

func (p *Packet) Fields(c *wire.Codec) {
	wire.Uint(c, &p.Type)
	c.Bool(&p.Bulk)
	wire.Uint(c, &p.Origin)
	wire.Uint(c, &p.Hops)
	wire.List(c, &p.Targets, targetFields)
	c.Bytes(&p.Body)
}

func targetFields(c *wire.Codec, t *Target) {
	wire.Uint(c, &t.Node)
	wire.Uint(c, &t.Circuit)
	wire.Uint(c, &t.Sequence)
	wire.Uint(c, &t.Ack)
	wire.Uint(c, &t.Number)
}
