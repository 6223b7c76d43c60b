package relay

import (
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
)

// Packets fall into classes, and a higher class goes first. Bulk has one for each urgency,
// and the last is for all other packets.
const (
	controlClass = int(message.MaxUrgency) + 1
	classes      = controlClass + 1
)

func classOf(packet *ring.Packet) int {
	if !packet.Bulk {
		return controlClass
	}
	return int(packet.Type.Urgency())
}

// load is the cost of the packets in a queue, in all and by class.
type load struct {
	bytes   int
	byClass [classes]int
}

func (l *load) add(packet *ring.Packet, sign int) {
	l.bytes += sign * packet.Cost()
	l.byClass[classOf(packet)] += sign * packet.Cost()
}

// of returns the cost of the packets that are of the same class as packet.
func (l *load) of(packet *ring.Packet) int { return l.byClass[classOf(packet)] }

// queue is what waits for one link. Within a class of bulk, origins take turns, so that
// neither a large message nor a busy publisher holds up the rest.
type queue struct {
	load
	lanes ordered.Map[laneKey, *lane]
	turns [classes]ordered.Ring[*lane]
}

// lane is the packets of one laneKey, in order.
type lane = ordered.Ring[*ring.Packet]

type laneKey struct {
	class  int
	origin ring.ID
}

func laneOf(packet *ring.Packet) laneKey {
	if !packet.Bulk {
		return laneKey{class: controlClass}
	}
	return laneKey{classOf(packet), packet.Origin}
}

func (q *queue) push(packet *ring.Packet) {
	q.add(packet, 1)
	key := laneOf(packet)
	l := q.lanes.Get(key)
	if l == nil {
		l = &lane{}
		q.lanes.Put(key, l)
		q.turns[key.class].Push(l)
	}
	l.Push(packet)
}

func (q *queue) pop() *ring.Packet {
	class := controlClass
	for q.turns[class].Len() == 0 {
		class--
	}
	l := q.turns[class].Pop()
	packet := l.Pop()
	if l.Len() > 0 {
		q.turns[class].Push(l)
	} else {
		q.lanes.Delete(laneOf(packet))
	}
	q.add(packet, -1)
	return packet
}
