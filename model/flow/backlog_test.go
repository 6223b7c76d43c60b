package flow

import (
	"encoding/binary"
	"testing"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// audit follows a few streams through a backlog.
type audit struct {
	*rapid.T
	backlog Backlog
	pool    Pool
	streams []*Stream
	// pushed and taken are how far each stream has gone in and come out.
	pushed, taken    [3]uint64
	order, lastOrder uint64
}

func (a *audit) push() {
	i := rapid.IntRange(0, 2).Draw(a.T, "stream")
	batch := Batch{Stream: a.streams[i], Order: a.order + 1, Sequence: a.pushed[i] + 1, Count: rapid.Uint64Range(1, 4).Draw(a.T, "count")}
	batch.Buffer = a.pool.Get(100)
	for n := range batch.Count {
		record := wire.Record{Payload: binary.AppendUvarint(nil, batch.Order+n)}
		batch.Buffer.Bytes = record.Append(batch.Buffer.Bytes)
	}
	batch.Body = batch.Buffer.Bytes
	a.pushed[i] += batch.Count
	a.order += batch.Count
	a.backlog.Push(batch)
	batch.Buffer.Release()
}

func (a *audit) pop() {
	batch := a.backlog.Pop()
	taken := &a.taken[batch.Stream.Number]
	if batch.Sequence != *taken+1 || batch.Count == 0 {
		a.Fatalf("after %d messages of its stream came %+v", *taken, batch)
	}
	*taken += batch.Count
	if batch.Type.IsMark() {
		return
	}
	var record wire.Record
	record.Read(batch.Body)
	if order, _ := binary.Uvarint(record.Payload); order != batch.Order || order <= a.lastOrder {
		a.Fatalf("message %d came as %d, after %d", order, batch.Order, a.lastOrder)
	}
	if a.backlog.conflate && *taken != a.pushed[batch.Stream.Number] {
		a.Fatalf("conflation gave a stale message")
	}
	a.lastOrder = batch.Order + batch.Count - 1
	batch.Buffer.Release()
}

func TestBacklogAccountsForEveryMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := &audit{T: t, backlog: NewBacklog(message.Overflow(rapid.IntRange(0, 2).Draw(t, "policy")), DefaultMarks)}
		for i, name := range []string{"a", "b", "c"} {
			a.streams = append(a.streams, &Stream{StreamKey: StreamKey{Number: uint64(i)}, Topic: name})
		}
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, 5), 0, 200).Draw(t, "steps") {
			switch {
			case step == 0 && !a.backlog.Empty():
				a.pop()
			case step == 1:
				limit := rapid.IntRange(1, 600).Draw(t, "limit")
				a.backlog.Shed(limit)
				if a.backlog.Bytes() > max(limit, wire.BatchOverhead+16) {
					t.Fatalf("%d bytes are left after shedding to %d", a.backlog.Bytes(), limit)
				}
			default:
				a.push()
			}
			if a.backlog.conflate && a.backlog.batches.Len() > 2*len(a.streams)+1 {
				t.Fatalf("%d slots hold %d topics", a.backlog.batches.Len(), len(a.streams))
			}
		}
		for !a.backlog.Empty() {
			a.pop()
		}
		if a.taken != a.pushed || a.backlog.Bytes() != 0 {
			t.Fatalf("pushed %v, got %v, with %d bytes left", a.pushed, a.taken, a.backlog.Bytes())
		}
	})
}

func TestMarksBeyondTheLimitBecomeDoubt(t *testing.T) {
	backlog := NewBacklog(message.Drop, 2)
	for number := range uint64(5) {
		backlog.Mark(Batch{Stream: &Stream{StreamKey: StreamKey{Number: number}}, Type: wire.BatchLost, Sequence: 1, Count: 1})
	}
	if first := backlog.Pop(); first.Type != wire.BatchDoubt || first.Count != 3 || backlog.marks.len() != 2 {
		t.Errorf("got %+v, and %d more", first, backlog.marks.len())
	}
}

func TestPoolRecyclesAndNeverGivesTooLittle(t *testing.T) {
	var pool Pool
	for _, size := range []int{0, 1, 72, 73, 128, 1 << 16, 1<<16 + 1<<13 + 1, 20 << 20} {
		buffer := pool.Get(size)
		if cap(buffer.Bytes) < size || cap(buffer.Bytes) > max(72, 2*size) {
			t.Errorf("asked for %d bytes and got %d", size, cap(buffer.Bytes))
		}
		buffer.Release()
		if size < maxPoolBytes && pool.Get(size) != buffer {
			t.Errorf("a buffer of %d bytes was not reused", size)
		}
	}
}
