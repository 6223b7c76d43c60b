package zmtp

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/iotest"

	"example.com/tandem/impl/curvekey"
	"example.com/tandem/impl/fuzztest"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

const testFrameBytes = 1 << 20

var (
	serverKey, clientKey = curvekey.Key{1, 2, 3}, curvekey.Key{4, 5, 6}

	server      = Server{Mechanisms: []Mechanism{Null, Plain, Curve}, Secret: serverKey, FrameBytes: testFrameBytes}
	curveClient = Client{Mechanism: Curve, Secret: clientKey, ServerKey: serverKey.Public(), FrameBytes: testFrameBytes}
	plainClient = Client{Mechanism: Plain, Name: "desk", Password: strings.Repeat("p", MaxPlainBytes)}
)

// conversation is what each end of a handshake says, and what each comes to.
type conversation struct {
	clientSays, serverSays string
	clientErr, serverErr   error
	login                  Login
}

// Each end draws the same keys every time, so a handshake can be played again.
func (c *conversation) runServer(t *testing.T) {
	cryptotest.SetGlobalRandom(t, 1)
	peer := saying(c.clientSays)
	c.login = Login{}
	_, c.serverErr = server.Accept(peer, machine.XPub, func(login Login) error {
		c.login = login
		return nil
	})
	c.serverSays = peer.heard.String()
}

func (c *conversation) runClient(t *testing.T, client Client) {
	cryptotest.SetGlobalRandom(t, 2)
	peer := saying(c.serverSays)
	_, c.clientErr = client.Connect(peer, machine.Tap)
	c.clientSays = peer.heard.String()
}

// converse runs each end again and again, each time with more of what the other says.
func converse(t *testing.T, client Client) (c conversation) {
	for range machine.HandshakeSteps {
		c.runClient(t, client)
		c.runServer(t)
	}
	return c
}

func TestAServerLearnsWhatEachMechanismShows(t *testing.T) {
	for client, want := range map[Client]Login{
		{}:          {Mechanism: Null},
		plainClient: {Mechanism: Plain, Name: plainClient.Name, Password: plainClient.Password},
		curveClient: {Mechanism: Curve, Key: clientKey.Public()},
	} {
		if c := converse(t, client); c.clientErr != nil || c.serverErr != nil || c.login != want {
			t.Errorf("%s: got %+v, with %v and %v", want.Mechanism, c.login, c.clientErr, c.serverErr)
		}
	}
}

func TestCurveRefusesAWrongOrUselessServerKey(t *testing.T) {
	client := curveClient
	client.ServerKey = clientKey.Public()
	if c := converse(t, client); !errors.Is(c.serverErr, errWrongServerKey) || !strings.Contains(c.clientErr.Error(), "if its CURVE key is not") {
		t.Errorf("got %v and %v", c.clientErr, c.serverErr)
	}
	client.ServerKey = curvekey.Key{1} // This point has a small order.
	if c := converse(t, client); c.clientErr == nil || strings.Contains(c.clientSays, "HELLO") {
		t.Errorf("got %v after %q", c.clientErr, c.clientSays)
	}
}

func TestNoByteOfCurvesProofsCanBeChanged(t *testing.T) {
	good := converse(t, curveClient)
	flip := func(text string, at int) string { return text[:at] + string([]byte{text[at] ^ 1}) + text[at+1:] }
	keyAt := strings.Index(good.clientSays, "HELLO") + len("HELLO") + len(curveVersion) + paddingBytes
	for at := keyAt; at < len(good.clientSays); at++ {
		c := conversation{clientSays: flip(good.clientSays, at)}
		c.runServer(t)
		if c.serverErr == nil || c.login != (Login{}) {
			t.Errorf("the server took a change to byte %d", at)
		}
	}
	for at := greetingBytes; at < len(good.serverSays); at++ {
		c := conversation{serverSays: flip(good.serverSays, at)}
		c.runClient(t, curveClient)
		if c.clientErr == nil {
			t.Errorf("the client took a change to byte %d", at)
		}
	}
}

func TestARecordedCurveHandshakeIsOfNoUseAgain(t *testing.T) {
	recorded := converse(t, curveClient).clientSays
	cryptotest.SetGlobalRandom(t, 3)
	if _, err := server.Accept(saying(recorded), machine.XPub, func(Login) error { return nil }); err == nil {
		t.Error("the server took it")
	}
}

// FuzzStockHandshake lays a patch over each mechanism's good handshake, so that it reaches every step.
func FuzzStockHandshake(f *testing.F) {
	for mechanism := range uint8(3) {
		f.Add(mechanism, uint16(70), "\xff\xff")
	}
	f.Fuzz(func(t *testing.T, mechanism uint8, at uint16, patch string) {
		client := []Client{{}, plainClient, curveClient}[mechanism%3]
		c := converse(t, client)
		defer fuzztest.Cap(t, len(patch))()
		patched := func(text string) string {
			start := int(at) % len(text)
			return text[:start] + patch + text[min(len(text), start+len(patch)):]
		}
		toClient := conversation{serverSays: patched(c.serverSays)}
		toClient.runClient(t, client)
		toServer := conversation{clientSays: patched(c.clientSays)}
		toServer.runServer(t)
		if toServer.login.Mechanism == Curve && toServer.login.Key != clientKey.Public() {
			t.Errorf("admitted the key %s, which nobody proved", toServer.login.Key.Z85())
		}
	})
}

// sealFrames writes frames to a CURVE connection in pieces of a size, and returns what it sends.
// Deep inside a long payload, where one cut is like the next, the pieces have at least stride bytes.
func sealFrames(t *testing.T, frames []byte, size int) []byte {
	const stride = 499
	peer := saying("")
	c := newCurveConn(peer, &sharedKey{7}, clientMessageNonce, serverMessageNonce, testFrameBytes)
	for len(frames) > 0 {
		piece := frames[:min(size, len(frames))]
		if size < stride && bytes.Count(frames[:min(2*stride, len(frames))], frames[:1]) == 2*stride {
			piece = frames[:stride]
		}
		frames = frames[len(piece):]
		if count, err := c.Write(piece); count != len(piece) || err != nil {
			t.Fatalf("wrote %d of %d bytes: %v", count, len(piece), err)
		}
	}
	return peer.heard.Bytes()
}

type readerConn struct {
	net.Conn
	reader io.Reader
}

func (c readerConn) Read(into []byte) (int, error) { return c.reader.Read(into) }

func openFrames(sealed io.Reader) ([]byte, error) {
	return io.ReadAll(newCurveConn(readerConn{reader: sealed}, &sharedKey{7}, serverMessageNonce, clientMessageNonce, testFrameBytes))
}

func frameOf(flags byte, size int) []byte {
	return append(wire.AppendHeader(nil, flags, size), bytes.Repeat([]byte{byte(size)}, size)...)
}

// bytewiseNear returns a reader that gives one byte at a time, except deep inside a frame.
func bytewiseNear(ends []int, sealed []byte) io.Reader {
	const near = 200
	var parts []io.Reader
	start := 0
	for _, end := range ends {
		inner := min(start+near, end)
		outer := max(end-near, inner)
		parts = append(parts, iotest.OneByteReader(bytes.NewReader(sealed[start:inner])),
			bytes.NewReader(sealed[inner:outer]), iotest.OneByteReader(bytes.NewReader(sealed[outer:end])))
		start = end
	}
	return io.MultiReader(parts...)
}

func TestFramesSurviveCurveWhereverTheyAreCut(t *testing.T) {
	var frames []byte
	var ends []int
	for i, size := range []int{0, 1, 222, 223, 255, 256, quietReadBytes, 3 * streamBytes, 5, testFrameBytes, 0} {
		frames = append(frames, frameOf([]byte{0, wire.FlagMore, wire.FlagCommand}[i%3], size)...)
		ends = append(ends, len(sealFrames(t, frames, len(frames))))
	}
	sealed := sealFrames(t, frames, len(frames))
	for _, size := range []int{1, 7, streamBytes} {
		if !bytes.Equal(sealFrames(t, frames, size), sealed) {
			t.Errorf("pieces of %d are sealed otherwise than the whole", size)
		}
	}
	for i, reader := range []io.Reader{bytes.NewReader(sealed), bytewiseNear(ends, sealed), iotest.DataErrReader(bytes.NewReader(sealed))} {
		if got, err := openFrames(reader); err != nil || !bytes.Equal(got, frames) {
			t.Errorf("through reader %d, %d bytes became %d: %v", i, len(frames), len(got), err)
		}
	}
}

func TestCurveEndsAtTheFirstBadFrame(t *testing.T) {
	frame := frameOf(0, 10)
	sealed := sealFrames(t, slices.Concat(frame, frame), 100)
	first, second := sealed[:len(sealed)/2], sealed[len(sealed)/2:]
	for name, rest := range map[string][]byte{
		"repeated":  first,
		"changed":   append(slices.Clone(second[:len(second)-1]), second[len(second)-1]^1),
		"plain":     frame,
		"empty":     frameOf(0, 0),
		"too large": wire.AppendHeader(nil, 0, testFrameBytes+sealedBytes+1),
	} {
		if got, err := openFrames(bytes.NewReader(slices.Concat(first, rest, second))); err == nil || !bytes.Equal(got, frame) {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
}

func FuzzCurveFrames(f *testing.F) {
	f.Add(slices.Concat(frameOf(wire.FlagMore, 3), frameOf(0, 300)), []byte("\x00\x21\x07MESSAGE"), uint8(9))
	f.Fuzz(func(t *testing.T, body, junk []byte, cut uint8) {
		defer fuzztest.Cap(t, len(body)+len(junk))()
		frames := slices.Concat(wire.AppendHeader(nil, wire.FlagMore, len(body)), body, frameOf(0, 1))
		if got, _ := openFrames(bytes.NewReader(append(sealFrames(t, frames, 1+int(cut)), junk...))); !bytes.Equal(got, frames) {
			t.Errorf("%q became %q", frames, got)
		}
	})
}

func BenchmarkCurveFrames(b *testing.B) {
	const count = 1000
	frames, pipe := bytes.Repeat(frameOf(0, 64), count), saying("")
	writer := newCurveConn(pipe, &sharedKey{7}, clientMessageNonce, serverMessageNonce, testFrameBytes)
	reader := newCurveConn(readerConn{reader: &pipe.heard}, &sharedKey{7}, serverMessageNonce, clientMessageNonce, testFrameBytes)
	b.ReportAllocs()
	for b.Loop() {
		_, _ = writer.Write(frames)
		if _, err := io.ReadFull(reader, frames); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/frame")
}
