// Package ordered has the containers that the state machines are built from.
// Unlike Go's maps, they iterate in an order that depends only on the calls
// made on them, so a simulation can be repeated exactly.
package ordered

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// Map is a hash map with a repeatable order. The zero value is empty.
type Map[K comparable, V any] struct {
	entries []entry[K, V]
	// index is nil until the map has had more than searchedEntries.
	index map[K]int
}

// searchedEntries is how many entries are found by looking at each. A broker has several maps of
// one entry for each client, and an index would be most of their memory.
const searchedEntries = 4

func (m *Map[K, V]) find(key K) (position int, found bool) {
	if m.index != nil {
		position, found = m.index[key]
		return position, found
	}
	for i := range m.entries {
		if m.entries[i].key == key {
			return i, true
		}
	}
	return 0, false
}

type entry[K comparable, V any] struct {
	key   K
	value V
}

// Len returns the number of entries.
func (m *Map[K, V]) Len() int { return len(m.entries) }

// Get returns key's value, or the zero value.
func (m *Map[K, V]) Get(key K) V {
	if i, ok := m.find(key); ok {
		return m.entries[i].value
	}
	var zero V
	return zero
}

// Has reports whether key is present.
func (m *Map[K, V]) Has(key K) bool {
	_, ok := m.find(key)
	return ok
}

// At returns the value at position i, from 0 to Len()-1.
func (m *Map[K, V]) At(i int) V { return m.entries[i].value }

// Put sets key's value.
func (m *Map[K, V]) Put(key K, value V) {
	if i, ok := m.find(key); ok {
		m.entries[i].value = value
		return
	}
	m.add(key, value)
}

// add is Put for a key that is absent.
func (m *Map[K, V]) add(key K, value V) {
	if m.index == nil && len(m.entries) == searchedEntries {
		m.index = map[K]int{}
		for i := range m.entries {
			m.index[m.entries[i].key] = i
		}
	}
	if m.index != nil {
		m.index[key] = len(m.entries)
	}
	m.entries = append(m.entries, entry[K, V]{key, value})
}

// Delete removes key, if present. The last entry takes its position.
func (m *Map[K, V]) Delete(key K) {
	i, ok := m.find(key)
	if !ok {
		return
	}
	last := len(m.entries) - 1
	m.entries[i] = m.entries[last]
	if m.index != nil {
		m.index[m.entries[i].key] = i
	}
	m.entries[last] = entry[K, V]{}
	m.entries = m.entries[:last]
	delete(m.index, key)
}

// clear removes every entry, and keeps the memory.
func (m *Map[K, V]) clear() {
	clear(m.index)
	clear(m.entries)
	m.entries = m.entries[:0]
}

// All visits the entries from the last position to the first, so the loop's
// body may delete the entry that it was given, and is not given those that it
// adds. If it deletes others, it may be given an entry twice.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for i := len(m.entries) - 1; i >= 0; i = min(i, len(m.entries)) - 1 {
			if e := m.entries[i]; !yield(e.key, e.value) {
				return
			}
		}
	}
}

// SortedKeys returns the keys of a Go map in order. It is how the model reads
// the maps that users hand it, such as a message's attributes.
func SortedKeys[K cmp.Ordered, V any](m map[K]V) []K {
	return slices.Sorted(maps.Keys(m))
}
