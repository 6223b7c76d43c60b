package ledger

import (
	"cmp"
	"iter"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
)

// The indexes here are not stored. They keep the cost of a call from growing with the catalog.

// queuesBy finds the queues that have a value in common.
type queuesBy[K comparable] map[K]*ordered.Map[uint64, *Queue]

func (index queuesBy[K]) add(key K, q *Queue) {
	if index[key] == nil {
		index[key] = new(ordered.Map[uint64, *Queue])
	}
	index[key].Put(q.ID, q)
}

func (index queuesBy[K]) remove(key K, q *Queue) {
	index[key].Delete(q.ID)
	if index[key].Len() == 0 {
		delete(index, key)
	}
}

func (index queuesBy[K]) all(key K) iter.Seq2[uint64, *Queue] {
	return cmp.Or(index[key], new(ordered.Map[uint64, *Queue])).All()
}

// Sources visits the queues whose dead letters go to a name, in no particular order.
func (l *Ledger) Sources(name string) iter.Seq2[uint64, *Queue] { return l.byDeadLetter.all(name) }

// Owned visits a client's exclusive queues, in no particular order.
func (l *Ledger) Owned(owner uint64) iter.Seq2[uint64, *Queue] { return l.byOwner.all(owner) }

// sortedNames is the names of one kind of thing. A change only empties it, and the next
// listing sorts them again.
type sortedNames []string

func namesAfter[K comparable, V any](after string, sorted *sortedNames, table *ordered.Map[K, V], nameOf func(V) string) []string {
	if *sorted == nil {
		for _, value := range table.All() {
			*sorted = append(*sorted, nameOf(value))
		}
		slices.Sort(*sorted)
	}
	at, found := slices.BinarySearch(*sorted, after)
	if found {
		at++
	}
	return (*sorted)[at:]
}

// QueuesAfter returns the names of the queues that follow a name, in order. The caller must
// not change the slice.
func (l *Ledger) QueuesAfter(name string) []string {
	return namesAfter(name, &l.queueNames, &l.queues, func(q *Queue) string { return q.Config.Name })
}

// TopicsAfter is QueuesAfter for the declared topics.
func (l *Ledger) TopicsAfter(name string) []string {
	return namesAfter(name, &l.topicNames, &l.topics, func(t durable.TopicConfig) string { return t.Name })
}

// SchemasAfter is QueuesAfter for the schemas.
func (l *Ledger) SchemasAfter(name string) []string {
	return namesAfter(name, &l.schemaNames, &l.schemas, func(s *durable.Schema) string { return s.Name })
}
