//go:build unix

package soak

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tandem/impl/client"
)

const (
	// Each publisher sends a burst a heartbeat. The queues hold a few of those.
	burst, payloadBytes, queueBytes = 10, 200, 4 << 10
)

// worker is one process's share of the clients.
//
// A group's steady publishers send on steady/GROUP. Visitors come, send on
// visit/GROUP and leave. Subscribers that get frozen follow only the first: a
// direct publisher that leaves owes an expired subscriber an interruption, and
// not a count.
type worker struct {
	order
	publishers  map[*client.Client]string
	subscribers []*subscriber
	stopping    chan struct{}
	running     sync.WaitGroup

	mutex    sync.Mutex
	sent     map[string]uint64
	visits   int
	failures []string
}

func (w *worker) perform(o order) (r reply) {
	switch o.Do {
	case join:
		w.order, w.publishers, w.sent, w.stopping = o, map[*client.Client]string{}, map[string]uint64{}, make(chan struct{})
		w.join()
	case publish:
		for c, topic := range w.publishers {
			w.repeat(heartbeat, func() { w.send(c, topic) })
		}
		if !w.getsFrozen() {
			w.repeat(heartbeat, w.visit)
		}
	case measure:
		r.memory = liveMemory()
	case stop:
		close(w.stopping)
		w.running.Wait()
		r.Sent, r.Visits = w.sent, w.visits
	default:
		deadline := time.Now().Add(waitLimit)
		for _, s := range w.subscribers {
			w.settle(s, o.Sent, deadline, &r.account)
		}
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	r.Failures, w.failures = w.failures, nil
	return r
}

func (w *worker) getsFrozen() bool { return w.Worker%2 == 0 }

func (w *worker) failf(format string, args ...any) {
	const shown = 10
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if len(w.failures) < shown {
		w.failures = append(w.failures, fmt.Sprintf("worker %d: ", w.Worker)+fmt.Sprintf(format, args...))
	}
}

// within runs a call that should succeed.
func (w *worker) within(call func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	if err := call(ctx); err != nil {
		w.failf("%v", err)
	}
}

func (w *worker) connect() (c *client.Client) {
	w.within(func(ctx context.Context) (err error) {
		c, err = client.Connect(ctx, w.Address, client.WithLogger(slog.New(slog.DiscardHandler)))
		return err
	})
	if c == nil {
		log.Fatalf("worker %d could not connect within %v", w.Worker, waitLimit)
	}
	return c
}

func (w *worker) join() {
	for number := w.Worker; number < w.Clients; number += workers {
		group := number / groupSize
		topics := []string{fmt.Sprint("steady/", group)}
		if (number+group)%groupSize < publishersPerGroup {
			w.publishers[w.connect()] = topics[0]
			continue
		}
		if !w.getsFrozen() {
			topics = append(topics, fmt.Sprint("visit/", group))
		}
		w.subscribers = append(w.subscribers, w.subscribe(w.connect(), client.Overflow(number%3), topics...))
	}
}

func (w *worker) repeat(pause time.Duration, work func()) {
	w.running.Go(func() {
		for next := time.After(rand.N(pause)); ; next = time.After(pause) {
			select {
			case <-next:
				work()
			case <-w.stopping:
				return
			}
		}
	})
}

func (w *worker) publishBurst(c *client.Client, topic string) {
	payload := make([]byte, payloadBytes)
	for range burst {
		w.within(func(ctx context.Context) error { return c.Publish(ctx, topic, payload) })
	}
}

func (w *worker) send(c *client.Client, topic string) {
	w.publishBurst(c, topic)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.sent[topic] += burst
}

// visit brings a new subscriber and a new publisher, and sees both off.
func (w *worker) visit() {
	reader, writer := w.connect(), w.connect()
	own := fmt.Sprint("private/", reader.ID())
	s := w.subscribe(reader, client.Overflow(rand.IntN(3)), own)
	w.publishBurst(writer, own)
	w.send(writer, fmt.Sprint("visit/", rand.IntN(max(1, w.Clients/groupSize))))
	w.within(writer.Close)
	w.settle(s, map[string]uint64{own: burst}, time.Now().Add(waitLimit), &account{})
	w.within(reader.Close)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.visits++
}

type subscriber struct {
	topics                         []string
	overflow                       client.Overflow
	delivered, lost, interruptions atomic.Uint64
}

func (w *worker) subscribe(c *client.Client, overflow client.Overflow, topics ...string) *subscriber {
	s := &subscriber{topics: topics, overflow: overflow}
	options := []client.SubscribeOption{client.WithOverflow(overflow), client.WithQueueBytes(queueBytes), client.OnEvent(func(event client.Event) {
		s.lost.Add(event.Count)
		if event.Kind == client.Interrupted {
			s.interruptions.Add(1)
		}
	})}
	for _, topic := range topics[1:] {
		options = append(options, client.WithFilters(client.Filter{Pattern: topic}))
	}
	w.within(func(ctx context.Context) error {
		_, err := c.SubscribeFunc(ctx, topics[0], func(client.Message) { s.delivered.Add(1) }, options...)
		return err
	})
	return s
}

// settle demands the exact count. No interruption excuses a difference.
func (w *worker) settle(s *subscriber, sent map[string]uint64, deadline time.Time, sum *account) {
	var expected uint64
	for _, topic := range s.topics {
		expected += sent[topic]
	}
	for s.delivered.Load()+s.lost.Load() < expected && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
	}
	delivered, lost := s.delivered.Load(), s.lost.Load()
	if delivered+lost != expected {
		w.failf("%d were sent on %v, but a %v subscriber has %d delivered and %d in gaps, after %d interruptions",
			expected, s.topics, s.overflow, delivered, lost, s.interruptions.Load())
	}
	sum.Expected, sum.Delivered, sum.Lost = sum.Expected+expected, sum.Delivered+delivered, sum.Lost+lost
}
