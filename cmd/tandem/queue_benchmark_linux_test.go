package main

import (
	"bufio"
	"crypto/rand"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/tandem/impl/client"
)

var backlogMessages = flag.Int("backlog", 10_000_000, "the number of messages in BenchmarkBacklog and BenchmarkSeek")

const (
	mebibyte     = 1 << 20
	smallPayload = 100
)

// measuredBroker is a broker process with default settings, and a client of it.
type measuredBroker struct {
	*testing.B
	command *exec.Cmd
	address string
	client  *client.Client
}

func (b measuredBroker) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func startMeasuredBroker(benchmark *testing.B, dir string) measuredBroker {
	b := measuredBroker{B: benchmark}
	binary, err := os.Executable()
	b.must(err)
	b.command = exec.CommandContext(b.Context(), binary, "broker", "--listen", "127.0.0.1:0", "--data", dir)
	b.command.Env = append(os.Environ(), "TANDEM_TEST_MAIN=1")
	stderr, err := b.command.StderrPipe()
	b.must(err)
	b.must(b.command.Start())
	lines := bufio.NewScanner(stderr)
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "ready") {
	}
	_, b.address, _ = strings.Cut(lines.Text(), " at ")
	b.client, err = client.Connect(b.Context(), b.address, client.WithLogger(slog.New(slog.DiscardHandler)))
	b.must(err)
	return b
}

// kill ends the broker as a crash would, and returns its peak resident memory in MiB.
func (b measuredBroker) kill() float64 {
	b.must(b.client.Close(b.Context()))
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.command.Process.Pid))
	b.must(err)
	b.must(b.command.Process.Kill())
	_ = b.command.Wait() // It was killed.
	var kibibytes float64
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &kibibytes)
	b.must(err)
	return kibibytes / 1024
}

// create makes a queue that takes whatever publishEach publishes.
func (b measuredBroker) create(config client.QueueConfig) {
	config.Bindings = []client.Binding{{Filter: client.Filter{Pattern: "t"}}}
	_, err := b.client.CreateQueue(b.Context(), config)
	b.must(err)
}

// publish makes the queue "q", and confirms count small messages.
func (b measuredBroker) publish(count, window int) {
	b.create(client.QueueConfig{Name: "q"})
	b.publishEach(count, window, smallPayload, nil)
}

// publishEach confirms count random messages, with a window of them in flight, and
// returns the last one's ID. If key is set, it gives each message's ordering key.
func (b measuredBroker) publishEach(count, window, size int, key func(n int) string) (last client.MessageID) {
	pending, m := make([]*client.Confirmation, window), client.Message{Topic: "t", Payload: make([]byte, size)}
	var err error
	for n := range count + window {
		if oldest := pending[n%window]; oldest != nil {
			last, err = oldest.Wait(b.Context())
			if err != nil {
				b.Fatal(err)
			}
		}
		if n < count {
			_, _ = rand.Read(m.Payload)
			if key != nil {
				m.OrderingKey = key(n)
			}
			pending[n%window], err = b.client.PublishAsync(b.Context(), m)
			if err != nil {
				b.Fatal(err)
			}
		}
	}
	return last
}

// drain acknowledges count messages of a queue, and returns once that is safe.
func (b measuredBroker) drain(queue string, count int) {
	const prefetch = 4096
	consumer, err := b.client.Consume(b.Context(), queue, client.WithPrefetch(prefetch))
	b.must(err)
	b.acknowledge(consumer, count)
	b.must(consumer.Close(b.Context()))
}

func (b measuredBroker) acknowledge(consumer *client.Consumer, count int) {
	for range count {
		d, err := consumer.Receive(b.Context())
		if err == nil {
			err = d.AckAsync()
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

// allocated returns the MiB that a directory takes on its disk.
func allocated(dir string) (total float64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil { // A table may go during the walk.
			total += float64(stat.Blocks) * 512 / mebibyte
		}
		return nil
	})
	return total
}

func BenchmarkConfirmedPublish(b *testing.B) {
	broker := startMeasuredBroker(b, b.TempDir())
	defer broker.kill()
	b.ResetTimer()
	broker.publish(b.N, inFlight)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
}

// BenchmarkBacklog builds a backlog, kills the broker, restarts it and drains it.
func BenchmarkBacklog(b *testing.B) {
	const window, settling = 4096, 20 * time.Second
	for b.Loop() {
		dir, count := b.TempDir(), *backlogMessages
		broker := startMeasuredBroker(b, dir)
		broker.publish(count, window)
		b.ReportMetric(broker.kill(), "MiB-memory-filling")
		b.ReportMetric(allocated(dir), "MiB-disk-full")

		began := time.Now()
		broker = startMeasuredBroker(b, dir)
		consumer, err := broker.client.Consume(b.Context(), "q", client.WithPrefetch(window))
		broker.must(err)
		broker.acknowledge(consumer, 1)
		b.ReportMetric(time.Since(began).Seconds(), "s-to-first-delivery")
		broker.acknowledge(consumer, count-1)
		broker.must(consumer.Close(b.Context()))
		time.Sleep(settling)
		b.ReportMetric(allocated(dir), "MiB-disk-drained")
		b.ReportMetric(broker.kill(), "MiB-memory-draining")
	}
}
