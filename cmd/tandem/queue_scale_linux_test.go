package main

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
)

var (
	fanOutScale   = flag.Float64("fan-out-scale", 1, "multiplies the number of queues in BenchmarkFanOut")
	keyedMessages = flag.Int("keyed", 20_000, "the smaller number of messages in BenchmarkKeyedDrain; the larger is ten times as many")
)

// BenchmarkFanOut publishes to many queues, kills the broker, restarts it and drains them all.
func BenchmarkFanOut(b *testing.B) {
	b.Run("4000x1KiB-to-1000", func(b *testing.B) { measureFanOut(b, 4000, 1<<10, 1000) })
	b.Run("1x16MiB-to-100", func(b *testing.B) { measureFanOut(b, 1, 16<<20, 100) })
}

func measureFanOut(b *testing.B, messages, size, queues int) {
	queues = max(1, int(float64(queues)**fanOutScale))
	for b.Loop() {
		dir := b.TempDir()
		broker := startMeasuredBroker(b, dir)
		for n := range queues {
			broker.create(client.QueueConfig{Name: strconv.Itoa(n)})
		}
		b.ReportMetric(allocated(dir), "MiB-disk-empty")
		stop := broker.startBystander()
		began := time.Now()
		broker.publishEach(messages, durable.WindowMessages, size, nil)
		b.ReportMetric(time.Since(began).Seconds(), "s-publishing")
		trips := stop()
		b.ReportMetric(trips[len(trips)/2].Seconds()*1000, "ms-bystander-median")
		b.ReportMetric(trips[len(trips)-1].Seconds()*1000, "ms-bystander-worst")
		b.ReportMetric(broker.kill(), "MiB-memory-filling")
		b.ReportMetric(allocated(dir), "MiB-disk-full")

		began = time.Now()
		broker = startMeasuredBroker(b, dir)
		b.ReportMetric(broker.tables(dir), "MiB-tables")
		for n := range queues {
			broker.drain(strconv.Itoa(n), messages)
		}
		b.ReportMetric(time.Since(began).Seconds(), "s-draining")
		b.ReportMetric(broker.kill(), "MiB-memory-draining")
	}
}

// startBystander times live messages through the broker, one each millisecond, on a
// connection of their own. stop returns the times in order.
func (b measuredBroker) startBystander() (stop func() []time.Duration) {
	c, err := client.Connect(b.Context(), b.address)
	b.must(err)
	subscription, err := c.Subscribe(b.Context(), "bystander")
	b.must(err)
	ctx, cancel := context.WithCancel(b.Context())
	var trips []time.Duration
	var running errgroup.Group
	running.Go(func() error {
		for len(trips) == 0 || ctx.Err() == nil {
			began := time.Now()
			if err := c.Publish(b.Context(), "bystander", nil); err != nil {
				return err
			}
			if _, err := subscription.Receive(b.Context()); err != nil {
				return err
			}
			trips = append(trips, time.Since(began))
			time.Sleep(time.Millisecond)
		}
		return c.Close(b.Context())
	})
	return func() []time.Duration {
		cancel()
		b.must(running.Wait())
		slices.Sort(trips)
		return trips
	}
}

// tables returns the MiB in a directory's tables. After a start they hold all its data.
func (b measuredBroker) tables(dir string) (total float64) {
	paths, err := filepath.Glob(filepath.Join(dir, "pebble", "*.sst"))
	b.must(err)
	for _, path := range paths {
		total += allocated(path)
	}
	return total
}

// BenchmarkSeek seeks about in a backlog of -backlog messages, with a consumer attached.
func BenchmarkSeek(b *testing.B) {
	for b.Loop() {
		dir, half := b.TempDir(), *backlogMessages/2
		broker := startMeasuredBroker(b, dir)
		broker.create(client.QueueConfig{Name: "q", KeepAcked: true})
		middleID := broker.publishEach(half, durable.WindowMessages, smallPayload, nil)
		middleTime := time.Now()
		broker.publishEach(half, durable.WindowMessages, smallPayload, nil)
		consumer, err := broker.client.Consume(b.Context(), "q")
		broker.must(err)
		seek := func(name string, to client.Position, least, most int) {
			began := time.Now()
			backlog, err := broker.client.SeekQueue(b.Context(), "q", to)
			broker.must(err)
			if backlog < int64(least) || backlog > int64(most) {
				b.Fatalf("a seek to the %s left %d messages, want from %d to %d", name, backlog, least, most)
			}
			if backlog > 0 {
				_, err = consumer.Receive(b.Context())
				broker.must(err)
			}
			b.ReportMetric(time.Since(began).Seconds(), "s-to-"+name)
		}
		seek("end", client.AtEnd(), 0, 0)
		seek("start", client.AtStart(), 2*half, 2*half)
		seek("id", client.AtID(middleID), half+1, half+1)
		seek("time", client.AtTime(middleTime), 1, 2*half-1) // The broker's clock is a little apart from this one.
		b.ReportMetric(broker.kill(), "MiB-memory")
		b.ReportMetric(allocated(dir), "MiB-disk")
	}
}

// BenchmarkKeyedDrain drains messages that have ordering keys. The rate should not depend
// on how many there are.
func BenchmarkKeyedDrain(b *testing.B) {
	for _, batches := range []bool{false, true} {
		for _, keys := range []string{"1", "100", "all"} {
			for _, messages := range []int{*keyedMessages, 10 * *keyedMessages} {
				b.Run(fmt.Sprintf("batches=%v/keys=%s/messages=%d", batches, keys, messages), func(b *testing.B) {
					distinct := map[string]int{"1": 1, "100": 100, "all": messages}[keys]
					measureKeyedDrain(b, client.QueueConfig{Name: "q", KeyBatches: batches}, messages, distinct)
				})
			}
		}
	}
}

func measureKeyedDrain(b *testing.B, config client.QueueConfig, messages, keys int) {
	for b.Loop() {
		dir := b.TempDir()
		broker := startMeasuredBroker(b, dir)
		broker.create(config)
		broker.publishEach(messages, durable.WindowMessages, smallPayload, func(n int) string { return strconv.Itoa(n % keys) })
		b.ReportMetric(allocated(dir), "MiB-disk-full")
		began := time.Now()
		broker.drain(config.Name, messages)
		b.ReportMetric(float64(messages)/time.Since(began).Seconds(), "messages/s")
		b.ReportMetric(broker.kill(), "MiB-memory")
	}
}
