package client_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

// fleet is a broker, one publisher and its subscribers, all in this process.
type fleet struct {
	publisher *client.Client
	topics    []string
	received  sync.WaitGroup
}

func heapBytes() float64 {
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc + memory.StackInuse)
}

func newFleet(tb testing.TB, mode broker.Mode, subscribers, topics int, options ...client.SubscribeOption) *fleet {
	ctx, f := context.Background(), &fleet{}
	must := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	b, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Mode: mode, Grace: -1, Lease: patience, Logger: silent})
	must(err)
	tb.Cleanup(func() { must(b.Close(ctx)) })
	connect := func() *client.Client {
		c, err := client.Connect(ctx, b.Address(), client.WithLogger(silent))
		must(err)
		tb.Cleanup(func() { must(c.Close(ctx)) })
		return c
	}
	for range subscribers {
		_, err := connect().SubscribeFunc(ctx, "t/#", func(m client.Message) {
			if len(m.Payload) == 0 {
				f.received.Done()
			}
		}, append(options, client.WithStall(patience))...)
		must(err)
	}
	for i := range topics {
		f.topics = append(f.topics, fmt.Sprint("t/", i))
	}
	f.publisher = connect()
	must(f.publisher.Register(ctx, f.topics...))
	return f
}

// send publishes count messages of 64 B on the topics in turn, and waits until
// the subscribers have had them.
func (f *fleet) send(count, subscribers int) (err error) {
	ctx, payload := context.Background(), make([]byte, 64)
	for i := 0; i < count && err == nil; i++ {
		err = f.publisher.Publish(ctx, f.topics[i%len(f.topics)], payload)
	}
	f.received.Add(subscribers)
	err = errors.Join(err, f.publisher.Publish(ctx, f.topics[0], nil))
	if err == nil {
		f.received.Wait()
	}
	return err
}

// BenchmarkGrowth shows what ten times the subscribers, or the topics, costs.
// Each figure is per unit, so it stays level if growth is linear.
func BenchmarkGrowth(b *testing.B) {
	const deliveries = 2_000_000
	for _, mode := range []broker.Mode{broker.Routing, broker.Direct} {
		for _, size := range []struct{ subscribers, topics int }{{100, 1}, {1000, 1}, {1, 1000}, {1, 10_000}} {
			b.Run(fmt.Sprintf("%v/subscribers=%d/topics=%d", mode, size.subscribers, size.topics), func(b *testing.B) {
				units, before, began := float64(size.subscribers*size.topics), heapBytes(), time.Now()
				f := newFleet(b, mode, size.subscribers, size.topics)
				setup, held := time.Since(began), heapBytes()-before
				for b.Loop() {
					if err := f.send(deliveries/size.subscribers, size.subscribers); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*deliveries), "ns/delivery")
				b.ReportMetric(float64(setup.Microseconds())/units, "µs-to-add/unit")
				b.ReportMetric(held/units, "B/unit")
			})
		}
	}
}

// BenchmarkAllocations counts them in the publisher, the broker and the
// subscriber together, for each thousand messages.
func BenchmarkAllocations(b *testing.B) {
	for _, mode := range []broker.Mode{broker.Routing, broker.Direct} {
		for _, topics := range []int{1, 100} {
			b.Run(fmt.Sprintf("%v/topics=%d", mode, topics), func(b *testing.B) {
				const messages = 500_000
				f := newFleet(b, mode, 1, topics)
				err := f.send(messages, 1) // fills the pools
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				for b.Loop() {
					err = errors.Join(err, f.send(messages, 1))
				}
				runtime.ReadMemStats(&after)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(b.N*messages/1000), "allocs/1000-messages")
			})
		}
	}
}
