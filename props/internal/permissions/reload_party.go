package permissions

import (
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// party is a client, a stock socket or a push endpoint in a run with reloads, and what happened to it.
type party struct {
	habit
	name    string
	login   access.Login
	id      message.PeerID // zero unless it is a client
	filters []topic.Filter

	// streams is all that each of its connections brought.
	streams map[machine.ConnID]*timedStream
	// subscribed says that its subscription was accepted, and ended is why that has ended.
	subscribed bool
	ended      error
	// received counts, by their numbers, the messages that its subscription gave it.
	received map[int]int
	events   []message.Event
	// consuming and consumerEnded are the same for its consumer.
	consuming     bool
	consumerEnded error
}

// timedStream is bytes, with the time at which each piece arrived.
type timedStream struct {
	data  []byte
	ends  []int
	times []time.Duration
}

func (p *party) hear(conn machine.ConnID, at time.Duration, data []byte) {
	s := p.streams[conn]
	if s == nil {
		s = &timedStream{}
		p.streams[conn] = s
	}
	s.data = append(s.data, data...)
	s.ends, s.times = append(s.ends, len(s.data)), append(s.times, at)
}

// arrival returns when the stream reached a length.
func (s *timedStream) arrival(length int) time.Duration {
	piece, _ := slices.BinarySearch(s.ends, length)
	return s.times[piece]
}

// quirky is a client that has a habit. It tells the broker's connections by their Hello.
type quirky struct {
	*client.Client
	habit
	isDeaf   func() bool
	toBroker map[machine.ConnID]bool
}

func (q *quirky) Handle(now machine.Time, event machine.Event) {
	if event.Kind == machine.Received && q.toBroker[event.Conn] && q.isDeaf() {
		return
	}
	q.Client.Handle(now, event)
}

func (q *quirky) PollSend(now machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	q.Client.PollSend(now, conn, out)
	if _, seen := q.toBroker[conn]; seen || out.Len() == 0 {
		return
	}
	var splitter wire.Splitter
	var hello wire.Hello
	rest := out.Buffer
	frame, whole, _ := splitter.Next(&rest, len(rest))
	q.toBroker[conn] = whole && wire.Kind(frame.Body[0]) == wire.KindHello && wire.Decode(frame.Body[1:], &hello) == nil && hello.To == 0
	if q.toBroker[conn] && q.Released {
		hello.Features &^= wire.KnowsRevoke
		out.Buffer = append(wire.Append(nil, &hello), rest...)
	}
}
