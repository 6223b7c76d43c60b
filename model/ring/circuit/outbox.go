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

// outbox gathers what the circuits send between two pumps, and makes one packet
// of the pieces that have the same body.
type outbox struct {
	packets []*outgoing
	// runs and frames give equal content the same memory, by which byBody knows it.
	runs   map[runKey][][]byte
	frames []byte
	byBody map[bodyKey]*outgoing
	// rank is that of the last piece added, which was for the circuit in last.
	rank uint64
	last key

	scratch machine.Outgoing
	frame   []byte
}

// outgoing is a packet and its place in the outbox. Ranks rise along each
// circuit's sequence, so sharing seldom makes a receiver put pieces in order.
type outgoing struct {
	ring.Packet
	rank uint64
}

// runKey names a run among those of the one publisher that a client is.
type runKey struct {
	kind                    wire.BatchType
	stream, sequence, count uint64
}

type bodyKey struct {
	kind  ring.Type
	bulk  bool
	first *byte
}

// share returns a Run frame for no channel in particular, cut into bodies.
func (o *outbox) share(batch *wire.Batch, topic, sender string) [][]byte {
	k := runKey{batch.Type, batch.Stream, batch.Sequence, batch.Count}
	if bodies, ok := o.runs[k]; ok {
		return bodies
	}
	neutral := *batch
	neutral.Channel = 0
	var head [128]byte
	frame := slices.Concat(neutral.AppendHead(head[:0], topic, sender), batch.Body)
	if o.runs == nil {
		o.runs = map[runKey][][]byte{}
	}
	o.runs[k] = slices.Collect(slices.Chunk(frame, ring.MaxBodyBytes))
	return o.runs[k]
}

// intern returns a copy of frames: the last one again, if that is the same.
func (o *outbox) intern(frames []byte) []byte {
	if !bytes.Equal(frames, o.frames) {
		o.frames = bytes.Clone(frames)
	}
	return o.frames
}

func (o *outbox) add(p piece, target ring.Target) {
	if circuit := (key{target.Node, target.Circuit}); circuit != o.last {
		o.last, o.rank = circuit, 0
	}
	k := bodyKey{kind: p.kind, bulk: p.bulk}
	if len(p.body) > 0 {
		k.first = &p.body[0]
	}
	shared := o.byBody[k]
	if shared == nil {
		shared = &outgoing{Packet: ring.Packet{Type: p.kind, Bulk: p.bulk, Body: p.body}}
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
	// A probe must not get ahead of the pieces that it asks about.
	slices.SortStableFunc(o.packets, func(x, y *outgoing) int { return cmp.Compare(x.place(), y.place()) })
	for _, p := range o.packets {
		p.Origin = node.ID()
		node.Send(&p.Packet)
	}
	clear(o.packets)
	clear(o.runs)
	clear(o.byBody)
	o.packets, o.frames, o.last = o.packets[:0], nil, key{}
}

func (p *outgoing) place() uint64 {
	if p.Type == ring.Probe {
		return ^uint64(0)
	}
	return p.rank
}
