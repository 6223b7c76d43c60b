package wire

import (
	"bytes"
	"slices"
	"testing"

	"example.com/tandem/model/message"
)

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
