// Package fifo is a queue that reuses its memory.
package fifo

// Queue is a first-in, first-out queue. Its zero value is empty.
type Queue[T any] struct {
	items []T
	head  int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.items) - q.head }

// Items returns the items, oldest first. They stay in place until the next Push.
func (q *Queue[T]) Items() []T { return q.items[q.head:] }

// Push adds items at the back.
func (q *Queue[T]) Push(items ...T) {
	if len(q.items)+len(items) > cap(q.items) && q.head >= q.Len() {
		q.items, q.head = q.items[:copy(q.items, q.Items())], 0
	}
	q.items = append(q.items, items...)
}

// Pop removes and returns the oldest item.
func (q *Queue[T]) Pop() T {
	item := q.items[q.head]
	q.Drop(1)
	return item
}

// Drop removes the n oldest items and zeroes their memory.
func (q *Queue[T]) Drop(n int) {
	clear(q.items[q.head : q.head+n])
	q.head += n
	if q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
}

// Truncate keeps only the n oldest items.
func (q *Queue[T]) Truncate(n int) { q.items = q.items[:q.head+n] }
