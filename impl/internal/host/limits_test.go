package host

import (
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/machine"
)

func TestSilentPeerIsDroppedAtTheTimeout(t *testing.T) {
	r := newRig(t, Options{HandshakeTimeout: 20 * time.Millisecond})
	_, err := io.ReadAll(dialSilently(t, r.listen()))
	must(t, err)
}

func TestSilentPeersCannotStarveAGoodOne(t *testing.T) {
	r := newRig(t, Options{MaxHandshakes: 4, HandshakeTimeout: time.Hour})
	bound := r.listen()
	oldest := dialSilently(t, bound)
	for range 5 {
		dialSilently(t, bound)
	}
	socket, _ := r.join(bound)
	roundTrip(t, socket)
	_, err := io.ReadAll(oldest)
	must(t, err)
}

func TestConnectionLimitRefusesByNameAndFreesItsPlaces(t *testing.T) {
	r := newRig(t, Options{MaxConnections: 1})
	bound := r.listen()
	first, _ := r.join(bound)
	_, err := zmtp.Connect(dialSilently(t, bound), machine.Native, nil)
	if err == nil || !strings.Contains(err.Error(), "the limit of 1 connections") {
		t.Fatalf("got %v", err)
	}
	must(t, first.Close())
	r.expect(machine.Closed)
	r.join(bound)
}

func TestDialToASilentListener(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	dial := machine.Effect{Kind: machine.Dial, Conn: 1, Address: listener.Addr().String()}

	patient := newRig(t, Options{HandshakeTimeout: time.Hour})
	patient.cause(dial)
	socket, err := listener.Accept()
	must(t, err)
	defer func() { _ = socket.Close() }()
	patient.cause(machine.Effect{Kind: machine.Close, Conn: 1})
	_, _ = io.ReadAll(socket)
	patient.Close()
	if len(patient.echo.events) != 0 {
		t.Fatalf("a Close was answered by %+v", <-patient.echo.events)
	}

	hasty := newRig(t, Options{HandshakeTimeout: 20 * time.Millisecond})
	hasty.cause(dial)
	if cause := hasty.expect(machine.Closed).Cause; !strings.Contains(cause, "in time") {
		t.Fatal(cause)
	}
}

// exhausted fails its first accepts, as a process with no descriptors left does.
type exhausted struct {
	net.Listener
	failures int
}

func (e *exhausted) Accept() (net.Conn, error) {
	e.failures--
	if e.failures >= 0 {
		return nil, syscall.EMFILE
	}
	return e.Listener.Accept()
}

func TestAcceptBacksOffAndRecovers(t *testing.T) {
	r := newRig(t, Options{})
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	began := time.Now()
	must(t, r.serve(zmtpEntrance(machine.Native), &exhausted{Listener: listener, failures: 3}))
	r.join(listener.Addr().String())
	if waited := time.Since(began); waited < (1+2+4)*shortestAcceptPause {
		t.Fatalf("paused for only %v", waited)
	}
}
