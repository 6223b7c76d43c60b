package client_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/porttest"
	"example.com/tandem/impl/waittest"
)

func TestMain(m *testing.M) {
	waittest.Overlap()
	goleak.VerifyTestMain(m)
}

// patience bounds every wait. No test depends on its length.
const patience = 2 * time.Minute

var modes = []broker.Mode{broker.Routing, broker.Direct, broker.Overlay}

var silent = slog.New(slog.DiscardHandler)

// site is a broker on loopback, and the clients of one test.
type site struct {
	*testing.T
	ctx    context.Context
	config broker.Config
	broker *broker.Broker
}

// inEveryMode runs test against a fresh broker in each mode.
func inEveryMode(t *testing.T, config broker.Config, test func(s *site)) {
	for _, mode := range modes {
		t.Run(mode.String(), func(t *testing.T) {
			config.Mode = mode
			test(newSite(t, config))
		})
	}
}

func newSite(t *testing.T, config broker.Config) *site {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	s := &site{T: t, ctx: ctx, config: config}
	if s.config.Listen == "" {
		s.config.Listen = porttest.Reserve(t)
	}
	s.config.Logger, s.config.Grace = silent, -1
	s.start()
	// Should the broker be restarted, it is at the same address, with the grace.
	s.config.Listen, s.config.Grace = s.broker.Address(), config.Grace
	t.Cleanup(s.stop)
	return s
}

func (s *site) start() {
	s.Helper()
	var err error
	s.broker, err = broker.Start(s.ctx, s.config)
	s.must(err)
}

func (s *site) stop() { s.must(s.broker.Close(s.ctx)) }

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) connect(options ...client.Option) *client.Client {
	s.Helper()
	return s.connectTo(s.broker.Address(), options...)
}

func (s *site) connectTo(address string, options ...client.Option) *client.Client {
	s.Helper()
	c, err := client.Connect(s.ctx, address, append(options, client.WithLogger(silent))...)
	s.must(err)
	s.Cleanup(func() {
		ctx, cancel := context.WithTimeout(s.ctx, time.Second)
		defer cancel()
		_ = c.Close(ctx) // tests that care about the outcome close it themselves
	})
	return c
}

func (s *site) subscribe(c *client.Client, filter string, options ...client.SubscribeOption) *client.Subscription {
	s.Helper()
	sub, err := c.Subscribe(s.ctx, filter, options...)
	s.must(err)
	return sub
}

func (s *site) publish(c *client.Client, topic string, texts ...string) {
	s.Helper()
	for _, text := range texts {
		s.must(c.Publish(s.ctx, topic, []byte(text)))
	}
}

func (s *site) receive(sub *client.Subscription) client.Message {
	s.Helper()
	m, err := sub.Receive(s.ctx)
	s.must(err)
	return m
}

func (s *site) expect(sub *client.Subscription, texts ...string) {
	s.Helper()
	for _, want := range texts {
		if m := s.receive(sub); m.Text() != want {
			s.Fatalf("received %.40q on %s, want %.40q", m.Payload, m.Topic, want)
		}
	}
}

// await polls for a condition that no channel announces.
func (s *site) await(what string, condition func() bool) {
	s.Helper()
	poll := time.NewTicker(time.Millisecond)
	defer poll.Stop()
	for !condition() {
		select {
		case <-poll.C:
		case <-s.ctx.Done():
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s *site) registered(c *client.Client) []client.Registration {
	s.Helper()
	found, _, err := c.Lookup(s.ctx, client.Filter{Pattern: "#"}, 1000)
	s.must(err)
	return found
}

// journal keeps events for a test to look through.
type journal struct {
	mutex  sync.Mutex
	events []client.Event
}

func (j *journal) option() client.OnEvent {
	return func(event client.Event) {
		j.mutex.Lock()
		defer j.mutex.Unlock()
		j.events = append(j.events, event)
	}
}

// of returns the events of the given kinds so far.
func (j *journal) of(kinds ...client.EventKind) []client.Event {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(j.events), func(e client.Event) bool { return !slices.Contains(kinds, e.Kind) })
}

func (j *journal) lost() (count uint64) {
	for _, gap := range j.of(client.Gap) {
		count += gap.Count
	}
	return count
}

func (s *site) expectNoTrouble(j *journal) {
	s.Helper()
	if trouble := j.of(client.Gap, client.Interrupted); len(trouble) > 0 {
		s.Fatalf("with no fault, the subscriber was told: %v", trouble)
	}
}
