package role

import (
	"log/slog"
	"net"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/model/topic"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/sim/scenario"
)

// The roles need no namespaces, so this runs them on loopback without root.
func TestAPublisherAndASubscriberFollowTheirOrders(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	b, err := broker.Start(t.Context(), broker.Config{Listen: "127.0.0.1:0", Grace: -1, Logger: slog.New(slog.DiscardHandler)})
	must(err)
	defer b.Close(t.Context())
	const messages = 5
	var channels []*process.Channel
	for _, host := range []scenario.Host{
		{Subscriber: &scenario.Subscriber{Filters: []topic.Filter{{Pattern: "a/#"}}}},
		{Publisher: &scenario.Publisher{Topic: "a/b", Messages: messages, PerSecond: 1000, SizeBytes: 16}},
	} {
		ours, theirs := net.Pipe()
		defer ours.Close()
		go func() {
			defer theirs.Close()
			_ = Serve(theirs, theirs) // An error shows as a closed pipe.
		}()
		channel := process.NewChannel(ours, ours)
		must(channel.Receive(&process.Ready{}))
		must(channel.Ask(Order{Host: host, Broker: b.Address(), Expected: messages, Silence: time.Minute}, &process.Ready{}))
		channels = append(channels, channel)
	}
	subscriber, publisher, begin := channels[0], channels[1], Begin{Zero: time.Now()}
	var sent, received Log
	must(publisher.Ask(begin, &process.Ready{}))
	must(subscriber.Ask(begin, &process.Ready{}))
	must(publisher.Ask(process.Ready{}, &sent))
	must(subscriber.Ask(process.Ready{}, &received))
	if len(sent.Sends) != messages || len(received.Deliveries) != messages {
		t.Fatalf("%d were sent and %d received", len(sent.Sends), len(received.Deliveries))
	}
	for i, send := range sent.Sends {
		if due := begin.Zero.Add(time.Duration(i) * time.Millisecond); send.Called < due.UnixNano() || send.Digest != received.Deliveries[i].Digest {
			t.Errorf("message %d was due at %d: sent %+v, received %+v", i+1, due.UnixNano(), send, received.Deliveries[i])
		}
	}
}
