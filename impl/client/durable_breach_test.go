package client_test

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/wire"
)

// breach sends frames as a client of its own, and requires the broker to hang up with a reason.
func (s *site) breach(reason string, frames ...wire.Frame) {
	s.Helper()
	conn, err := (&net.Dialer{}).DialContext(s.ctx, "tcp", strings.TrimPrefix(s.broker.Address(), "tcp://"))
	s.must(err)
	defer func() { _ = conn.Close() }()
	s.must(conn.SetDeadline(time.Now().Add(patience)))
	s.must(errorOf(zmq4.Open(conn, null.Security(), zmq4.Dealer, nil, false, nil)))
	encoded := wire.Append(nil, &wire.Hello{Version: wire.Version, From: 1, Attempt: 1})
	for _, frame := range frames {
		encoded = wire.Append(encoded, frame)
	}
	s.must(errorOf(conn.Write(encoded)))
	if answer, err := io.ReadAll(conn); !bytes.Contains(answer, []byte(reason)) {
		s.Fatalf("read %q and %v, want a goodbye with %q", answer, err, reason)
	}
}

func TestAMalformedPublishKeepsNoConsumersRoom(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	consumer := s.consume(c, "q", client.WithPrefetch(1))
	s.breach("header is cut short", &durable.Open{}, &durable.Publish{Messages: []durable.Publication{
		{Sequence: 1, Topic: "q", PublishOptions: durable.PublishOptions{Immediate: true}},
		{Sequence: 2, Topic: "q", Record: wire.Record{Headers: []byte{0x80}}},
	}})
	s.must(errorOf(c.PublishConfirmed(s.ctx, client.Message{Topic: "q", Payload: []byte("wanted")}, client.Immediate())))
	s.take(consumer, "wanted")
}
