package transcript

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// session is a scripted gateway's session with a broker's edge. It prints all that
// it is given.
type session struct {
	edge.Session

	name   string
	node   *Node
	outbox *edge.Outbox
	// held is what Held last reported, and paused says that the outbox is not emptied.
	held, paused bool
}

// openSession carries out "open NAME [PEER-FIELD ...] [OUTBOX-LIMIT ...]".
func (b *broker) openSession(l *Line) {
	s := &session{name: l.Word(), node: b.node}
	options := struct {
		Peer   edge.Peer
		Limits edge.Limits
	}{Peer: edge.Peer{Grant: access.Unrestricted()}, Limits: edge.Limits{Bytes: 1 << 20}}
	l.Fill(&options)
	e := b.server.Edge()
	if e == nil {
		b.node.Printf("has no edge")
		return
	}
	// The outbox has no stall time, and so needs no alarm of the server's.
	s.outbox = edge.NewOutbox(machine.NewEnv(0), options.Limits, lineEncoder{})
	s.Session = e.Open(options.Peer, s, s.outbox)
	b.sessions = append(b.sessions, s)
}

// do carries out a line that names a broker and then one of its sessions:
//
//	publish TOPIC PAYLOAD...
//	call FRAME FIELD...   makes the call for a frame of the edge, or a durable one
//	pause, resume         stop and start emptying the outbox
//	close
func (s *session) do(l *Line) {
	l.Verb = l.Word()
	switch l.Verb {
	case "publish":
		topic := l.Word()
		for _, payload := range l.Words() {
			s.Publish([]byte(topic), &wire.Record{UnixNanos: publishTime, Payload: Expand(payload)})
		}
		s.Flush()
	case "call":
		s.call(l.Frame())
	case "pause", "resume":
		s.paused = l.Verb == "pause"
	case "close":
		s.Close()
	default:
		l.Unknown()
	}
}

func (s *session) call(frame wire.Frame) {
	switch frame := frame.(type) {
	case *edge.Subscribe:
		s.Subscribe(frame)
	case *edge.Unsubscribe:
		s.Unsubscribe(frame)
	default:
		fields := wire.AppendFields(nil, &frame, func(c *wire.Codec, f *wire.Frame) { (*f).Fields(c) })
		if err := edge.CallQueues(s, frame.Kind(), fields); err != nil {
			s.node.world.Fatalf("%v", err)
		}
	}
}

func (s *session) printf(format string, args ...any) {
	s.node.world.print(s.name + ": " + fmt.Sprintf(format, args...))
}

// Answer implements edge.Handler.
func (s *session) Answer(frame wire.Frame) {
	s.printf("%s%s", reflect.TypeOf(frame).Elem().Name(), s.node.world.Describe(frame))
}

// Wake implements edge.Handler.
func (s *session) Wake() { s.node.world.busy = true }

// poll reports whether the session took anything.
func (s *session) poll() (took bool) {
	if held := s.Held(); held != s.held {
		s.held = held
		s.printf("%s", map[bool]string{true: "is held", false: "may publish"}[held])
	}
	for delivery := s.NextDelivery(); delivery != nil; delivery = s.NextDelivery() {
		s.Answer(delivery)
		took = true
	}
	for !s.paused {
		var out machine.Outgoing
		s.outbox.Fill(&out)
		if out.Len() == 0 {
			break
		}
		for line := range strings.Lines(string(slices.Concat(out.AppendSegments(nil)...))) {
			topic, payload, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			s.printf("receives %s on %s", Abbreviate([]byte(payload)), topic)
		}
		took = true
	}
	return took
}

// lineEncoder writes each message as a line: its topic, a space and its payload.
type lineEncoder struct{}

// Encode implements edge.Encoder.
func (lineEncoder) Encode(dst []byte, batch flow.Batch) []byte {
	var record wire.Record
	for body := batch.Body; len(body) > 0; {
		body = body[record.Read(body):]
		dst = fmt.Appendf(dst, "%s %s\n", batch.Stream.Topic, record.Payload)
	}
	return dst
}
