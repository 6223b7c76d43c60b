package client_test

import (
	"testing"

	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

const (
	brokerConn    = 1
	batchMessages = 100
)

// served is a client whose broker is played by the test.
type served struct {
	*client.Client
	out machine.Outgoing
}

func newServed(t *testing.T) *served {
	c, err := client.New(client.DefaultConfig("tcp://broker:1"))
	if err != nil {
		t.Fatal(err)
	}
	s := &served{Client: c}
	s.Handle(0, machine.Event{Kind: machine.Tick})
	s.Handle(0, machine.Event{Kind: machine.Connected, Conn: brokerConn})
	s.receive(&wire.Welcome{Version: wire.Version, Epoch: 1, Mode: message.Routing, Terms: wire.DefaultTerms()}, &wire.Ready{Limit: 1 << 30})
	return s
}

func (s *served) receive(frames ...wire.Frame) {
	for _, frame := range frames {
		s.Handle(0, machine.Event{Kind: machine.Received, Conn: brokerConn, Data: wire.Append(nil, frame)})
	}
	s.write()
}

func (s *served) write() {
	s.PollSend(0, brokerConn, &s.out)
	for _, ok := s.PollEffect(); ok; _, ok = s.PollEffect() {
	}
}

func TestPublishIntoABatchAllocatesNothing(t *testing.T) {
	s := newServed(t)
	s.Start(0, client.Call{Op: client.OpRegister, Topic: "t"})
	s.receive(&wire.Reply{})
	payload := make([]byte, 16)
	publish := func() {
		for range batchMessages {
			if _, _, err := s.Publish(0, &message.Message{Topic: "t", Payload: payload}, 0); err != nil {
				t.Fatal(err)
			}
		}
	}
	publish()
	publish()
	publish() // The staging buffer has now grown to hold both the rounds below.
	s.write()
	if count := testing.AllocsPerRun(1, publish); count > 0 {
		t.Errorf("%d messages made %v allocations", batchMessages, count)
	}
}

func TestNextAllocatesNothing(t *testing.T) {
	s := newServed(t)
	id := s.Start(0, client.Call{Op: client.OpSubscribe, Filters: []topic.Filter{{Pattern: "t"}}})
	s.receive(&wire.Reply{}, &wire.Attached{Channel: 1, Version: 1})
	batch := wire.Batch{Channel: 1, Publisher: 2, Stream: 1, Order: 1, Sequence: 1, Count: 2 * batchMessages}
	for range batch.Count {
		batch.Body = (&wire.Record{Payload: make([]byte, 16)}).Append(batch.Body)
	}
	s.Handle(0, machine.Event{Kind: machine.Received, Conn: brokerConn, Data: append(batch.AppendHead(nil, "t", ""), batch.Body...)})
	count := testing.AllocsPerRun(1, func() {
		for range batchMessages {
			var delivery client.Delivery
			if err := s.Next(0, id, &delivery); err != nil || delivery.Message.Topic != "t" {
				t.Fatalf("got %q, %v", delivery.Message.Topic, err)
			}
		}
	})
	if count > 0 {
		t.Errorf("%d messages made %v allocations", batchMessages, count)
	}
}
