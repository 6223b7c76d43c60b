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
	run := Run{Stream: a.streams[i], Order: a.order + 1, Sequence: a.pushed[i] + 1, Count: rapid.Uint64Range(1, 4).Draw(a.T, "count")}
	run.Buffer = a.pool.Get(100)
	for n := range run.Count {
		record := wire.Record{Payload: binary.AppendUvarint(nil, run.Order+n)}
		run.Buffer.Bytes = record.Append(run.Buffer.Bytes)
	}
	run.Body = run.Buffer.Bytes
	a.pushed[i] += run.Count
	a.order += run.Count
	a.backlog.Push(run)
	run.Buffer.Release()
}

func (a *audit) pop() {
	run := a.backlog.Pop()
	taken := &a.taken[run.Stream.Number]
	if run.Sequence != *taken+1 || run.Count == 0 {
		a.Fatalf("after %d messages of its stream came %+v", *taken, run)
	}
	*taken += run.Count
	if run.Type.IsMark() {
		return
	}
	var record wire.Record
	record.Read(run.Body)
	if order, _ := binary.Uvarint(record.Payload); order != run.Order || order <= a.lastOrder {
		a.Fatalf("message %d came as %d, after %d", order, run.Order, a.lastOrder)
	}
	if a.backlog.conflate && *taken != a.pushed[run.Stream.Number] {
		a.Fatalf("conflation gave a stale message")
	}
	a.lastOrder = run.Order + run.Count - 1
	run.Buffer.Release()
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
				if a.backlog.Shed(limit); a.backlog.Bytes() > max(limit, wire.RunOverhead+16) {
					t.Fatalf("%d bytes are left after shedding to %d", a.backlog.Bytes(), limit)
				}
			default:
				a.push()
			}
			if a.backlog.conflate && a.backlog.runs.Len() > 2*len(a.streams)+1 {
				t.Fatalf("%d slots hold %d topics", a.backlog.runs.Len(), len(a.streams))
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
		backlog.Mark(Run{Stream: &Stream{StreamKey: StreamKey{Number: number}}, Type: wire.RunLost, Sequence: 1, Count: 1})
	}
	if first := backlog.Pop(); first.Type != wire.RunDoubt || first.Count != 3 || backlog.Marks() != 2 {
		t.Errorf("got %+v, and %d more", first, backlog.Marks())
	}
}

func TestPoolRecyclesAndNeverGivesTooLittle(t *testing.T) {
	var pool Pool
	for _, size := range []int{0, 1, 72, 73, 128, 1 << 16, 1<<16 + 1<<13 + 1, 20 << 20} {
		buffer := pool.Get(size)
		if cap(buffer.Bytes) < size || cap(buffer.Bytes) > max(72, 2*size) {
			t.Errorf("asked for %d bytes and got %d", size, cap(buffer.Bytes))
		}
		if buffer.Release(); size < maxPoolBytes && pool.Get(size) != buffer {
			t.Errorf("a buffer of %d bytes was not reused", size)
		}
	}
}
