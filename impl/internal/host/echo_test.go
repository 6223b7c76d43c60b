package host

import (
	"io"
	"net"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/machine"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// waitLimit is how long a test waits for something that must happen.
const waitLimit = 30 * time.Second

// echo is a machine that sends accepted peers their own bytes back, reports
// every other event, and has whatever effects a test gives it.
type echo struct {
	events   chan machine.Event
	unsent   map[machine.ConnID][]byte
	effects  []machine.Effect
	polled   int
	deadline machine.Time
}

func (e *echo) Handle(_ machine.Time, event machine.Event) {
	if event.Kind == machine.Received && event.Conn%2 == 0 {
		e.send(event.Conn, event.Data)
		return
	}
	if event.Kind == machine.Tick {
		e.deadline = machine.Never
	}
	event.Data = append([]byte(nil), event.Data...)
	e.events <- event
}

func (e *echo) send(conn machine.ConnID, data []byte) {
	if len(e.unsent[conn]) == 0 {
		e.effects = append(e.effects, machine.Effect{Kind: machine.Wake, Conn: conn})
	}
	e.unsent[conn] = append(e.unsent[conn], data...)
}

// PollSend copies a little and lends a lot in turn, to make many segments.
func (e *echo) PollSend(_ machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	const copied, lent = 100, 3000
	out.Reset()
	rest := e.unsent[conn]
	if len(rest) <= copied+lent {
		out.Buffer, e.unsent[conn] = append(out.Buffer, rest...), rest[:0]
		return
	}
	for ; len(rest) > copied+lent; rest = rest[copied+lent:] {
		out.Buffer = append(out.Buffer, rest[:copied]...)
		out.AppendShared(rest[copied : copied+lent])
	}
	e.unsent[conn] = rest
}

func (e *echo) HasEffects() bool { return e.polled < len(e.effects) }

func (e *echo) PollEffect() (machine.Effect, bool) {
	if !e.HasEffects() {
		return machine.Effect{}, false
	}
	effect := e.effects[e.polled]
	e.polled++
	if !e.HasEffects() {
		e.effects, e.polled = e.effects[:0], 0
	}
	return effect, true
}

func (e *echo) Deadline() machine.Time { return e.deadline }

type rig struct {
	*Host
	t    testing.TB
	echo *echo
}

func newRig(t testing.TB, options Options) *rig {
	e := &echo{events: make(chan machine.Event, 4096), unsent: map[machine.ConnID][]byte{}}
	r := &rig{Host: New(e, options), t: t, echo: e}
	t.Cleanup(r.Close)
	r.expect(machine.Tick)
	return r
}

func (r *rig) listen() string {
	r.t.Helper()
	bound, err := r.Listen(machine.Native, "127.0.0.1:0")
	must(r.t, err)
	return bound
}

func (r *rig) cause(effect machine.Effect) {
	r.Lock()
	r.echo.effects = append(r.echo.effects, effect)
	r.Unlock()
}

func (r *rig) send(conn machine.ConnID, data []byte) {
	r.LockStale()
	r.echo.send(conn, data)
	r.Unlock()
}

func (r *rig) expect(kind machine.EventKind) machine.Event {
	r.t.Helper()
	select {
	case event := <-r.echo.events:
		if event.Kind != kind {
			r.t.Fatalf("got %+v, want an event of kind %d", event, kind)
		}
		return event
	case <-time.After(waitLimit):
		r.t.Fatalf("no event of kind %d", kind)
		return machine.Event{}
	}
}

func dialSilently(t testing.TB, bound string) net.Conn {
	t.Helper()
	target, err := address.Parse(bound)
	must(t, err)
	socket, err := target.Dial(t.Context(), "")
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(waitLimit)))
	return socket
}

// join connects a peer, and returns its socket and the machine's name for it.
func (r *rig) join(bound string) (net.Conn, machine.ConnID) {
	r.t.Helper()
	socket := dialSilently(r.t, bound)
	_, err := zmtp.Connect(socket, machine.Native, nil)
	must(r.t, err)
	return socket, r.expect(machine.Accepted).Conn
}

func roundTrip(t testing.TB, socket net.Conn) {
	t.Helper()
	_, err := io.WriteString(socket, "ping")
	must(t, err)
	reply := make([]byte, 4)
	if _, err := io.ReadFull(socket, reply); err != nil || string(reply) != "ping" {
		t.Fatalf("got %q, %v", reply, err)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
