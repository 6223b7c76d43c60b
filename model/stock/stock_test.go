package stock

import (
	"bytes"
	"fmt"
	"testing"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

const sourceConn, sinkConn = 2, 4

// bench is a broker with one stock socket on each side, and no driver.
type bench struct {
	*broker.Broker
	service *Service
	out     machine.Outgoing
	closed  map[machine.ConnID]bool
}

func newBench(t testing.TB, adjust func(*wire.Terms)) *bench {
	config := broker.DefaultConfig()
	config.Grace = 0
	adjust(&config.Terms)
	core, err := broker.New(config)
	if err != nil {
		t.Fatal(err)
	}
	b := &bench{Broker: core, closed: map[machine.ConnID]bool{}}
	if b.service, err = New(core, DefaultConfig()); err != nil {
		t.Fatal(err)
	}
	b.Handle(0, machine.Event{Kind: machine.Tick})
	b.Handle(0, machine.Event{Kind: machine.Accepted, Conn: sourceConn, Port: machine.XSub})
	b.Handle(0, machine.Event{Kind: machine.Accepted, Conn: sinkConn, Port: machine.XPub})
	return b
}

// feed returns how many bytes the subscriber is then sent.
func (b *bench) feed(conn machine.ConnID, data []byte) (sent int) {
	b.Handle(0, machine.Event{Kind: machine.Received, Conn: conn, Data: data})
	for b.PollSend(0, sinkConn, &b.out); b.out.Len() > 0; b.PollSend(0, sinkConn, &b.out) {
		sent += b.out.Len()
	}
	for effect, ok := b.PollEffect(); ok; effect, ok = b.PollEffect() {
		if effect.Kind == machine.Close {
			b.closed[effect.Conn] = true
		}
	}
	return sent
}

func frames(bodies ...string) (data []byte) {
	for i, body := range bodies {
		data = append(wire.AppendHeader(data, moreIf(i < len(bodies)-1), len(body)), body...)
	}
	return data
}

// everyShape is a read whose topic and shape change with each message.
func everyShape() (data []byte) {
	for i := range 100 {
		data = append(data, frames(fmt.Sprint("a/", i%7), "payload", "extra")...)
		data = append(data, frames(fmt.Sprint("a ", i))...)
		data = append(data, frames(fmt.Sprint("b", i))...)
	}
	return data
}

type runCounter struct{ messages uint64 }

func (c *runCounter) Deliver(batch flow.Batch) { c.messages += batch.Count }
func (*runCounter) Full() bool                 { return false }

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	b, data, tap := newBench(t, func(*wire.Terms) {}), everyShape(), &runCounter{}
	b.feed(sinkConn, frames("\x01a"))
	if err := b.AddObserver(prefixFilter("a/"), tap); err != nil {
		t.Fatal(err)
	}
	if sent := b.feed(sourceConn, data); sent == 0 || tap.messages != 100 {
		t.Fatalf("the socket got %d bytes and the tap %d messages", sent, tap.messages)
	}
	if count := testing.AllocsPerRun(20, func() { b.feed(sourceConn, data) }); count > 0 {
		t.Errorf("a read of 300 messages allocates %v times", count)
	}
}

func TestPeersBeyondALimitAreClosed(t *testing.T) {
	for name, bad := range map[string]struct {
		conn machine.ConnID
		data []byte
	}{
		"a frame that claims a terabyte": {sourceConn, wire.AppendHeader(nil, 0, 1<<40)},
		"endless empty frames":           {sourceConn, bytes.Repeat([]byte{wire.FlagMore, 0}, maxFrames+1)},
		"a message in many large frames": {sourceConn, frames(string(make([]byte, 150)), string(make([]byte, 150)))},
		"too many prefixes":              {sinkConn, bytes.Join([][]byte{frames("\x01a"), frames("\x01b"), frames("\x01c")}, nil)},
		"too long a prefix":              {sinkConn, frames("\x01" + string(make([]byte, 101)))},
	} {
		b := newBench(t, func(terms *wire.Terms) { terms.PayloadBytes, terms.TopicBytes, terms.Filters = 100, 100, 2 })
		if b.feed(bad.conn, bad.data); !b.closed[bad.conn] || len(b.closed) != 1 || b.service.prefixes.Len() > 0 {
			t.Errorf("%s: closed %v, with %d prefixes left", name, b.closed, b.service.prefixes.Len())
		}
	}
}

func TestEndlessTopicsAndPingsTakeBoundedMemory(t *testing.T) {
	const limit = 8
	b, tap := newBench(t, func(terms *wire.Terms) { terms.Topics = limit }), &runCounter{}
	if err := b.AddObserver(prefixFilter(""), tap); err != nil {
		t.Fatal(err)
	}
	for i := range 1000 {
		b.feed(sourceConn, append(frames(fmt.Sprint(i), ""), "\x04\x07\x04PING\x00\x00"...))
	}
	routes := 0
	for range b.Hub().Routes(prefixFilter("")) {
		routes++
	}
	if control := len(b.service.sources.At(0).control); routes != limit || tap.messages != 1000 || control > 2*maxControlBytes {
		t.Errorf("%d topics are open, %d messages came through, and %d bytes of PONGs wait", routes, tap.messages, control)
	}
}

func FuzzAnyBytesOnEitherSide(f *testing.F) {
	f.Add(frames("\x01a "), everyShape()[:200], uint8(7))
	f.Add([]byte("\x04\x0a\x09SUBSCRIBE"), frames("", "", ""), uint8(1))
	f.Fuzz(func(t *testing.T, upstream, downstream []byte, cut uint8) {
		b := newBench(t, func(*wire.Terms) {})
		if err := b.AddObserver(prefixFilter(""), &runCounter{}); err != nil {
			t.Fatal(err)
		}
		b.feed(sinkConn, upstream)
		at := min(int(cut), len(downstream))
		if sent := b.feed(sourceConn, downstream[:at]) + b.feed(sourceConn, downstream[at:]); sent > len(downstream) {
			t.Errorf("%d bytes in became %d bytes out", len(downstream), sent)
		}
	})
}

func BenchmarkStockToStock(b *testing.B) {
	const messages = 1000
	bench, data := newBench(b, func(*wire.Terms) {}), bytes.Repeat(frames("topic", string(make([]byte, 64))), messages)
	bench.feed(sinkConn, frames("\x01topic"))
	for b.Loop() {
		bench.feed(sourceConn, data)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*messages), "ns/message")
}
