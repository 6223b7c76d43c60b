package circuit

import (
	"bytes"
	"cmp"
	"slices"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/ring/relay"
	"example.com/tandem/model/wire"
)

// outbox gathers what the circuits send between two calls of Pump, and makes one packet
// of the segments that have the same body.
type outbox struct {
	packets []*outgoing
	// batches and frames give equal content the same memory, so that byBody can
	// recognize it by its address.
	batches map[batchKey][][]byte
	frames  []byte
	byBody  map[bodyKey]*outgoing
	// rank is that of the last segment added, which was for the circuit in last.
	rank uint64
	last key

	scratch machine.Outgoing
	frame   []byte
}

// outgoing is a packet and its place in the outbox. Ranks rise along each
// circuit's sequence, so sharing seldom makes a receiver put segments in order.
type outgoing struct {
	ring.Packet
	rank uint64
}

// batchKey names a batch. It needs no publisher, since all are this client's own.
type batchKey struct {
	kind                    wire.BatchType
	stream, sequence, count uint64
	// bodyOnly says that each circuit sends a head of its own.
	bodyOnly bool
}

type bodyKey struct {
	kind  ring.Type
	bulk  bool
	first *byte
}

// share returns a Batch frame on channel 0, cut into packet bodies.
func (o *outbox) share(batch *wire.Batch, topic, sender string) [][]byte {
	k := batchKey{batch.Type, batch.Stream, batch.Sequence, batch.Count, false}
	if bodies, ok := o.batches[k]; ok {
		return bodies
	}
	neutral := *batch
	neutral.Channel = 0
	var head [128]byte
	return o.cut(k, slices.Concat(neutral.AppendHead(head[:0], topic, sender), batch.Body))
}

// shareBody is share for the batch's body alone.
func (o *outbox) shareBody(batch *wire.Batch) [][]byte {
	k := batchKey{batch.Type, batch.Stream, batch.Sequence, batch.Count, true}
	if bodies, ok := o.batches[k]; ok {
		return bodies
	}
	return o.cut(k, bytes.Clone(batch.Body))
}

func (o *outbox) cut(k batchKey, frame []byte) [][]byte {
	if o.batches == nil {
		o.batches = map[batchKey][][]byte{}
	}
	o.batches[k] = slices.Collect(slices.Chunk(frame, ring.MaxBodyBytes))
	return o.batches[k]
}

// intern returns a copy of frames: the last one again, if that is the same.
func (o *outbox) intern(frames []byte) []byte {
	if !bytes.Equal(frames, o.frames) {
		o.frames = bytes.Clone(frames)
	}
	return o.frames
}

func (o *outbox) add(seg segment, target ring.Target) {
	if circuit := (key{target.Node, target.Circuit}); circuit != o.last {
		o.last, o.rank = circuit, 0
	}
	k := bodyKey{kind: seg.kind, bulk: seg.bulk}
	if len(seg.body) > 0 {
		k.first = &seg.body[0]
	}
	shared := o.byBody[k]
	if shared == nil {
		shared = &outgoing{Packet: ring.Packet{Type: seg.kind, Bulk: seg.bulk, Body: seg.body}}
		if o.byBody == nil {
			o.byBody = map[bodyKey]*outgoing{}
		}
		o.byBody[k] = shared
		o.packets = append(o.packets, shared)
	}
	shared.Targets = append(shared.Targets, target)
	shared.rank = max(shared.rank, o.rank+1)
	o.rank = shared.rank
}

func (o *outbox) flush(node *relay.Node) {
	if len(o.packets) == 0 {
		return
	}
	// A probe must not get ahead of the segments that it asks about.
	slices.SortStableFunc(o.packets, func(x, y *outgoing) int { return cmp.Compare(x.sortKey(), y.sortKey()) })
	for _, p := range o.packets {
		p.Origin = node.ID()
		node.Send(&p.Packet)
	}
	clear(o.packets)
	clear(o.batches)
	clear(o.byBody)
	o.packets, o.frames, o.last = o.packets[:0], nil, key{}
}

func (p *outgoing) sortKey() uint64 {
	if p.Type == ring.Probe {
		return ^uint64(0)
	}
	return p.rank
}
