package disk

import (
	"bytes"
	"iter"
	"slices"

	"example.com/tandem/model/machine"
)

// Table is the pairs of a disk. It is a sorted slice, which is quick enough for a simulated backlog.
type Table []pair

type pair struct{ key, value []byte }

// Get returns a key's value, or nil.
func (t Table) Get(key []byte) []byte {
	if at, found := t.find(key); found {
		return t[at].value
	}
	return nil
}

// Pairs yields the keys and values with from <= key < to.
func (t Table) Pairs(from, to []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for _, p := range t.between(from, to) {
			if !yield(p.key, p.value) {
				return
			}
		}
	}
}

// Changes returns the write that would fill an empty disk with the table's pairs.
func (t Table) Changes() (changes machine.Changes) {
	for _, p := range t {
		changes.Add(machine.Put, p.key, p.value)
	}
	return changes
}

func (t Table) find(key []byte) (int, bool) {
	return slices.BinarySearchFunc(t, key, func(p pair, key []byte) int { return bytes.Compare(p.key, key) })
}

func (t Table) between(from, to []byte) Table {
	first, _ := t.find(from)
	end, _ := t.find(to)
	return t[first:max(first, end)]
}

func (t *Table) apply(changes machine.Changes) {
	for change, ok := changes.Next(); ok; change, ok = changes.Next() {
		at, found := t.find(change.Key)
		switch {
		case change.Kind == machine.Put && found:
			(*t)[at].value = change.Value
		case change.Kind == machine.Put:
			*t = slices.Insert(*t, at, pair{change.Key, change.Value})
		case change.Kind == machine.Compact:
		case change.Kind != machine.Delete:
			*t = slices.Delete(*t, at, at+len(t.between(change.Key, change.Value)))
		case found:
			*t = slices.Delete(*t, at, at+1)
		}
	}
}
