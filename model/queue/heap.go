package queue

import "container/heap"

// heapOrder says what a messageHeap gives out first. A message may be in one heap of each order.
type heapOrder uint8

const (
	oldestFirst  heapOrder = iota // by place
	soonestFirst                  // by the end of the back-off
	heapOrders
)

// messageHeap implements heap.Interface.
type messageHeap struct {
	order heapOrder
	items []*cachedMessage
	bytes int64
}

func (q *messageHeap) Len() int { return len(q.items) }

func (q *messageHeap) Less(i, j int) bool {
	if q.order == soonestFirst {
		return q.items[i].Progress.NotBefore < q.items[j].Progress.NotBefore
	}
	return q.items[i].Place < q.items[j].Place
}

func (q *messageHeap) Swap(i, j int) {
	q.items[i], q.items[j] = q.items[j], q.items[i]
	q.items[i].positions[q.order], q.items[j].positions[q.order] = i, j
}

func (q *messageHeap) Push(item any) {
	m := item.(*cachedMessage)
	m.positions[q.order] = len(q.items)
	q.items, q.bytes = append(q.items, m), q.bytes+m.Message.Size
}

func (q *messageHeap) Pop() any {
	last := len(q.items) - 1
	m := q.items[last]
	q.items[last], q.items, q.bytes = nil, q.items[:last], q.bytes-m.Message.Size
	return m
}

func (q *messageHeap) add(m *cachedMessage) { heap.Push(q, m) }

// first returns nil if the heap is empty.
func (q *messageHeap) first() *cachedMessage {
	if len(q.items) == 0 {
		return nil
	}
	return q.items[0]
}

func (q *messageHeap) has(m *cachedMessage) bool {
	at := m.positions[q.order]
	return at < len(q.items) && q.items[at] == m
}

// remove takes m out, and reports whether it was there.
func (q *messageHeap) remove(m *cachedMessage) bool {
	if !q.has(m) {
		return false
	}
	heap.Remove(q, m.positions[q.order])
	return true
}
