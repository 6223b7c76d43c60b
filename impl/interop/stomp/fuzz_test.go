package stomp

import (
	"bytes"
	"slices"
	"testing"

	"example.com/tandem/impl/fuzztest"
	"example.com/tandem/model/gateway/stomp"
	"example.com/tandem/model/gateway/stomp/frame"
)

// rewrite reads a stream in pieces of one size, and writes out what it has read.
func rewrite(version frame.Version, stream []byte, piece int) (written []byte, failed bool) {
	reader := frame.Reader{Version: version, MaxBodyBytes: 1 << 10}
	var unread []byte
	for chunk := range slices.Chunk(stream, piece) {
		unread = append(unread, chunk...)
		for {
			f, used, err := reader.Next(unread)
			if err != nil {
				return written, true
			}
			unread = unread[used:]
			if f == nil {
				break
			}
			headers := slices.DeleteFunc(slices.Clone(f.Headers), func(h frame.Header) bool { return h.Name == "content-length" })
			written = frame.Append(written, frame.V12, &frame.Frame{Command: "FRAME", Headers: headers, Body: f.Body})
		}
	}
	return written, false
}

// FuzzSTOMPFrames checks that cutting a stream changes nothing, and that what is written reads back the same.
func FuzzSTOMPFrames(f *testing.F) {
	fuzztest.Bytes(f, func(t *testing.T, input []byte) {
		if opening := stomp.Opening(input); len(opening.Secret) > 0 && !bytes.Contains(input, opening.Secret) {
			t.Errorf("the secret %q is not in the input", opening.Secret)
		}
		for _, version := range []frame.Version{frame.V10, frame.V12} {
			whole, failed := rewrite(version, input, len(input)+1)
			if cut, cutFailed := rewrite(version, input, 1); !bytes.Equal(cut, whole) || cutFailed != failed {
				t.Errorf("read whole it is %q, and a byte at a time %q", whole, cut)
			}
			// Escapes and the content-length can take a frame over a limit.
			if again, failed := rewrite(frame.V12, whole, 7); !bytes.HasPrefix(whole, again) || !failed && len(again) < len(whole) {
				t.Errorf("%q reads back as %q", whole, again)
			}
			for len(whole) > 0 {
				size := stomp.FrameBytes(whole)
				if size == 0 || !bytes.HasPrefix(whole, []byte("FRAME\n")) {
					t.Fatalf("no frame is found at the start of %q", whole)
				}
				whole = whole[size:]
			}
		}
	}, []byte(text("CONNECT", "", "login: a", `passcode:b\c`)+"\r\n"+text("SEND", "\x00\n", "content-length:2", `k:\n\\`, "k:again")))
}
