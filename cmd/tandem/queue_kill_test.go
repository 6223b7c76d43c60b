package main

import (
	"context"
	"flag"
	"log/slog"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"example.com/tandem/impl/client"
)

var killRounds = flag.Int("kill-rounds", 3, "how many times to kill the broker in TestKillsLoseNoConfirmedMessage")

// inFlight is how many publishes the tests of durability keep unconfirmed.
const inFlight = 256

// connect returns a client, in this process, that the test's end closes.
func (b brokerProcess) connect() *client.Client {
	b.t.Helper()
	c, err := client.Connect(b.t.Context(), b.address, client.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(func() { _ = c.Close(b.t.Context()) }) // The context has ended, so it does not wait.
	return c
}

// publishNumbers publishes 0, 1, 2 and so on until stop is closed, and sends
// each on confirmed once it is. Payloads vary in size, so that logs rotate and
// tables are flushed and compacted while the broker is being killed.
func publishNumbers(ctx context.Context, t *testing.T, c *client.Client, stop <-chan struct{}, confirmed chan<- int) {
	window := make(chan *client.Confirmation, inFlight)
	go func() {
		defer close(window)
		for n := 0; ; n++ {
			select {
			case <-stop:
				return
			default:
			}
			payload := strconv.Itoa(n) + strings.Repeat(" ", n%7*150)
			confirmation, err := c.PublishAsync(ctx, client.Message{Topic: "n", Payload: []byte(payload)})
			if err != nil {
				t.Error(err)
				return
			}
			window <- confirmation
		}
	}()
	defer close(confirmed)
	n := 0
	for confirmation := range window {
		if _, err := confirmation.Wait(ctx); err != nil {
			t.Errorf("message %d: %v", n, err)
		}
		confirmed <- n
		n++
	}
}

func numberIn(d *client.Delivery) int {
	n, _ := strconv.Atoi(strings.TrimSpace(d.Text()))
	return n
}

// ackNumbers acks in batches until ctx ends, and returns the numbers that it saw.
func ackNumbers(ctx context.Context, t *testing.T, consumer *client.Consumer) map[int]bool {
	acked := map[int]bool{}
	for {
		var batch []*client.Delivery
		for len(batch) < inFlight/4 {
			d, err := consumer.Receive(ctx)
			if err != nil {
				return acked
			}
			if acked[numberIn(d)] {
				t.Errorf("message %d came again after its ack was confirmed", numberIn(d))
			}
			acked[numberIn(d)], batch = false, append(batch, d)
		}
		if consumer.Ack(ctx, batch...) == nil {
			for _, d := range batch {
				acked[numberIn(d)] = true
			}
			continue
		}
		for _, d := range batch {
			_ = d.AckAsync() // Some were stale, and these may be.
		}
	}
}

// Two queues take every message. One is consumed throughout; the other is read
// at the end, and must hold each confirmed message once and in order.
func TestKillsLoseNoConfirmedMessage(t *testing.T) {
	t.Parallel()
	flags := []string{"--data", t.TempDir()}
	b := startBroker(t, flags...)
	flags = append(flags, "--listen", b.address)
	b.run(0, "queue", "create", "archive", "--bind", "n")
	b.run(0, "queue", "create", "work", "--bind", "n")
	ctx, reader := t.Context(), b.connect()
	consume := func(queue string) *client.Consumer {
		consumer, err := reader.Consume(ctx, queue, client.WithPrefetch(inFlight))
		if err != nil {
			t.Fatal(err)
		}
		return consumer
	}

	var load sync.WaitGroup
	var seen map[int]bool
	working, stopWork := context.WithCancel(ctx)
	defer stopWork()
	publisher, worker, stop, confirmed := b.connect(), consume("work"), make(chan struct{}), make(chan int, inFlight)
	load.Go(func() { publishNumbers(ctx, t, publisher, stop, confirmed) })
	load.Go(func() { seen = ackNumbers(working, t, worker) })
	total := 0
	for range *killRounds {
		// The first of these may have been confirmed by the last broker.
		for range 2*inFlight + rand.IntN(8*inFlight) {
			total = <-confirmed + 1
		}
		b.signal(os.Kill)
		b.expectExit(-1)
		b = startBroker(t, flags...)
	}
	close(stop)
	for n := range confirmed {
		total = n + 1
	}
	stopWork()
	load.Wait()
	_ = worker.Close(ctx) // It reports acks that a kill left in doubt.

	expectNumbers(t, consume("archive"), b.backlog("archive"), total)
	for rest, left := consume("work"), b.backlog("work"); left > 0; left-- {
		n := numberIn(takeAndAck(t, rest))
		if seen[n] {
			t.Errorf("message %d is still queued after its ack was confirmed", n)
		}
		seen[n] = true
	}
	if len(seen) != total {
		t.Errorf("the consumer saw %d of %d confirmed messages", len(seen), total)
	}
	t.Logf("%d kills, %d messages confirmed", *killRounds, total)
}

func takeAndAck(t *testing.T, consumer *client.Consumer) *client.Delivery {
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	d, err := consumer.Receive(ctx)
	if err == nil {
		err = d.AckAsync()
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func expectNumbers(t *testing.T, consumer *client.Consumer, backlog int64, total int) {
	if backlog != int64(total) {
		t.Fatalf("%d messages were confirmed and %d are stored", total, backlog)
	}
	for want := range total {
		if n := numberIn(takeAndAck(t, consumer)); n != want {
			t.Fatalf("found message %d in the place of %d", n, want)
		}
	}
}
