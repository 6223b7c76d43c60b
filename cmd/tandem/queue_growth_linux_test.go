package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

var growthScale = flag.Float64("growth-scale", 1, "multiplies each N of BenchmarkTenfold")

const (
	// growthMessages is how many messages are timed at each size.
	growthMessages = 50_000
	// maxGrowth is the most that ten times the size may multiply a figure by. Each figure is
	// for one unit or one message, so it would stay level but for caches and the collector.
	maxGrowth = 3
)

// dimension is something of which a broker may have many.
type dimension struct {
	name string
	n    int
	// add makes g.n of them.
	add func(g *growth)
}

var dimensions = []dimension{
	{"queues", 800, addQueues}, {"consumers", 1000, addConsumers}, {"keys", 1000, addKeys},
	{"filters", 2000, addFilters}, {"users", 200, addUsers}, {"clients", 200, addClients},
}

// BenchmarkTenfold measures CPU time and live heap at N and at 10N, and fails if a figure
// grows out of proportion. The broker and its clients are in this process, and count together.
func BenchmarkTenfold(b *testing.B) {
	for _, d := range dimensions {
		var small map[string]float64
		for _, times := range []int{1, 10} {
			n := int(float64(d.n*times) * *growthScale)
			b.Run(fmt.Sprintf("%s=%d", d.name, n), func(b *testing.B) {
				var figures map[string]float64
				for b.Loop() {
					figures = measureGrowth(b, d, n, growthMessages)
				}
				for unit, value := range figures {
					b.ReportMetric(value, unit)
					if small != nil && value > maxGrowth*small[unit] {
						b.Errorf("%s grows from %.1f to %.1f", unit, small[unit], value)
					}
				}
				small = figures
			})
		}
	}
}

func TestEveryDimensionOfGrowthCanBeMeasured(t *testing.T) {
	t.Parallel()
	for _, d := range dimensions {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			if figures := measureGrowth(t, d, 10, 100); figures["µs/message"] <= 0 {
				t.Errorf("got %v", figures)
			}
		})
	}
}

// growth is one broker. Its queue "work" takes the topic "work", and carries the timed messages.
type growth struct {
	testing.TB
	n       int
	broker  *broker.Broker
	clients chan *client.Client
	root    *client.Client
	// list, if set, is a call whose cost is timed for each unit.
	list func()
}

func (g *growth) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func cpuMicroseconds(work func()) float64 {
	read := func() int64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	runtime.GC()
	before := read()
	work()
	return float64(read()-before) / 1000
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // The first only empties the pools.
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc + memory.StackInuse)
}

func measureGrowth(tb testing.TB, d dimension, n, messages int) map[string]float64 {
	g, figures := &growth{TB: tb, n: n, clients: make(chan *client.Client, n+2)}, map[string]float64{}
	g.start(d.name == "users")
	defer g.stop()
	before := liveHeap()
	figures["µs/added"] = cpuMicroseconds(func() { d.add(g) }) / float64(n)
	figures["B/unit"] = (liveHeap() - before) / float64(n)
	g.work(messages) // This has the heap grow to its working size, whose page faults are paid only once.
	figures["µs/message"] = cpuMicroseconds(func() { g.work(messages) }) / float64(messages)
	if g.list != nil {
		figures["µs/listed"] = cpuMicroseconds(g.list) / float64(n)
	}
	return figures
}

func (g *growth) start(manyUsers bool) {
	all := broker.AllTopics()
	user := func(name, filter string) broker.User {
		own := broker.Topics{Allow: []broker.Filter{{Pattern: filter}}}
		return broker.User{Name: name, Tokens: []string{name}, Permissions: broker.Permissions{Publish: own, Subscribe: own, Admin: own}}
	}
	users := []broker.User{
		{Name: "root", Tokens: []string{"root"}, Permissions: broker.Permissions{Publish: all, Subscribe: all, Admin: all}},
		user("limited", "t/#"),
	}
	for n := 0; manyUsers && n < g.n; n++ {
		users = append(users, user(fmt.Sprint("user", n), fmt.Sprint("t/", n)))
	}
	// Heartbeats cost by the second, so they would make the figures depend on the machine's load.
	config := broker.Config{
		Listen: "127.0.0.1:0", Data: g.TempDir(), Grace: -1, Heartbeat: 10 * time.Minute, Logger: slog.New(slog.DiscardHandler),
		Access: &broker.Access{Users: users}, Limits: broker.Limits{PerUser: broker.UserLimits{StoredBytes: 1 << 30}},
	}
	var err error
	g.broker, err = broker.Start(g.Context(), config)
	g.must(err)
	g.root, err = g.connect("root")
	g.must(err)
	g.must(g.createQueue(g.root, client.QueueConfig{Name: "work", AckDeadline: time.Hour, KeyBatches: true}, "work"))
	g.work(100) // What any first use allocates belongs to no unit.
}

func (g *growth) stop() {
	ctx, cancel := context.WithTimeout(g.Context(), time.Minute)
	defer cancel()
	g.must(inParallel(len(g.clients), func(int) error { return (<-g.clients).Close(ctx) }))
	g.must(g.broker.Close(ctx))
}

func (g *growth) connect(user string) (*client.Client, error) {
	c, err := client.Connect(g.Context(), g.broker.Address(), client.WithToken(user), client.WithLogger(slog.New(slog.DiscardHandler)))
	if err == nil {
		g.clients <- c
	}
	return c, err
}

func (g *growth) createQueue(c *client.Client, config client.QueueConfig, filters ...string) error {
	for _, filter := range filters {
		config.Bindings = append(config.Bindings, client.Binding{Filter: client.Filter{Pattern: filter}})
	}
	_, err := c.CreateQueue(g.Context(), config)
	return err
}

// publish confirms count messages for the queue "work".
func (g *growth) publish(count int, key func(n int) string) (err error) {
	var last *client.Confirmation
	for n := 0; n < count && err == nil; n++ {
		last, err = g.root.PublishAsync(g.Context(), client.Message{Topic: "work", OrderingKey: key(n)})
	}
	if err == nil {
		_, err = last.Wait(g.Context())
	}
	return err
}

func noKey(int) string { return "" }

// work publishes messages, and has one consumer acknowledge them.
func (g *growth) work(messages int) {
	g.must(g.publish(messages, noKey))
	consumer, err := g.root.Consume(g.Context(), "work", client.WithPrefetch(256))
	g.must(err)
	for range messages {
		d, err := consumer.Receive(g.Context())
		g.must(err)
		g.must(d.AckAsync())
	}
	g.must(consumer.Close(g.Context()))
}

// addQueues gives each a dead-letter queue, and has a user with limited rights list them.
func addQueues(g *growth) {
	g.must(inParallel(g.n, func(n int) error {
		name := fmt.Sprint("t/", n)
		return errors.Join(g.createQueue(g.root, client.QueueConfig{Name: name}, name), g.createQueue(g.root, client.QueueConfig{Name: name + ".dead"}))
	}))
	limited, err := g.connect("limited")
	g.must(err)
	g.list = func() {
		if listed, err := limited.Queues(g.Context()); err != nil || len(listed) != 2*g.n {
			g.Fatalf("%d queues are listed: %v", len(listed), err)
		}
	}
}

// addConsumers leaves each busy with a message, and with another of its key waiting.
func addConsumers(g *growth) {
	const perClient = 100
	g.must(g.publish(2*g.n, func(n int) string { return strconv.Itoa(n % g.n) }))
	for first := 0; first < g.n; first += perClient {
		c, err := g.connect("root")
		g.must(err)
		g.must(inParallel(min(perClient, g.n-first), func(int) error {
			consumer, err := c.Consume(g.Context(), "work", client.WithPrefetch(1))
			if err == nil {
				_, err = consumer.Receive(g.Context())
			}
			return err
		}))
	}
}

// addKeys leaves each with a message in back-off, and with more behind that.
func addKeys(g *growth) {
	info, err := g.root.Queue(g.Context(), "work")
	g.must(err)
	info.Config.KeyBatches, info.Config.MinBackoff, info.Config.MaxBackoff = false, time.Hour, time.Hour
	g.must(g.root.UpdateQueue(g.Context(), info.Config))
	g.must(g.publish(3*g.n, func(n int) string { return strconv.Itoa(n % g.n) }))
	consumer, err := g.root.Consume(g.Context(), "work")
	g.must(err)
	g.must(inParallel(g.n, func(int) error {
		d, err := consumer.Receive(g.Context())
		if err != nil {
			return err
		}
		return d.Nack(g.Context())
	}))
	g.must(consumer.Close(g.Context()))
}

// addFilters makes each a live subscription, and a tenth of them bindings of the queue too.
func addFilters(g *growth) {
	const clients = 2
	info, err := g.root.Queue(g.Context(), "work")
	g.must(err)
	filter := func(n int) string { return fmt.Sprint("t/", n, "/+") }
	for n := range g.n / 10 {
		info.Config.Bindings = append([]client.Binding{{Filter: client.Filter{Pattern: filter(n)}}}, info.Config.Bindings...)
	}
	g.must(g.root.UpdateQueue(g.Context(), info.Config))
	for first := range clients {
		c, err := g.connect("root")
		g.must(err)
		g.must(inParallel(g.n/clients, func(n int) error {
			_, err := c.Subscribe(g.Context(), filter(n*clients+first))
			return err
		}))
	}
}

func addUsers(g *growth) { g.addPeers(func(n int) string { return fmt.Sprint("user", n) }) }

func addClients(g *growth) { g.addPeers(func(int) string { return "limited" }) }

// addPeers connects clients, each with a subscription and an exclusive queue that has a message.
func (g *growth) addPeers(user func(n int) string) {
	g.must(inParallel(g.n, func(n int) error {
		c, err := g.connect(user(n))
		if err != nil {
			return err
		}
		topic := fmt.Sprint("t/", n)
		_, err = c.Subscribe(g.Context(), topic)
		err = errors.Join(err, g.createQueue(c, client.QueueConfig{Exclusive: true}, topic))
		_, confirmErr := c.PublishConfirmed(g.Context(), client.Message{Topic: topic})
		return errors.Join(err, confirmErr)
	}))
}
