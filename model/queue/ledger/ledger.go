// Package ledger is the state of durable subscriptions on which brokers agree:
// a deterministic function of a log of commands. The catalog of queues, topics
// and schemas is in memory and on the disk. Messages are only on the disk, and
// the ledger writes them without ever reading.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package ledger

import (
	"encoding/binary"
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
	queues  ordered.Map[uint64, *Queue]
	names   map[string]*Queue
	topics  ordered.Map[string, durable.TopicConfig]
	schemas ordered.Map[string, *durable.Schema]
	// publishers holds receipts by publisher, and by deduplication key.
	publishers ordered.Map[string, *receipts]

	bindings  *topic.Trie[*Queue]
	catchAlls ordered.Map[uint64, *Queue]

	writes  machine.Changes
	dirty   ordered.Map[uint64, *Queue] // the queues whose tallies are yet to be written
	written uint64                      // the applied index in the last header written
	// key, value and routed are scratch space.
	key, value []byte
	routed     []*Queue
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
	return &Ledger{names: map[string]*Queue{}, bindings: topic.NewTrie[*Queue](unlimited)}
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
	case prefix == settingsPrefix && len(name) == 8:
		q := &Queue{ID: binary.BigEndian.Uint64(name)}
		if err := wire.DecodeFields(value, q, settingsFields); err != nil {
			return err
		}
		return l.install(q)
	case prefix == tallyPrefix && len(name) == 8 && l.queues.Has(binary.BigEndian.Uint64(name)):
		return wire.DecodeFields(value, &l.queues.Get(binary.BigEndian.Uint64(name)).Tally, tallyFields)
	case prefix == topicPrefix:
		var declared durable.TopicConfig
		err := wire.DecodeFields(value, &declared, durable.TopicFields)
		l.topics.Put(declared.Name, declared)
		return err
	case prefix == schemaPrefix:
		l.schemas.Put(string(name), new(durable.Schema))
		return wire.DecodeFields(value, l.schemas.Get(string(name)), durable.SchemaFields)
	case prefix == receiptsPrefix:
		l.publishers.Put(string(name), new(receipts))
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
		outcome.Refusal = durable.Refuse(l.manage(command, &outcome))
	case Forget:
		l.forget(command.Publisher)
	case DeleteExclusive:
		l.deleteExclusive(command.Owner, &outcome)
	case CollectGarbage:
		l.collectGarbage(command.Time)
	}
	return outcome, nil
}

// TakeWrites returns the changes that bring the disk up to date, which must be
// written atomically. There are none if nothing was applied since the last call.
func (l *Ledger) TakeWrites() machine.Changes {
	if l.written == l.header.applied {
		return nil
	}
	for id, q := range l.dirty.All() {
		put(l, queueKey(l.key[:0], tallyPrefix, id), &q.Tally, tallyFields)
		l.dirty.Delete(id)
	}
	put(l, append(l.key[:0], headerKey...), &l.header, headerFields)
	writes := l.writes
	l.writes, l.written = nil, l.header.applied
	if cap(l.value) > maxScratchBytes {
		l.value = nil
	}
	return writes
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
	for _, q := range l.queues.All() {
		if q.Owner != 0 {
			l.deleteQueue(q)
		} else if q.transient.Messages > 0 {
			l.dropTransients(q)
		}
	}
}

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
	return false
}

func (l *Ledger) collectGarbage(now WallTime) {
	for name, r := range l.publishers.All() {
		if r.stale(now) {
			l.forget(name)
		}
	}
	for _, q := range l.queues.All() {
		if q.reclaimable() {
			l.clear(q)
		}
	}
}

// Format is the newest format of the ledger, its commands and its keys.
const Format = 2

// Format returns the format that the ledger is in.
func (l *Ledger) Format() uint64 { return 1 }
