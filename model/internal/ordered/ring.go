package ordered

// Ring is a first-in, first-out queue that reuses its memory. The zero value
// is empty.
type Ring[T any] struct {
	slots []T // its length is zero or a power of two
	head  int
	count int
}

// Len returns the number of values.
func (r *Ring[T]) Len() int { return r.count }

// At returns the i'th oldest value. The pointer is good until the next Push.
func (r *Ring[T]) At(i int) *T {
	if i < 0 || i >= r.count {
		panic("ordered: ring index out of range")
	}
	return &r.slots[(r.head+i)&(len(r.slots)-1)]
}

// Push adds value as the newest.
func (r *Ring[T]) Push(value T) {
	if r.count == len(r.slots) {
		grown := make([]T, max(2, 2*r.count))
		n := copy(grown, r.slots[r.head:])
		copy(grown[n:], r.slots[:r.head])
		r.slots, r.head = grown, 0
	}
	r.count++
	*r.At(r.count - 1) = value
}

// Pop removes and returns the oldest value.
func (r *Ring[T]) Pop() T {
	var zero T
	slot := r.At(0)
	value := *slot
	*slot = zero
	r.count--
	r.head = (r.head + 1) & (len(r.slots) - 1)
	if r.count == 0 {
		r.head = 0
	}
	return value
}

// CutFrom removes and returns the values from the i'th oldest on.
func (r *Ring[T]) CutFrom(i int) []T {
	var zero T
	cut := make([]T, r.count-i)
	for n := range cut {
		slot := r.At(i + n)
		cut[n], *slot = *slot, zero
	}
	r.count = i
	return cut
}
