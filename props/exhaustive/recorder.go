package exhaustive

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/diagram"
	"example.com/tandem/props/durability"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
)

// recorder keeps the history of one path, and its picture if one is wanted. The
// methods of a nil recorder do nothing.
type recorder struct {
	system  *system
	history history.History
	queues  durability.History
	// acks has the deliveries of the acks that are in progress.
	acks    map[ack]*durability.Delivery
	picture *diagram.Diagram
	clock   history.Time
	step    time.Duration
}

// Judge implements explore.System.
func (s *system) Judge(choices []int, picture *diagram.Diagram) (violation *guarantee.Violation) {
	t := &recorder{system: s, picture: picture, history: history.History{Mode: s.setup.mode, Terms: wire.DefaultTerms()}}
	t.history.Terms.Secured, t.acks = s.setup.rules != nil, map[ack]*durability.Delivery{}
	defer func() {
		if cause := recover(); cause != nil {
			violation = suite.Recovered(cause, 0)
		}
		if violation != nil {
			violation.At = t.step
		}
	}()
	for index := 1; index < s.processes(); index++ {
		name := s.name(index)
		t.history.Clients = append(t.history.Clients, &history.Client{ID: clientID(index), Name: name, Host: name, Lifetime: history.Span{End: history.Never}})
		if picture != nil {
			picture.Alias(clientID(index).String(), name)
		}
	}
	w := &world{system: s, recorder: t}
	w.unpack(s.first)
	var moves []move
	for _, choice := range choices {
		moves = w.possible(moves[:0])
		if choice < 0 || choice >= len(moves) {
			return nil // The path is from another build.
		}
		t.step++
		w.apply(moves[choice])
	}
	if !w.over {
		return nil
	}
	t.history.End = t.now()
	if s.setup.durable() {
		return t.queueVerdict()
	}
	return t.verdict()
}

func (t *recorder) verdict() *guarantee.Violation {
	for i, c := range t.history.Clients {
		due, never := history.OK, "succeeded"
		if t.system.setup.cast[i].user == intruder {
			due, never = history.Refused, "was refused"
		}
		for _, call := range c.Calls {
			if call.Outcome != due {
				return guarantee.Violated(guarantee.Recovers, 0, c.Name, "%s of %s never %s", call.Op, c.Name, never)
			}
		}
		if slices.ContainsFunc(c.Published, func(m *history.Publish) bool { return m.Outcome != due }) {
			return guarantee.Violated(guarantee.Recovers, 0, c.Name, "Publish of %s never %s", c.Name, never)
		}
	}
	return guarantee.Check(&t.history, guarantee.Tally{})
}

func (t *recorder) now() history.Time {
	t.clock++
	return t.clock
}

func (t *recorder) draw(kind diagram.Kind, from, to, text string) {
	if t.picture != nil {
		t.picture.Add(diagram.Row{At: t.step, Kind: kind, From: from, To: to, Text: text})
	}
}

func (t *recorder) elapsed() {
	if t != nil {
		t.clock += timeStep
	}
}

func (t *recorder) fault(kind history.FaultKind, hosts ...string) {
	t.history.Calm = t.now()
	t.history.Faults = append(t.history.Faults, history.Fault{Span: history.Span{Begin: t.clock, End: t.clock}, Kind: kind, Hosts: hosts})
}

func (t *recorder) reset(index, peer int) {
	if t != nil {
		t.fault(history.Reset, t.system.name(index), t.system.name(peer))
		t.draw(diagram.Fault, "", "", fmt.Sprintf("reset between %s and %s", t.system.name(index), t.system.name(peer)))
	}
}

func (t *recorder) restarted() {
	if t != nil {
		t.fault(history.Restart, history.BrokerHost)
		t.draw(diagram.Fault, history.BrokerHost, "", "restart")
	}
}

func (t *recorder) given(m *interned, to *processState) {
	if t == nil || t.picture == nil || m.conn == 0 || m.check {
		return
	}
	e, open := to.end(m.conn)
	if !open {
		e = acceptedEnd(m.conn)
	}
	texts := new(diagram.Frames).Feed([]byte(m.data))
	if m.closes && len(texts) == 0 {
		texts = []string{"the connection ends"}
	}
	for _, text := range texts {
		t.draw(diagram.Message, t.system.name(e.peer), t.system.name(m.to), text)
	}
}

func (t *recorder) observed(index int, h observation) {
	if t == nil {
		return
	}
	c := t.history.Clients[index-1]
	if t.system.setup.durable() {
		t.observedOfQueue(c.Name, h)
		return
	}
	var what fmt.Stringer
	switch last := len(c.Published) - 1; {
	case h.delivery != nil:
		t.system.checkSender(index, h.delivery)
		what = c.Subscriptions[0].See(h.delivery, t.now())
	case h.call != nil && h.call.Op == opPublish:
		c.BeginPublish(&message.Message{Topic: h.call.Topic}, t.now())
		return
	case h.call != nil:
		what = t.begin(c, t.system.setup.cast[index-1].permitted(*h.call))
	case last >= 0 && c.Published[last].Outcome == history.Pending:
		c.Published[last].Finish(h.result.Call, h.result.Err, t.now())
		what = c.Published[last]
	default:
		call := c.Calls[len(c.Calls)-1]
		call.Finish(*h.result, t.now())
		if call.Op == history.Close {
			c.Lifetime.End = t.clock
		}
		what = call
	}
	if t.picture != nil {
		t.draw(diagram.Note, c.Name, "", what.String())
	}
}

func (t *recorder) begin(c *history.Client, call client.Call) *history.Call {
	record := c.BeginCall(call, t.now())
	if call.Op == client.OpSubscribe {
		c.AddSubscription(c.Name, call)
	}
	for _, sub := range c.Subscriptions {
		if call.Op == client.OpUnsubscribe || call.Op == client.OpClose {
			sub.Ended = min(sub.Ended, t.clock)
		}
		if call.Op != client.OpClose && call.Op != client.OpLookup {
			sub.Calls = append(sub.Calls, record)
		}
	}
	return record
}
