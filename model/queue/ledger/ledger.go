// Package ledger is the state of durable subscriptions on which brokers agree:
// a deterministic function of a log of commands. The catalog of queues, topics
// and schemas is in memory and on the disk. Messages are only on the disk, and
// the ledger writes them without ever reading.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package ledger

import (
	"fmt"
	"math"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// leaderShift leaves each leader room for 2^40 message IDs of its own. A power
// loss can take the record of IDs that were given to transient messages, and
// the next leader must not give them out again.
const leaderShift = 40

// trailerBytes is enough for what usually follows the messages in one write:
// receipts, a tally and the header.
const trailerBytes = 256

// Ledger is the replicated state. Nothing in it depends on a broker's own settings.
type Ledger struct {
	header  header
	shared  shared
	queues  ordered.Map[uint64, *Queue]
	names   map[string]*Queue
	topics  ordered.Map[string, durable.TopicConfig]
	schemas ordered.Map[string, *durable.Schema]
	// publishers holds receipts by publisher, and by deduplication key.
	publishers ordered.Map[string, *receipts]
	kept       retention
	records    ordered.Map[string, record]
	// recordBytes is what the records count toward their limit, and recordShares is the same by creator.
	recordBytes  int
	recordShares map[Creator]int
	hiddenQueues int

	// abandoned is the areas that have yet to be swept. See abandon.
	abandoned ordered.Map[Area, uint64]

	bindings  *topic.Trie[*Queue]
	catchAlls ordered.Map[uint64, *Queue]

	byDeadLetter queuesBy[string]
	byOwner      queuesBy[uint64]

	queueNames, topicNames, schemaNames sortedNames

	// accounts is up to date apart from the uncharged queues.
	accounts  map[Creator]usage
	uncharged []*Queue
	// keyCounts counts the deduplication keys in publishers, by keySender.
	keyCounts map[string]int

	writes  machine.Changes
	dirty   []*Queue // the queues whose tallies are yet to be written
	written uint64   // the applied index in the last header written
	// notes and growing are empty between commands. They have a command's changes to the
	// counts of references, and the queues whose newest extents it has yet to write.
	notes   []Adjustment
	growing []*Queue
	// key, value and routed are scratch space.
	key, value []byte
	routed     []*Queue
	// matches is the queues that have a filter for matchedTopic, oldest first, or nil.
	matches      []*Queue
	matchedTopic string
	// readerMatches counts those of them that have ByReader, and skipperMatches those with SkipAtMostOnce.
	readerMatches, skipperMatches int
}

type header struct {
	applied   uint64
	lastID    uint64
	lastQueue uint64
}

func headerFields(c *wire.Codec, h *header) {
	wire.Uint(c, &h.applied)
	wire.Uint(c, &h.lastID)
	wire.Uint(c, &h.lastQueue)
}

// New returns an empty ledger, to Restore into.
func New() *Ledger {
	// The leader has checked each filter against its own limits.
	unlimited := topic.Limits{TopicBytes: math.MaxInt32, Levels: math.MaxInt32, MembersPerFilter: math.MaxInt32}
	return &Ledger{
		names: map[string]*Queue{}, bindings: topic.NewTrie[*Queue](unlimited), byDeadLetter: queuesBy[string]{}, byOwner: queuesBy[uint64]{},
		accounts: map[Creator]usage{}, keyCounts: map[string]int{}, kept: newRetention(), recordShares: map[Creator]int{},
	}
}

// Restore takes the next of the stored pairs from First to CatalogEnd.
func (l *Ledger) Restore(key, value []byte) error {
	split := min(len(key), len(headerKey))
	prefix, name := string(key[:split]), key[split:]
	switch {
	case prefix == headerKey:
		err := wire.DecodeFields(value, &l.header, headerFields)
		l.written = l.header.applied
		return err
	case prefix == sharedKey:
		err := wire.DecodeFields(value, &l.shared, sharedFields)
		if l.shared.format > Format {
			err = fmt.Errorf("%w: the queues are in format %d, which is newer than this version", wire.ErrMalformed, l.shared.format)
		}
		return err
	case prefix == settingsPrefix && len(name) == numberBytes:
		q := &Queue{ID: lastNumber(name)}
		if err := wire.DecodeFields(value, q, settingsFields); err != nil {
			return err
		}
		return l.install(q)
	case prefix == tallyPrefix && l.queues.Has(lastNumber(name)):
		return wire.DecodeFields(value, l.queues.Get(lastNumber(name)), stateFields)
	case prefix == snapshotsPrefix && l.queues.Has(lastNumber(name)):
		return wire.DecodeFields(value, &l.queues.Get(lastNumber(name)).Snapshots, snapshotsFields)
	case prefix == sweepPrefix && len(name) == 1+numberBytes:
		var trimmed uint64
		err := wire.DecodeFields(value, &trimmed, wire.Uint[uint64])
		l.abandoned.Put(Area{First + string(name[:1]), lastNumber(name)}, trimmed)
		return err
	case prefix == topicPrefix:
		var declared durable.TopicConfig
		err := wire.DecodeFields(value, &declared, durable.TopicFields)
		l.topics.Put(declared.Name, declared)
		return err
	case prefix == schemaPrefix:
		l.schemas.Put(string(name), new(durable.Schema))
		return wire.DecodeFields(value, l.schemas.Get(string(name)), durable.SchemaFields)
	case prefix == valuePrefix:
		return l.kept.restore(&l.kept.values, name, value)
	case prefix == willPrefix:
		return l.kept.restore(&l.kept.wills, name, value)
	case prefix == recordPrefix:
		var r record
		err := wire.DecodeFields(value, &r, recordFields)
		l.installRecord(string(name), r)
		return err
	case prefix == receiptsPrefix:
		l.publishers.Put(string(name), new(receipts))
		l.countKey(string(name), 1)
		return wire.DecodeFields(value, l.publishers.Get(string(name)), receiptsFields)
	}
	return fmt.Errorf("%w: the stored key %q means nothing to this version", wire.ErrMalformed, key)
}

// Applied returns the index of the last command applied.
func (l *Ledger) Applied() uint64 { return l.header.applied }

// Apply carries out the command at index, which may be empty. The outcome
// points into data. After an error the ledger must not be used.
func (l *Ledger) Apply(index uint64, data []byte) (Outcome, error) {
	l.header.applied = index
	if len(data) == 0 {
		return Outcome{}, nil
	}
	command, err := DecodeCommand(data)
	if err != nil {
		return Outcome{}, fmt.Errorf("command %d: %w", index, err)
	}
	outcome := Outcome{Kind: command.Kind, Term: command.Term}
	switch command.Kind {
	case Begin:
		l.begin()
	case Publish:
		l.writes = slices.Grow(l.writes, len(data)+len(command.Offers)*storedOverheadBytes+trailerBytes)
		l.publish(command, &outcome)
	case Settle:
		l.settle(command, &outcome)
	case Manage:
		outcome.Refusal = durable.Refuse(l.manageWithChanges(command, &outcome))
	case Forget:
		l.forget(command.Publisher)
		l.discard(&l.kept.wills, command.Publisher)
	case DeleteExclusive:
		l.deleteExclusive(command.Owner, &outcome)
	case CollectGarbage:
		l.collectGarbage(command.Time)
		l.expireValues(command.Time, &outcome)
	default:
		l.applyLater(command, &outcome)
	}
	for _, q := range l.growing {
		l.storeExtent(q)
	}
	l.growing = emptied(l.growing)
	l.storeNote()
	l.updateAccounts()
	return outcome, nil
}

// applyLater carries out one of the commands that format 2 adds.
func (l *Ledger) applyLater(command *Command, outcome *Outcome) {
	q := l.queues.Get(command.Queue)
	if q != nil {
		l.markDirty(q)
	}
	switch kind := command.Kind; {
	case kind == Upgrade:
		l.upgrade(command)
	case kind == Transact:
		outcome.Refusal = durable.Refuse(l.transact(command, outcome))
	case kind == Locate:
		outcome.Refusal = durable.Refuse(l.locate(command, outcome))
	case kind == Collect:
		l.collect(&command.Collection)
	case kind == Sweep:
		l.sweep(&command.Swept)
	case q == nil: // The queue was deleted after the command was proposed.
	case kind == Expand:
		l.expand(q, command, outcome)
	case kind == Trim:
		l.trim(q, command)
		outcome.Following = q.Journal.End - q.Journal.Kept
	case kind == Release:
		l.release(q, command, outcome)
	case kind == Use:
		q.Used = q.Config.AutoDelete
	case kind == Retire:
		l.retire(q, command.Revision, outcome)
	}
}

// UnwrittenBytes returns about how much TakeWrites would return.
func (l *Ledger) UnwrittenBytes() int { return len(l.writes) + len(l.dirty)*storedOverheadBytes }

// TakeWrites returns the changes that bring the disk up to date, which must be
// written atomically. There are none if nothing was applied since the last call.
func (l *Ledger) TakeWrites() machine.Changes {
	if l.written == l.header.applied {
		return nil
	}
	for _, q := range l.dirty {
		if q.dirty {
			put(l, numberKey(l.key[:0], tallyPrefix, q.ID), q, stateFields)
			q.dirty = false
		}
	}
	l.dirty = emptied(l.dirty)
	put(l, append(l.key[:0], headerKey...), &l.header, headerFields)
	if l.Format() > 1 {
		put(l, append(l.key[:0], sharedKey...), &l.shared, sharedFields)
	}
	writes := l.writes
	l.writes, l.written = nil, l.header.applied
	if cap(l.value) > maxScratchBytes {
		l.value = nil
	}
	return writes
}

func (l *Ledger) markDirty(q *Queue) {
	l.chargeLater(q)
	if !q.dirty {
		q.dirty, l.dirty = true, append(l.dirty, q)
	}
}

func emptied(queues []*Queue) []*Queue {
	clear(queues)
	return queues[:0]
}

// maxScratchBytes keeps one huge message from costing memory for ever.
const maxScratchBytes = 1 << 20

func put[T any](l *Ledger, key []byte, value *T, code func(*wire.Codec, *T)) {
	l.key, l.value = key, wire.AppendFields(l.value[:0], value, code)
	l.writes.Add(machine.Put, l.key, l.value)
}

func (l *Ledger) erase(key []byte) {
	l.key = key
	l.writes.Add(machine.Delete, key, nil)
}

func (l *Ledger) begin() {
	l.header.lastID = (l.header.lastID>>leaderShift + 1) << leaderShift
	for _, q := range l.chooseQueues(func(q *Queue) bool { return q.Owner != 0 || q.transient.Messages > 0 }) {
		if q.Owner != 0 {
			l.deleteQueue(q)
		} else {
			l.dropTransients(q)
		}
	}
}

// TermStart returns a number that is above the ID of every message of an earlier term, and below
// those of this one.
func (l *Ledger) TermStart() uint64 { return l.header.lastID >> leaderShift << leaderShift }

// HasGarbage reports whether a CollectGarbage command would do anything.
func (l *Ledger) HasGarbage(now WallTime) bool {
	for _, r := range l.publishers.All() {
		if r.stale(now) {
			return true
		}
	}
	for _, q := range l.queues.All() {
		if q.reclaimable() {
			return true
		}
	}
	return l.bodiesReclaimable() || len(l.expiredValues(now)) > 0
}

func (l *Ledger) collectGarbage(now WallTime) {
	for name, r := range l.publishers.All() {
		if r.stale(now) {
			l.forget(name)
		}
	}
	for _, q := range l.chooseQueues((*Queue).reclaimable) {
		l.clear(q)
	}
	if l.bodiesReclaimable() {
		l.compactBodies()
	}
}
