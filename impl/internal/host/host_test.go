package host

import (
	"bytes"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/tandem/model/machine"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// checkStream sends small and large pieces on connection 1 and awaits their echo.
func checkStream(t *testing.T, client *rig) {
	t.Helper()
	want := noise(6 << 20)
	for at := 0; at < 1<<18; at += 64 {
		client.send(1, want[at:at+64])
	}
	client.send(1, want[1<<18:])
	var got []byte
	for len(got) < len(want) {
		got = append(got, client.expect(machine.Received).Data...)
	}
	if !bytes.Equal(got, want) {
		t.Fatal("the echo differs from what was sent")
	}
}

func TestStreamsArriveWhole(t *testing.T) {
	for name, at := range map[string]string{"tcp": "127.0.0.1:0", "ipc": "ipc://" + filepath.Join(t.TempDir(), "s")} {
		t.Run(name, func(t *testing.T) {
			server, client := newRig(t, Options{}), newRig(t, Options{})
			server.cause(machine.Effect{Kind: machine.Listen, Address: at})
			bound := server.expect(machine.Listening).Local
			client.cause(machine.Effect{Kind: machine.Dial, Conn: 1, Address: bound})
			connected, accepted := client.expect(machine.Connected), server.expect(machine.Accepted)
			if connected.Remote != bound || accepted.Remote != connected.Local || accepted.Conn != 2 {
				t.Fatalf("the ends disagree: %+v and %+v", connected, accepted)
			}
			checkStream(t, client)
			server.Close()
			client.expect(machine.Closed)
		})
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	r := newRig(t, Options{})
	r.cause(machine.Effect{Kind: machine.Listen, Address: r.listen()})
	if cause := r.expect(machine.ListenFailed).Cause; !strings.Contains(cause, "cannot listen on tcp://127.0.0.1:") {
		t.Error(cause)
	}
	r.cause(machine.Effect{Kind: machine.Dial, Conn: 1, Address: "udp://127.0.0.1:1"})
	if cause := r.expect(machine.Closed).Cause; !strings.Contains(cause, `"udp" is not supported`) {
		t.Error(cause)
	}
}

func TestStalledPeerHoldsUpNobody(t *testing.T) {
	r := newRig(t, Options{})
	bound := r.listen()
	for range r.senders.limit + 1 {
		_, stalled := r.join(bound)
		r.send(stalled, make([]byte, 8<<20))
	}
	socket, _ := r.join(bound)
	roundTrip(t, socket)
}

func TestGoodbyeFollowsTheWriteInProgressAndSurvivesUnreadInput(t *testing.T) {
	r := newRig(t, Options{Linger: waitLimit})
	socket, conn := r.join(r.listen())
	sent := noise(8 << 20)
	r.send(conn, sent)
	_, err := io.ReadFull(socket, make([]byte, 1))
	must(t, err)
	r.cause(machine.Effect{Kind: machine.Close, Conn: conn, Data: []byte("bye")})
	go r.Close()
	_, err = socket.Write(make([]byte, 1<<20))
	must(t, err)
	got, err := io.ReadAll(socket)
	must(t, err)
	body, halfClosed := bytes.CutSuffix(got, []byte("bye"))
	if !halfClosed || !bytes.HasPrefix(sent[1:], body) || len(body) < len(sent)-4000 {
		t.Fatalf("got %d of %d bytes; goodbye: %t", len(body), len(sent), halfClosed)
	}
	must(t, socket.Close())
}

func TestGoodbyeToAStalledPeerEndsAfterTheLinger(t *testing.T) {
	r := newRig(t, Options{Linger: 10 * time.Millisecond})
	_, conn := r.join(r.listen())
	r.cause(machine.Effect{Kind: machine.Close, Conn: conn, Data: make([]byte, 16<<20)})
	r.Close()
	if r.accepted != 0 || len(r.echo.events) != 0 {
		t.Fatalf("%d connections and %d events are left", r.accepted, len(r.echo.events))
	}
}

func TestTickComesAtTheDeadline(t *testing.T) {
	r := newRig(t, Options{})
	r.echo.deadline = r.Lock().Add(time.Hour)
	r.Unlock()
	due := r.Lock().Add(5 * time.Millisecond)
	r.echo.deadline = due
	r.Unlock()
	r.expect(machine.Tick)
	now := r.LockStale()
	defer r.Unlock()
	if now < due {
		t.Fatalf("ticked at %d, before %d", now, due)
	}
}

func TestNotifyWorksAfterClose(t *testing.T) {
	var got uint64
	r := newRig(t, Options{Notify: func(token uint64) { got = token }})
	r.Close()
	r.cause(machine.Effect{Kind: machine.Notify, Token: 7})
	if got != 7 {
		t.Fatalf("got token %d", got)
	}
}

func TestWallTimeFollowsAStep(t *testing.T) {
	c := newClock(nil)
	c.wallAtStart -= int64(time.Hour)
	if off := time.Since(time.Unix(0, c.wall(c.read()))); off.Abs() > time.Minute {
		t.Fatalf("wall time is off by %v", off)
	}
}

func BenchmarkFlatOut(b *testing.B) {
	r := newRig(b, Options{})
	socket, conn := r.join(r.listen())
	go func() { _, _ = io.Copy(io.Discard, socket) }()
	message := make([]byte, 64)
	b.ReportAllocs()
	for b.Loop() {
		r.send(conn, message)
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	r := newRig(b, Options{})
	socket, _ := r.join(r.listen())
	message := make([]byte, 64)
	b.ReportAllocs()
	for b.Loop() {
		_, _ = socket.Write(message)
		_, _ = io.ReadFull(socket, message)
	}
}
