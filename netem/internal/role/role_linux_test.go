package role

import (
	"log/slog"
	"net"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/sim/scenario"
)

// The roles need no namespaces, so this runs one on loopback without root.
func TestAClientSendsTheScenariosMessagesNoSoonerThanTheyAreDue(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	b, err := broker.Start(t.Context(), broker.Config{Listen: "127.0.0.1:0", Grace: -1, Logger: slog.New(slog.DiscardHandler)})
	must(err)
	defer b.Close(t.Context())
	// The large messages fill the client's queue, so that the pacer has to hand some on.
	s, err := scenario.Parse("test", []byte(`{subscribers: {host: h, filter: a/#, stall: 1m}, publishers: [
		{host: h, topic: a/large, messages: 20, size: 200kB..400kB},
		{host: h, topic: a/paced, messages: 20, rate: 1k/s, arrivals: poisson, burst: 4}]}`))
	must(err)
	ours, theirs := net.Pipe()
	defer ours.Close()
	go func() {
		defer theirs.Close()
		_ = Serve(theirs, theirs) // An error shows as a closed pipe.
	}()
	channel, host := process.NewChannel(ours, ours), s.Hosts()[1]
	ask := func(step Step) (answer Answer) {
		t.Helper()
		must(channel.Ask(step, &answer))
		return answer
	}
	must(channel.Receive(&process.Ready{}))
	order := Order{Host: host, Brokers: []string{b.Address()}, Counted: map[string]bool{"a/large": true, "a/paced": true}, Expected: []int{40}}
	must(channel.Ask(order, &process.Ready{}))
	ask(Step{Action: Register})
	zero := time.Now()
	ask(Step{Action: Begin, Zero: zero})
	for ask(Step{Action: Report}).Progress != (Progress{Covered: 40}) {
		if time.Since(zero) > StepTimeout {
			t.Fatal("the messages did not all arrive")
		}
		time.Sleep(time.Millisecond)
	}
	log := ask(Step{Action: Leave}).Log
	digests := map[uint64]uint32{}
	for _, delivery := range log.Subscriptions[0].Deliveries {
		digests[delivery.ID.Sequence] = delivery.Digest
	}
	for i, stream := range host.Streams {
		for schedule := stream.Schedule(); !schedule.Over(); schedule.Advance() {
			for index := schedule.First; index < schedule.End; index++ {
				send := log.Streams[i].Sends[index]
				if send.Index != index || send.Due != schedule.Due || send.Called < zero.Add(send.Due).UnixNano() || send.Digest != digests[send.ID.Sequence] {
					t.Errorf("message %d on %s was due at %v: got %+v", index, stream.Topic, schedule.Due, send)
				}
			}
		}
	}
}
