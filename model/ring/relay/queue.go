package relay

import (
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/ring"
)

// load is the cost of the packets in a queue, and of the bulk among them.
type load struct {
	bytes, bulkBytes int
}

func (l *load) add(packet *ring.Packet, sign int) {
	l.bytes += sign * packet.Cost()
	if packet.Bulk {
		l.bulkBytes += sign * packet.Cost()
	}
}

// of returns the cost of the packets that are of the same class as packet.
func (l *load) of(packet *ring.Packet) int {
	if packet.Bulk {
		return l.bulkBytes
	}
	return l.bytes - l.bulkBytes
}

// queue is what waits for one link. Bulk goes last, and its origins take turns,
// so that neither a large message nor a busy publisher holds up the rest.
type queue struct {
	load
	urgent ordered.Ring[*ring.Packet]
	lanes  ordered.Map[ring.ID, *lane]
	turns  ordered.Ring[*lane]
}

// lane is one origin's bulk, in order.
type lane = ordered.Ring[*ring.Packet]

func (q *queue) push(packet *ring.Packet) {
	q.add(packet, 1)
	if !packet.Bulk {
		q.urgent.Push(packet)
		return
	}
	l := q.lanes.Get(packet.Origin)
	if l == nil {
		l = &lane{}
		q.lanes.Put(packet.Origin, l)
		q.turns.Push(l)
	}
	l.Push(packet)
}

func (q *queue) pop() (packet *ring.Packet) {
	if q.urgent.Len() > 0 {
		packet = q.urgent.Pop()
	} else {
		l := q.turns.Pop()
		packet = l.Pop()
		if l.Len() > 0 {
			q.turns.Push(l)
		} else {
			q.lanes.Delete(packet.Origin)
		}
	}
	q.add(packet, -1)
	return packet
}
