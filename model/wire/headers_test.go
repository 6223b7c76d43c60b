package wire

import (
	"bytes"
	"slices"
	"testing"

	"example.com/tandem/model/message"
)

// Every message with a header passes through these, in the broker and in clients.
func TestReadingHeadersAllocatesNothing(t *testing.T) {
	record := Record{Headers: AppendHeaders(nil, &message.Message{Priority: 3, Framing: message.Spaced})}
	var m message.Message
	allocations := testing.AllocsPerRun(10, func() {
		if record.Check(1) == nil {
			record.Fill(&m)
		}
	})
	if allocations != 0 || m.Priority != 3 || m.Framing != message.Spaced {
		t.Errorf("got priority %d and framing %v, with %v allocations", m.Priority, m.Framing, allocations)
	}
}

func TestRecordKeepsEveryFrame(t *testing.T) {
	large := bytes.Repeat([]byte("x"), 3*MaxHeaderBytes)
	sent := message.Message{Topic: "t", Payload: []byte("p"), Framing: message.Spaced, Extra: [][]byte{{}, large, {0}}, ReplyTo: "r"}
	record := Record{Headers: AppendHeaders(nil, &sent), Payload: sent.Payload}
	var read Record
	read.Read(record.Append(nil))
	got := message.Message{Topic: "t"}
	read.Fill(&got)
	if want := [][]byte{[]byte("t p"), {}, large, {0}}; !slices.EqualFunc(got.Frames(), want, bytes.Equal) || got.ReplyTo != "r" {
		t.Errorf("got frames %.20q and reply topic %q", got.Frames(), got.ReplyTo)
	}
	if size := len(large) + 2; !read.Fits(size) || read.Fits(size-1) {
		t.Errorf("extra frames do not count as exactly their content against the limit on payload")
	}
	crowded := Record{Headers: AppendShape(nil, message.Multipart, make([][]byte, MaxHeaderBytes/2+1))}
	if crowded.Fits(1 << 30) {
		t.Error("there is no limit on empty frames")
	}
}
