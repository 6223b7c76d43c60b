package ordered

import "math/bits"

// Shortcut stands in front of a large map whose keys are mostly consecutive numbers. Finding a value
// there takes one load from a compact table, where the map takes several that miss the processor's
// cache. Numbers can share a slot, so the caller checks what it finds. The zero value is empty.
type Shortcut[V any] struct{ slots []*V }

// Get returns the last value that was put under that number or one that shares its slot, or nil.
func (s *Shortcut[V]) Get(number uint64) *V {
	if len(s.slots) == 0 {
		return nil
	}
	return s.slots[number&uint64(len(s.slots)-1)]
}

// Put sets a number's slot. The table starts afresh if it is too small for a map of that size.
func (s *Shortcut[V]) Put(number uint64, value *V, size int) {
	if size >= len(s.slots) {
		s.slots = make([]*V, 2<<bits.Len(uint(size)))
	}
	s.slots[number&uint64(len(s.slots)-1)] = value
}

// Forget empties a number's slot.
func (s *Shortcut[V]) Forget(number uint64) {
	if len(s.slots) > 0 {
		s.slots[number&uint64(len(s.slots)-1)] = nil
	}
}

// Clear empties every slot.
func (s *Shortcut[V]) Clear() { clear(s.slots) }
