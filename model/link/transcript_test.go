package link_test

import (
	"errors"
	"strings"
	"testing"

	"example.com/tandem/model/internal/transcript"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

func TestTranscripts(t *testing.T) {
	transcript.Run(t, map[string]transcript.Command{"link": addOwner})
}

// owner is the least machine that can own a link. It prints the kind of each
// frame that the link passes up, and closes the link on any error.
type owner struct {
	*machine.Env

	node  *transcript.Node
	terms wire.Terms
	link  *link.Link
}

// addOwner carries out "link NAME [TERM=VALUE ...]".
func addOwner(w *transcript.World, l *transcript.Line) {
	name, terms := l.Word(), wire.DefaultTerms()
	l.Fill(&terms)
	w.Add(name, func(n *transcript.Node) transcript.Program {
		return &owner{Env: machine.NewEnv(n.Seed()), node: n, terms: terms}
	})
}

// Do implements transcript.Program. The commands are:
//
//	dial NODE, greet, close [REASON]  call the link's method of that name
//	send FRAME FIELD...               queues a control frame
//	flood FRAME FIELD...              does so until the link takes no more
//	offer PAYLOAD...                  offers a source that has a batch of each
func (o *owner) Do(l *transcript.Line) {
	o.Now = o.node.Now()
	switch l.Verb {
	case "dial":
		o.link = link.Dial(o.Env, &o.terms, transcript.Address(l.Word()), 0)
	case "greet":
		o.link.Greet()
	case "close":
		var reason error
		if words := l.Words(); len(words) > 0 {
			reason = errors.New(strings.Join(words, " "))
		}
		o.link.Close(reason)
	case "send":
		o.link.Send(l.Frame())
	case "flood":
		frame := l.Frame()
		for before := -1; o.link.Pending() > before; o.link.Send(frame) {
			before = o.link.Pending()
		}
	case "offer":
		o.link.Offer(&source{payloads: l.Words()})
	default:
		l.Unknown()
	}
}

func (o *owner) Handle(now machine.Time, event machine.Event) {
	o.Now = now
	var err error
	switch event.Kind {
	case machine.Accepted:
		o.link = link.Accept(o.Env, &o.terms, event)
	case machine.Connected:
		o.link.Opened(event)
	case machine.Received:
		err = o.link.Receive(event.Data, o.receive)
	case machine.Closed:
		err = link.Failure(event)
	case machine.Tick:
		o.ClearAlarm()
		if o.link != nil && !o.link.Closed() {
			err = o.link.Tick()
		}
	}
	if err != nil {
		o.node.Printf("the link ends: %v", err)
		o.link.Close(err)
	}
}

func (o *owner) receive(kind wire.Kind, _ []byte) error {
	o.node.Printf("receives %v", kind)
	return nil
}

func (o *owner) PollSend(now machine.Time, _ machine.ConnID, out *machine.Outgoing) {
	o.Now = now
	out.Reset()
	o.link.Poll(out)
}

func (*owner) Poll() {}

// source is a queue of data that frames one message at each turn.
type source struct {
	payloads []string
	sent     uint64
}

func (s *source) Fill(_ *link.Link, out *machine.Outgoing) bool {
	if len(s.payloads) == 0 {
		return false
	}
	record := wire.Record{Payload: transcript.Expand(s.payloads[0])}
	s.payloads = s.payloads[1:]
	s.sent++
	batch := wire.Batch{Order: s.sent, Sequence: s.sent, Count: 1, Body: record.Append(nil)}
	out.Buffer = batch.AppendHead(out.Buffer, "", "")
	out.AppendShared(batch.Body)
	return true
}
