package ring

import (
	"reflect"
	"slices"
	"testing"

	"example.com/tandem/model/wire"
)

func TestPlaces(t *testing.T) {
	for _, c := range []struct {
		nodes, size int
		want        []int
	}{
		{10, 3, []int{1, 2, 4}},       // node 3 of 1 to 10 has 4, 5 and 7
		{10, 5, []int{1, 2, 4, 6, 8}}, // 16 wraps to 6
		{8, 5, []int{1, 2, 4}},        // 8 and 16 are the node itself
		{3, 32, []int{1, 2}},
		{2, 1, []int{1}},
		{1, 4, nil},
	} {
		if got := Places(c.nodes, c.size); !slices.Equal(got, c.want) {
			t.Errorf("Places(%d, %d) = %v, want %v", c.nodes, c.size, got, c.want)
		}
	}
}

func TestNoRouteIsLongerThanTheHopBound(t *testing.T) {
	for nodes := 2; nodes <= 200; nodes++ {
		if size := DefaultTableSize(nodes); HopBound(nodes, size) != size || 1<<size < nodes || 1<<size >= 2*nodes {
			t.Fatalf("%d nodes have tables of %d and a bound of %d", nodes, size, HopBound(nodes, size))
		}
		for size := 1; size <= 12; size++ {
			places, hops := Places(nodes, size), make([]int, nodes)
			for ahead := 1; ahead < nodes; ahead++ {
				passing, _ := slices.BinarySearch(places, ahead+1)
				hops[ahead] = 1 + hops[ahead-places[passing-1]]
			}
			if longest := slices.Max(hops); longest > HopBound(nodes, size) {
				t.Fatalf("%d nodes with tables of %d take %d hops, over the bound of %d", nodes, size, longest, HopBound(nodes, size))
			}
		}
	}
}

func samples() []wire.Frame {
	entry, failures := Entry{Node: MaxID, Client: 2, Address: "tcp://a:1"}, []Failure{{Node: 3, Cause: "refused"}}
	counts := Counts{Sent: 1, Received: 2, Relayed: 3, SumSent: -4, SumReceived: 5, Acknowledged: 6, MaxHops: 7}
	refusal := wire.Refusal{Code: 2, Text: "no"}
	return []wire.Frame{
		&Join{Node: 1, Address: "tcp://a:1", Explicit: true}, &Joined{Refusal: refusal, Node: 1, Guarded: true},
		&Table{Version: 1, Entries: []Entry{entry}}, &Linked{Version: 1, Failures: failures},
		&Query{Ticket: 1, Client: 2, Member: true}, &Depart{Node: 1, Clean: true}, &Released{Refusal: refusal},
		&Wave{Test: 1, Number: 2, Count: 3, Window: 4, RosterVersion: 5, Nodes: []ID{6}, WindowResets: 7, Over: true},
		&Tally{Test: 1, Wave: 2, Counts: counts, Activity: 3, Idle: true, Unsent: 4, RosterVersion: 5},
		&Command{Call: 1, Verb: Start, Number: 2, Window: 3},
		&Outcome{Call: 1, Refusal: refusal, TableSize: 2, Elapsed: 3, Waves: 4, Rows: []Row{
			{Entry: entry, Name: "n", State: Lost, Version: 1, Table: []ID{2}, Failures: failures, Counts: counts},
		}},
		&Greet{wire.Hello{Version: 1, From: 2, To: 3}}, &Signal{Sign: Pong, Number: 1},
		&Packet{Type: Data, Bulk: true, Origin: 1, Hops: 2, Targets: []Target{{1, 2, 3, 4, 5}}, Body: []byte("body")},
	}
}

func fieldsOf(frame wire.Frame) []byte {
	data := wire.Append(nil, frame)
	raw, _, _ := new(wire.Splitter).Next(&data, len(data))
	return raw.Body[1:]
}

func blank(like wire.Frame) wire.Frame {
	return reflect.New(reflect.TypeOf(like).Elem()).Interface().(wire.Frame)
}

func TestFramesSurviveTheWire(t *testing.T) {
	for i, frame := range samples() {
		fields, decoded := fieldsOf(frame), blank(frame)
		if err := wire.Decode(fields, decoded); err != nil || !reflect.DeepEqual(decoded, frame) || frame.Kind() != KindJoin+wire.Kind(i) {
			t.Errorf("%+v came back as %+v, %v", frame, decoded, err)
		}
		if wire.Decode(fields[:len(fields)-1], blank(frame)) == nil {
			t.Errorf("%T was taken though cut short", frame)
		}
	}
}

func FuzzFrames(f *testing.F) {
	frames := samples()
	for i, frame := range frames {
		f.Add(uint8(i), fieldsOf(frame))
	}
	f.Fuzz(func(t *testing.T, which uint8, fields []byte) {
		first := blank(frames[int(which)%len(frames)])
		if wire.Decode(fields, first) != nil {
			return
		}
		second := blank(first)
		if err := wire.Decode(fieldsOf(first), second); err != nil || !slices.Equal(fieldsOf(first), fieldsOf(second)) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
