package ledger

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Records hold the state of other protocols, such as MQTT's sessions and AMQP's exchanges. The
// ledger stores them with the catalog, and does not know what they mean.

const (
	// maxRecordBytes bounds all the records together.
	maxRecordBytes = 256 << 20
	// recordOverheadBytes is about the memory that a record takes beyond its key and its value.
	recordOverheadBytes = 128
)

var errRecordsFull = fmt.Errorf("%w: the sessions, exchanges and subscriptions of other protocols may take %d bytes, and one user may not take them all", message.ErrLimit, maxRecordBytes)

type record struct {
	value []byte
	// queue is the ID of the queue that it is deleted with, or zero.
	queue uint64
	// creator is that queue's, or else the user who wrote the record.
	creator Creator
}

func recordFields(c *wire.Codec, r *record) {
	c.Bytes(&r.value)
	wire.Uint(c, &r.queue)
	creatorFields(c, &r.creator)
}

func recordCost(key string, value []byte) int {
	if len(value) == 0 {
		return 0
	}
	return len(key) + len(value) + recordOverheadBytes
}

// Record returns a record's value, which must not be changed, or nil.
func (l *Ledger) Record(key string) []byte { return l.records.Get(key).value }

// HasRecords reports whether there are any.
func (l *Ledger) HasRecords() bool { return l.records.Len() > 0 }

// RecordKeys returns the keys that begin with a prefix, in order. It looks at every record.
func (l *Ledger) RecordKeys(prefix string) (keys []string) {
	for key := range l.records.All() {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// recordOf returns the record that a change makes.
func (l *Ledger) recordOf(change durable.Change, writer Creator) record {
	if q := l.names[change.Queue]; q != nil {
		return record{value: change.Value, queue: q.ID, creator: q.Creator}
	}
	return record{value: change.Value, creator: writer}
}

// checkChanges returns why there is no room for some changes, or nil. Whatever takes no more
// than before is let through.
func (l *Ledger) checkChanges(changes []durable.Change, writer Creator) error {
	free := maxRecordBytes - l.recordBytes
	for _, change := range changes {
		growth := recordCost(change.Key, change.Value) - recordCost(change.Key, l.Record(change.Key))
		if growth <= 0 {
			continue
		}
		free -= growth
		if creator := l.recordOf(change, writer).creator; free < 0 || creator.Known && l.recordShares[creator] > keyShare*free {
			return errRecordsFull
		}
	}
	return nil
}

func (l *Ledger) applyChanges(changes []durable.Change, writer Creator) {
	for _, change := range changes {
		r := l.recordOf(change, writer)
		if len(r.value) == 0 || change.Queue != "" && r.queue == 0 {
			l.deleteRecord(change.Key)
			continue
		}
		l.installRecord(change.Key, r)
		put(l, []byte(recordPrefix+change.Key), &r, recordFields)
	}
}

// installRecord copies the value, and replaces whatever had the key.
func (l *Ledger) installRecord(key string, r record) {
	l.uninstallRecord(key)
	r.value = slices.Clone(r.value)
	l.records.Put(key, r)
	l.countRecord(r.creator, recordCost(key, r.value))
	if q := l.queues.Get(r.queue); q != nil {
		if q.records == nil {
			q.records = map[string]struct{}{}
		}
		q.records[key] = struct{}{}
	}
}

func (l *Ledger) uninstallRecord(key string) {
	r := l.records.Get(key)
	l.records.Delete(key)
	l.countRecord(r.creator, -recordCost(key, r.value))
	if q := l.queues.Get(r.queue); q != nil {
		delete(q.records, key)
	}
}

func (l *Ledger) countRecord(creator Creator, bytes int) {
	l.recordBytes += bytes
	l.recordShares[creator] += bytes
	if l.recordShares[creator] == 0 {
		delete(l.recordShares, creator)
	}
}

func (l *Ledger) deleteRecord(key string) {
	if l.records.Has(key) {
		l.uninstallRecord(key)
		l.erase([]byte(recordPrefix + key))
	}
}

func (l *Ledger) deleteRecordsOf(q *Queue) {
	for _, key := range ordered.SortedKeys(q.records) {
		l.deleteRecord(key)
	}
}
