package ring

import (
	"time"

	"example.com/tandem/model/wire"
)

// Verb is what an operator asks of the registry.
type Verb uint8

// The verbs.
const (
	// List describes the ring as it is.
	List Verb = iota + 1
	// Setup sets the table size to Number, zero being automatic, and describes
	// the ring once every node has reported on its table.
	Setup
	// Start runs a traffic test in which each node sends Number packets.
	Start
)

// Command is answered by an Outcome with the same Call.
type Command struct {
	Call   uint64
	Verb   Verb
	Number uint64
	// Window, if set, narrows the window of a test's senders to that many bytes.
	Window int
}

func (*Command) Kind() wire.Kind { return KindCommand }

func (f *Command) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Call)
	wire.Uint(c, &f.Verb)
	wire.Uint(c, &f.Number)
	wire.Uint(c, &f.Window)
}

// State is how a node stands with the registry, or stood in a traffic test.
type State uint8

// The states.
const (
	Connected  State = iota // to its whole table
	Connecting              // it has yet to report on its table
	Failing                 // it cannot reach some of its table
	Absent                  // it has lost its connection to the broker
	Left                    // cleanly, during a test
	Lost                    // during a test, so its counts are the last that it reported
)

var stateNames = [...]string{"connected", "connecting", "failing", "absent", "left", "lost"}

// String returns the state's name.
func (s State) String() string {
	if int(s) < len(stateNames) {
		return stateNames[s]
	}
	return "unknown"
}

// Row describes one node.
type Row struct {
	Entry
	Name     string
	State    State
	Version  uint64
	Table    []ID
	Failures []Failure
	Counts   Counts
}

func rowFields(c *wire.Codec, r *Row) {
	entryFields(c, &r.Entry)
	c.String(&r.Name)
	wire.Uint(c, &r.State)
	wire.Uint(c, &r.Version)
	wire.List(c, &r.Table, wire.Uint[ID])
	wire.List(c, &r.Failures, failureFields)
	r.Counts.fields(c)
}

// Outcome answers a Command.
type Outcome struct {
	Call      uint64
	Refusal   wire.Refusal
	TableSize int
	// Rows are in ring order.
	Rows []Row
	// Elapsed is how long a traffic test took, in that many Waves.
	Elapsed time.Duration
	Waves   uint64
}

func (*Outcome) Kind() wire.Kind { return KindOutcome }

func (f *Outcome) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Call)
	c.Refusal(&f.Refusal)
	wire.Uint(c, &f.TableSize)
	wire.List(c, &f.Rows, rowFields)
	wire.Uint(c, &f.Elapsed)
	wire.Uint(c, &f.Waves)
}

// Total adds up the rows' counts.
func (f *Outcome) Total() (total Counts) {
	for i := range f.Rows {
		total.Add(f.Rows[i].Counts)
	}
	return total
}
