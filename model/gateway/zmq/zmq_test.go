package zmq_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/server"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

const sourceConn, sinkConn, clientConn = 2, 4, 6

// bench is a broker with one stock socket on each side, and no driver.
type bench struct {
	*server.Server
	out    machine.Outgoing
	closed map[machine.ConnID]bool
}

func newBench(t testing.TB, adjust func(*wire.Terms)) *bench {
	config := server.DefaultConfig()
	adjust(&config.Live.Terms)
	return benchOf(t, config)
}

func benchOf(t testing.TB, config server.Config) *bench {
	config.Live.Grace = 0
	s, err := server.New(config)
	if err != nil {
		t.Fatal(err)
	}
	b := &bench{Server: s, closed: map[machine.ConnID]bool{}}
	b.Handle(0, machine.Event{Kind: machine.Tick})
	b.Handle(0, machine.Event{Kind: machine.Accepted, Conn: sourceConn, Port: machine.XSub})
	b.Handle(0, machine.Event{Kind: machine.Accepted, Conn: sinkConn, Port: machine.XPub, Remote: "sink"})
	return b
}

// subscribeNatively adds a native client that subscribes to everything and reads nothing.
func (b *bench) subscribeNatively() {
	b.Handle(0, machine.Event{Kind: machine.Accepted, Conn: clientConn})
	spec := wire.Spec{Subscription: 1, Version: 1, Filters: []topic.Filter{access.Everything}, QueueBytes: 1 << 20, Stall: time.Second}
	b.feed(clientConn, wire.Append(wire.Append(nil, &wire.Hello{Version: wire.Version, From: 1, Attempt: 1}), &wire.Subscribe{Spec: spec}))
}

// queuedNatively counts the messages that wait for that client.
func (b *bench) queuedNatively() (count uint64) {
	for _, feed := range b.Hub().Feeds() {
		for batch := range feed.Unconfirmed() {
			count += batch.Count
		}
	}
	return count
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
		flags := wire.FlagMore
		if i == len(bodies)-1 {
			flags = 0
		}
		data = append(wire.AppendHeader(data, flags, len(body)), body...)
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

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	b, data := newBench(t, func(*wire.Terms) {}), everyShape()
	b.feed(sinkConn, slices.Concat(frames("\x01a/"), frames("\x01a 1"), frames("\x01b")))
	b.feed(sourceConn, data)
	if got := b.Subscription("sink").Delivered; got != 211 {
		t.Fatalf("the socket got %d messages", got)
	}
	if count := testing.AllocsPerRun(20, func() { b.feed(sourceConn, data) }); count > 0 {
		t.Errorf("a read of 300 messages allocates %v times", count)
	}
}

func TestPrefixLongerThanAnyTopicMatchesTheWholeFrame(t *testing.T) {
	b, long := newBench(t, func(*wire.Terms) {}), strings.Repeat("x", 300)
	b.feed(sinkConn, frames("\x01"+long+"a"))
	if sent := b.feed(sourceConn, slices.Concat(frames(long+"b"), frames(long+"a!"))); sent != len(frames(long+"a!")) {
		t.Errorf("the socket got %d bytes", sent)
	}
}

func TestPeersBeyondALimitAreClosed(t *testing.T) {
	for name, bad := range map[string]struct {
		conn machine.ConnID
		data []byte
	}{
		"a frame that claims a terabyte": {sourceConn, wire.AppendHeader(nil, 0, 1<<40)},
		"endless empty frames":           {sourceConn, bytes.Repeat([]byte{wire.FlagMore, 0}, 8193)},
		"a message in many large frames": {sourceConn, frames(string(make([]byte, 150)), string(make([]byte, 150)))},
		"too many prefixes":              {sinkConn, bytes.Join([][]byte{frames("\x01a"), frames("\x01b"), frames("\x01c")}, nil)},
		"too long a prefix":              {sinkConn, frames("\x01" + string(make([]byte, 101)))},
	} {
		b := newBench(t, func(terms *wire.Terms) { terms.PayloadBytes, terms.TopicBytes, terms.Filters = 100, 100, 2 })
		b.feed(bad.conn, bad.data)
		if left := b.Subscription("sink"); !b.closed[bad.conn] || len(b.closed) != 1 || left.Subscriber != 0 {
			t.Errorf("%s: closed %v, and left the subscription %+v", name, b.closed, left)
		}
	}
}

func TestEndlessTopicsAndPingsTakeBoundedMemory(t *testing.T) {
	const limit = 8
	b := newBench(t, func(terms *wire.Terms) { terms.Topics = limit })
	b.subscribeNatively()
	for i := range 1000 {
		b.feed(sourceConn, append(frames(fmt.Sprint(i), ""), "\x04\x07\x04PING\x00\x00"...))
	}
	routes := 0
	for range b.Hub().Routes(access.Everything) {
		routes++
	}
	b.PollSend(0, sourceConn, &b.out)
	if routes != limit || b.queuedNatively() != 1000 || b.out.Len() > 2<<10 {
		t.Errorf("%d topics are open, %d messages came through, and %d bytes of PONGs wait", routes, b.queuedNatively(), b.out.Len())
	}
}

func FuzzAnyBytesOnEitherSide(f *testing.F) {
	f.Add(frames("\x01a "), everyShape()[:200], uint8(7))
	f.Add([]byte("\x04\x0a\x09SUBSCRIBE"), frames("", "", ""), uint8(1))
	f.Fuzz(func(t *testing.T, upstream, downstream []byte, cut uint8) {
		b := newBench(t, func(*wire.Terms) {})
		b.subscribeNatively()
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

// manyTopics is a read in the shape of ZeroMQ's weather example, whose topic changes with each message.
func manyTopics(messages int) (data []byte) {
	for i := range messages {
		data = append(data, frames(fmt.Sprint(10000+i%100, " 72 40"))...)
	}
	return data
}

func TestMessagesOnManyTopicsCostAboutTheirSizeInAQueue(t *testing.T) {
	b, data := newBench(t, func(*wire.Terms) {}), manyTopics(5000)
	b.feed(sinkConn, frames("\x01"))
	b.Handle(0, machine.Event{Kind: machine.Received, Conn: sourceConn, Data: data})
	if queued := b.Subscription("sink").QueuedBytes; queued < len(data) || queued > len(data)*11/10 {
		t.Errorf("%d bytes count as %d", len(data), queued)
	}
	if sent := b.feed(sourceConn, nil); sent != len(data) {
		t.Errorf("%d bytes in became %d bytes out", len(data), sent)
	}
}

func TestASourceThatIsPausedBeforeItsFirstPingIsKeptAlive(t *testing.T) {
	b := newBench(t, func(*wire.Terms) {})
	b.feed(sinkConn, frames("\x01"))
	b.PollSend(0, sourceConn, &b.out)
	for _, data := range [][]byte{frames("fills the queue", string(make([]byte, 9<<20))), []byte("\x04\x07\x04PING\x00\x00")} {
		b.Handle(0, machine.Event{Kind: machine.Received, Conn: sourceConn, Data: data})
	}
	pongs := 0
	for now := machine.Time(0); now < machine.Time(time.Second/2); now = b.Deadline() {
		b.Handle(now, machine.Event{Kind: machine.Tick})
		b.PollSend(now, sourceConn, &b.out)
		pongs += bytes.Count(b.out.Buffer, []byte("PONG"))
	}
	if pongs < 5 {
		t.Errorf("the source got %d PONGs in half a second", pongs)
	}
}

func BenchmarkManyTopics(b *testing.B) {
	const messages = 1000
	bench, data := newBench(b, func(*wire.Terms) {}), manyTopics(messages)
	bench.feed(sinkConn, frames("\x01100"))
	for b.Loop() {
		bench.feed(sourceConn, data)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*messages), "ns/message")
}

func TestAPublisherThatReadsNothingIsOwedOnlyTheNetEffectOfAFlood(t *testing.T) {
	const kept, changes = 10_000, 200_000
	config := server.DefaultConfig()
	config.Stock.ForwardSubscriptions = true
	b := benchOf(t, config)
	for i := range changes {
		data := frames(fmt.Sprint("\x01topic ", i))
		if i%(changes/kept) != 0 {
			data = append(data, frames(fmt.Sprint("\x00topic ", i))...)
		}
		b.feed(sinkConn, data)
	}
	asked, heard := map[string]bool{}, 0
	for b.PollSend(0, sourceConn, &b.out); b.out.Len() > 0; b.PollSend(0, sourceConn, &b.out) {
		for data := b.out.Buffer; len(data) > 0; heard++ {
			frame, _, _ := new(wire.Splitter).Next(&data, len(data))
			if prefix := string(frame.Body[1:]); frame.Body[0] == 1 {
				asked[prefix] = true
			} else {
				delete(asked, prefix)
			}
		}
	}
	if len(asked) != kept || heard > changes/4 {
		t.Errorf("the publisher heard %d changes, and is asked for %d prefixes", heard, len(asked))
	}
}
