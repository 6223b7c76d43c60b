package ledger

import (
	"math/bits"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/where"
	"example.com/tandem/model/wire"
)

// reclaimBytes is how much must have been removed from a drained queue for its
// space to be worth a compaction.
const reclaimBytes = 1 << 20

// storedOverheadBytes is roughly what a message takes on disk beyond its size.
const storedOverheadBytes = 64

// Queue is a durable subscription. Only the ledger changes it.
type Queue struct {
	// ID is never reused, so a step for a deleted queue cannot touch a new one
	// of the same name.
	ID     uint64
	Config durable.QueueConfig
	Traits durable.Traits
	// Owner is the client that has an exclusive queue, or zero.
	Owner   uint64
	Creator Creator
	// PushedFor is the user who last declared the push endpoint, and on whose right to read it rests.
	PushedFor Creator
	// ByReader says that the queue is hidden, or else is exclusive and was declared by a user who
	// does not administer it. Such a queue changes nothing for any other.
	ByReader bool
	Tally
	Extension
	// Snapshots is in order of name.
	Snapshots []Snapshot
	// Resets counts its purges and seeks since the ledger was loaded.
	Resets int
	// dirty, growing and uncharged say that it is in the ledger's lists of those names.
	dirty, growing, uncharged bool
	// installed says that it is in the catalog, and charged is its part of its creator's account.
	installed bool
	charged   usage
	// byAttributes says that some binding has attributes.
	byAttributes bool
	// where is Config.Where, parsed.
	where *where.Filter
	// records has the keys of those that are deleted with the queue.
	records map[string]struct{}
}

// Extension is what format 2 adds to a queue's tally.
type Extension struct {
	Journal Journal
	// Delayed is the messages in the queue's schedule, which its Amount leaves out.
	Delayed Amount
	// Revision counts the queue's updates, purges and seeks.
	Revision uint64
	// Used says that a queue with AutoDelete has had a consumer.
	Used bool
	// entries and schedule are the numbers of the queue's areas, or zero for its ID.
	entries, schedule uint64
	// references counts the entries that refer to bodies.
	references int64
}

func stateFields(c *wire.Codec, q *Queue) {
	tallyFields(c, &q.Tally)
	hasHeaderBytes := q.HeaderBytes != 0 || q.transient.HeaderBytes != 0
	if e := &q.Extension; c.More(hasHeaderBytes || *e != Extension{}) {
		journalFields(c, &e.Journal)
		amountFields(c, &e.Delayed)
		for _, n := range [...]*uint64{&e.Revision, &e.entries, &e.schedule} {
			wire.Uint(c, n)
		}
		wire.Uint(c, &e.references)
		c.Bool(&e.Used)
		if further := e.Journal.LaneEnds[durable.MaxPriority+1:]; c.More(hasHeaderBytes || slices.Max(further) != 0) {
			for i := range further {
				wire.Uint(c, &further[i])
			}
		}
	}
	if c.More(hasHeaderBytes) {
		c.Bits(&q.HeaderBytes)
		c.Bits(&q.transient.HeaderBytes)
	}
}

func settingsFields(c *wire.Codec, q *Queue) {
	durable.QueueFields(c, &q.Config)
	wire.Uint(c, &q.Owner)
	hasTraits := q.Config.Where != "" || q.Traits != durable.Traits{}
	hasUser := hasTraits || q.Creator.Known || q.ByReader || q.PushedFor.Known
	if c.More(hasUser || durable.HasExtension(&q.Config)) {
		durable.QueueExtensionFields(c, &q.Config)
	}
	if c.More(hasUser) {
		creatorFields(c, &q.Creator)
		c.Bool(&q.ByReader)
		creatorFields(c, &q.PushedFor)
	}
	if c.More(hasTraits) {
		c.String(&q.Config.Where)
		durable.TraitsFields(c, &q.Traits)
	}
}

// Amount is a number of messages and their size.
type Amount struct {
	Messages, Bytes int64
	// HeaderBytes adds up those of the summaries that Count has been given.
	HeaderBytes int64
}

// Add counts n more messages of the given size; n may be negative.
func (a *Amount) Add(n, size int64) {
	a.Messages += n
	a.Bytes += n * size
}

// Count is Add for an amount that is compared with a queue's limits.
func (a *Amount) Count(n int64, m *Summary) {
	a.Add(n, m.Size)
	a.HeaderBytes += n * m.HeaderBytes
}

func (s *Summary) amount() Amount { return Amount{1, s.Size, s.HeaderBytes} }

func (a Amount) plus(b Amount) Amount {
	return Amount{a.Messages + b.Messages, a.Bytes + b.Bytes, a.HeaderBytes + b.HeaderBytes}
}

// Minus returns what is left of a without b.
func (a Amount) Minus(b Amount) Amount {
	return Amount{a.Messages - b.Messages, a.Bytes - b.Bytes, a.HeaderBytes - b.HeaderBytes}
}

func amountFields(c *wire.Codec, a *Amount) {
	wire.Uint(c, &a.Messages)
	wire.Uint(c, &a.Bytes)
}

// Tally is all that is known of a queue's messages without reading them.
type Tally struct {
	// Amount is the messages that have places.
	Amount
	// Each message has a place, from Floor up to Next. Places are not reused.
	Floor, Next uint64
	// Lanes has a bit for each priority used since the queue was last empty,
	// and keyedLanes for each used together with an ordering key.
	Lanes, keyedLanes uint32
	// DeadLetters is how many of the backlog are dead letters, at most.
	DeadLetters int64
	Totals      durable.QueueTotals

	transient Amount
	// Transient messages below TransientFloor have lost their payloads. They
	// are no longer counted, and are removed when the leader reads them.
	TransientFloor uint64
	// garbage is the bytes removed one by one since the range was last cleared.
	garbage int64
}

func tallyFields(c *wire.Codec, t *Tally) {
	for _, n := range [...]*int64{&t.Messages, &t.Bytes, &t.transient.Messages, &t.transient.Bytes, &t.DeadLetters, &t.garbage} {
		wire.Uint(c, n)
	}
	for _, n := range [...]*uint64{&t.Floor, &t.Next, &t.TransientFloor} {
		wire.Uint(c, n)
	}
	wire.Uint(c, &t.Lanes)
	wire.Uint(c, &t.keyedLanes)
	durable.TotalsFields(c, &t.Totals)
}

// KeysCrossLanes reports whether a message may be behind one with the same
// ordering key and another priority.
func (t *Tally) KeysCrossLanes() bool { return bits.OnesCount32(t.keyedLanes) > 1 }

// Over reports whether a backlog of this amount breaks the queue's limit.
func (q *Queue) Over(a Amount) bool {
	if q.Traits.LimitsPayloads {
		a.Bytes -= max(0, a.HeaderBytes) // A seek forgets the sum, and removals then take it below zero.
	}
	return q.Config.MaxMessages > 0 && a.Messages > q.Config.MaxMessages || q.Config.MaxBytes > 0 && a.Bytes > q.Config.MaxBytes
}

// Backlog returns all that is not yet acknowledged.
func (q *Queue) Backlog() Amount { return q.plus(q.Delayed) }

// refuses reports whether the queue would have no room for a message, after some others of
// which a part are delayed. Dropping the oldest makes no room among delayed messages.
func (q *Queue) refuses(m *Summary, delayed bool, others, othersDelayed Amount) bool {
	switch one := m.amount(); {
	case !q.Config.DropOldest:
		return q.Over(q.Backlog().plus(others).plus(one))
	case delayed:
		return q.Over(q.Delayed.plus(othersDelayed).plus(one))
	default: // With LimitsWaiting, even a message that is over the limit by itself may go straight to a consumer.
		return !q.Traits.LimitsWaiting && q.Over(one)
	}
}

func (q *Queue) reclaimable() bool { return q.Messages == 0 && q.garbage >= reclaimBytes }
