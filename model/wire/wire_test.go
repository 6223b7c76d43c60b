package wire_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// samples has a frame of every live kind but Batch, with no field at zero.
func samples() []wire.Frame {
	filter := topic.Filter{Dialect: topic.AMQP, Pattern: "a.#"}
	spec := wire.Spec{Subscription: 1, Version: 2, Filters: []topic.Filter{filter}, Overflow: message.Drop, QueueBytes: 300, Stall: time.Second, Rejoin: true, Group: "g"}
	optedOut := spec
	optedOut.NoRetained = true
	value := wire.Value{Topic: "t", Sender: "s", ID: message.ID{Publisher: 1, Sequence: 2}, Ends: 3, Record: wire.Record{UnixNanos: 4, Headers: []byte("h"), Payload: []byte("p")}}
	held := []wire.Held{{Publisher: 1, Topic: "t", Count: 2}}
	refusal := wire.Refuse(message.ErrLimit)
	return []wire.Frame{
		&wire.Hello{Version: 1, From: 2, To: 3, Attempt: 4, Name: "n", Features: wire.KnowsDetached},
		&wire.Welcome{Version: 1, Mode: message.Direct, Epoch: 1 << 63, Terms: wire.DefaultTerms(), Features: wire.KnowsRealTime},
		&wire.Ready{Limit: 1}, &wire.Heartbeat{}, &wire.Goodbye{Reason: refusal},
		&wire.Register{Stream: 1, Topic: string(bytes.Repeat([]byte("t"), 300)), Address: "a", Next: 2, Late: true, Announce: true, Urgency: 1, NeverWaits: true, Resends: 3},
		&wire.Unregister{Stream: 1}, &wire.Subscribe{Spec: optedOut}, &wire.Unsubscribe{Subscription: 1},
		&wire.Lookup{Filter: filter, Limit: 1}, &wire.Leave{Clean: true, Resent: true},
		&wire.Reply{Refusal: refusal, Found: []message.Registration{{Topic: "t", Publisher: 1, Address: "a"}}, More: true},
		&wire.Expect{Subscriber: 1, Spec: spec, Name: "n"}, &wire.Forget{Subscriber: 1, Subscription: 2, Expired: true},
		&wire.Introduce{Subscription: 1, Version: 2, Publisher: 3, Address: "a", Sender: "s", Late: true, Absent: true, Name: "n"},
		&wire.Dismiss{Subscription: 1, Publisher: 2, Clean: true, Resent: true},
		&wire.Attach{Channel: 1, Subscription: 2, Version: 3, Limit: 4, Load: 5}, &wire.Attached{Channel: 1, Version: 2, Feed: 3},
		&wire.Detach{Subscription: 1, Final: true}, &wire.Ended{Channel: 1},
		&wire.Credit{Channel: 1, Received: 2, Limit: 3, Consuming: true, Urgency: 1, Load: 4}, &wire.Sync{Channel: 300, Urgency: 1},
		&wire.Piece{Urgency: 1, Bytes: []byte("ab")}, &wire.Pieces{Received: 1}, &wire.Clock{Answer: true, Nanoseconds: 1},
		&wire.Inbox{Subscription: 1, Held: held}, &wire.Orphaned{Channel: 1, Held: held},
		&wire.Retaining{Subscription: 1, Version: 2}, &wire.Values{Subscription: 1, Completes: 2, Values: []wire.Value{value}}, &wire.MoreValues{Subscription: 300},
		&wire.Hold{Stream: 1, On: true}, &wire.Forward{Stream: 1, On: true}, &wire.Unrouted{Order: 1},
		&wire.Retire{Channel: 1, Filters: spec.Filters}, &wire.Detached{Channel: 1, Reason: refusal},
		&wire.Remind{Subscriber: 1, Subscription: 2, Topic: "a", Address: "tcp://a:1"},
	}
}

func blank(like wire.Frame) wire.Frame {
	frame, _ := reflect.New(reflect.TypeOf(like).Elem()).Interface().(wire.Frame)
	return frame
}

// fieldsOf returns what follows the kind in one encoded frame.
func fieldsOf(t rapid.TB, encoded []byte) []byte {
	frame, ok, err := new(wire.Splitter).Next(&encoded, 1<<20)
	if !ok || len(encoded) > 0 {
		t.Fatalf("not exactly one frame: %v", err)
	}
	return frame.Body[1:]
}

func TestFramesSurviveTheWire(t *testing.T) {
	for _, want := range samples() {
		fields := fieldsOf(t, wire.Append(nil, want))
		got := blank(want)
		if err := wire.Decode(append(slices.Clone(fields), "a field from a later version"...), got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("sent %+v, got %+v and %v", want, got, err)
		}
		if len(fields) > 0 && !errors.Is(wire.Decode(fields[:len(fields)/2], blank(want)), wire.ErrMalformed) {
			t.Errorf("half of a %s was accepted", want.Kind())
		}
	}
}

// The examples on the wire-protocol page. They may never change.
func TestDocumentedBytes(t *testing.T) {
	record := wire.Record{UnixNanos: 1, Payload: []byte("hi")}
	batch := wire.Batch{Publisher: 7, Stream: 1, Order: 1, Sequence: 1, Count: 1, Body: record.Append(nil)}
	for want, got := range map[string][]byte{
		"0009010107000103626f62":                           wire.Append(nil, &wire.Hello{Version: 1, From: 7, Attempt: 1, Name: "bob"}),
		"001615000007010101010174000100000000000000046869": append(batch.AppendHead(nil, "t", ""), batch.Body...),
	} {
		if hex.EncodeToString(got) != want {
			t.Errorf("got %x, want %s", got, want)
		}
	}
}

func TestMessagesSurviveTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := message.Message{
			Payload: rapid.SliceOfN(rapid.Byte(), 1, 400).Draw(t, "payload"), Time: time.Unix(0, rapid.Int64().Draw(t, "time")),
			ContentType: rapid.String().Draw(t, "type"), ReplyTo: rapid.String().Draw(t, "reply"),
		}
		if rapid.Bool().Draw(t, "has attributes") {
			want.Attributes = rapid.MapOfN(rapid.String(), rapid.String(), 1, 4).Draw(t, "attributes")
		}
		record := wire.Record{UnixNanos: want.Time.UnixNano(), Headers: wire.AppendHeaders(nil, &want), Payload: want.Payload}
		sent := wire.Batch{Order: 1, Sequence: 1, Count: 2, Body: record.Append(record.Append(nil))}

		var batch wire.Batch
		var got message.Message
		err := batch.Decode(fieldsOf(t, append(sent.AppendHead(nil, "t", "s"), sent.Body...)), 400)
		size := record.Read(batch.Body)
		record.Fill(&got)
		if err != nil || size != record.Size() || string(batch.Topic) != "t" || !reflect.DeepEqual(got, want) {
			t.Fatalf("sent %+v, got %+v in %d bytes, and %v", want, got, size, err)
		}
	})
}

func TestAClaimedSizeCostsNoMemory(t *testing.T) {
	var splitter wire.Splitter
	data := append(wire.AppendHeader(nil, 0, 1<<30), "only this much"...)
	if _, ok, err := splitter.Next(&data, 1<<30); ok || err != nil || splitter.Buffered() > 32 {
		t.Errorf("got %v and %v, with %d bytes held", ok, err, splitter.Buffered())
	}
}

func TestPingIsAnsweredWithItsContext(t *testing.T) {
	if got := wire.AppendPong(nil, []byte("\x04PING\x00\x0aabc")); string(got) != "\x04\x08\x04PONGabc" {
		t.Errorf("got %q", got)
	}
	if got := wire.AppendPong(nil, []byte("\x04PING")); got != nil {
		t.Errorf("a cut-off PING got %q", got)
	}
}

func sampleStream() (stream []byte) {
	for _, frame := range samples() {
		stream = wire.Append(stream, frame)
	}
	m := message.Message{ContentType: "x", Attributes: map[string]string{"k": "v"}}
	record := wire.Record{Headers: wire.AppendHeaders(nil, &m), Payload: []byte("payload")}
	batch := wire.Batch{Order: 1, Sequence: 1, Count: 2, Body: record.Append(record.Append(nil))}
	return append(batch.AppendHead(stream, "t", ""), batch.Body...)
}

// split returns the bodies of the frames in stream, read step bytes at a time.
func split(stream []byte, step int) (bodies [][]byte, err error) {
	var splitter wire.Splitter
	for data := range slices.Chunk(stream, step) {
		for {
			frame, ok, err := splitter.Next(&data, 1<<16)
			if err != nil {
				return bodies, err
			}
			if !ok {
				break
			}
			bodies = append(bodies, append([]byte{}, frame.Body...))
		}
	}
	return bodies, nil
}

// checkStream holds for any bytes: how they are cut makes no difference, what
// decodes also encodes to the same thing, and an accepted batch can be read.
func checkStream(t *testing.T, stream []byte, step int) {
	whole, wholeErr := split(stream, len(stream)+1)
	pieces, piecesErr := split(stream, step)
	if !reflect.DeepEqual(whole, pieces) || (wholeErr == nil) != (piecesErr == nil) {
		t.Fatalf("%x gives other frames when read %d bytes at a time", stream, step)
	}
	kinds := samples()
	for _, body := range whole {
		if len(body) == 0 {
			continue
		}
		if wire.Kind(body[0]) == wire.KindBatch {
			checkRun(t, body[1:])
		}
		if i := slices.IndexFunc(kinds, func(f wire.Frame) bool { return f.Kind() == wire.Kind(body[0]) }); i >= 0 {
			first, second := blank(kinds[i]), blank(kinds[i])
			if wire.Decode(body[1:], first) == nil && (wire.Decode(fieldsOf(t, wire.Append(nil, first)), second) != nil || !reflect.DeepEqual(first, second)) {
				t.Fatalf("%x decodes as %+v, and then as %+v", body, first, second)
			}
		}
	}
}

func checkRun(t *testing.T, fields []byte) {
	var batch wire.Batch
	if batch.Decode(fields, 1<<10) != nil || batch.Type.IsMark() {
		return
	}
	for range batch.Count {
		var record wire.Record
		size := record.Read(batch.Body)
		if size == 0 {
			t.Fatalf("batch %x was accepted but cannot be read", fields)
		}
		record.Fill(new(message.Message))
		batch.Body = batch.Body[size:]
	}
}

func FuzzStream(f *testing.F) {
	f.Add(sampleStream(), uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) { checkStream(t, stream, int(step)+1) })
}

func FuzzRun(f *testing.F) {
	bodies, _ := split(sampleStream(), 1)
	f.Add(bodies[len(bodies)-1][1:])
	f.Fuzz(checkRun)
}

// A fixed sample of what the fuzzer does, so that every test run has some.
func TestDamagedStreams(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		stream := sampleStream()
		for range 1 + random.IntN(4) {
			stream[len(stream)-1-random.IntN(1+random.IntN(len(stream)))] = byte(random.Uint32())
		}
		checkStream(t, stream, 1+random.IntN(40))
	}
}
