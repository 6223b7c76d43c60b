package flow

import (
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/wire"
)

// marks is a queue of losses. Losses that adjoin on a stream are merged into one mark.
type marks struct {
	limit  int
	queue  ordered.Ring[Batch]
	popped uint64               // the position of the queue's front
	newest map[StreamKey]uint64 // the position of each stream's last mark
	// doubt stands for all the marks that came while the queue was at its limit.
	doubt Batch
}

func (m *marks) len() int {
	if m.doubt.Stream != nil {
		return m.queue.Len() + 1
	}
	return m.queue.Len()
}

func (m *marks) add(mark Batch) {
	if at, ok := m.newest[mark.Stream.StreamKey]; ok && mark.Type == wire.BatchLost {
		if last := m.queue.At(int(at - m.popped)); last.Type == wire.BatchLost && last.Sequence+last.Count == mark.Sequence {
			last.Count += mark.Count
			return
		}
	}
	if m.queue.Len() >= m.limit || mark.Type == wire.BatchDoubt {
		if m.doubt.Stream == nil {
			m.doubt = Batch{Stream: &Stream{}, Type: wire.BatchDoubt, Order: mark.Order}
		}
		m.doubt.Count += mark.Count
		return
	}
	if m.newest == nil {
		m.newest = map[StreamKey]uint64{}
	}
	m.newest[mark.Stream.StreamKey] = m.popped + uint64(m.queue.Len())
	m.queue.Push(mark)
}

// at returns the i'th mark. Doubt comes first, as it is the worse news.
func (m *marks) at(i int) *Batch {
	if m.doubt.Stream == nil {
		return m.queue.At(i)
	}
	if i == 0 {
		return &m.doubt
	}
	return m.queue.At(i - 1)
}

func (m *marks) pop() Batch {
	if doubt := m.doubt; doubt.Stream != nil {
		m.doubt = Batch{}
		return doubt
	}
	mark := m.queue.Pop()
	if m.newest[mark.Stream.StreamKey] == m.popped {
		delete(m.newest, mark.Stream.StreamKey)
	}
	m.popped++
	return mark
}
