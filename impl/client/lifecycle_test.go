package client_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func TestAHandlerMayCallAnything(t *testing.T) {
	t.Parallel()
	inEveryMode(t, unhurried, func(s *site) {
		c, outcome := s.connect(), make(chan error, 1)
		echo := s.subscribe(s.connect(), "echo")
		_, err := c.SubscribeFunc(s.ctx, "go", func(m client.Message) {
			inner, err := c.Subscribe(s.ctx, "inner")
			if err != nil {
				outcome <- err
				return
			}
			err = c.Publish(s.ctx, "inner", m.Payload)
			again, receiveErr := inner.Receive(s.ctx)
			outcome <- errors.Join(err, receiveErr, c.Publish(s.ctx, "echo", again.Payload), inner.Unsubscribe(s.ctx), c.Close(s.ctx))
		})
		s.must(err)
		s.publish(c, "go", "round and round")
		s.must(<-outcome)
		s.expect(echo, "round and round")
		if err := c.Publish(s.ctx, "go", nil); !errors.Is(err, client.ErrClosed) {
			s.Errorf("Publish after Close: %v", err)
		}
	})
}

func TestNoHandlerCallStartsAfterUnsubscribe(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		listener, publisher := s.connect(), s.connect()
		var late atomic.Int64
		for range 50 {
			var over atomic.Bool
			busy := make(chan struct{}, 1)
			sub, err := listener.SubscribeFunc(s.ctx, "t", func(client.Message) {
				if over.Load() {
					late.Add(1)
				}
				select {
				case busy <- struct{}{}:
				default:
				}
				runtime.Gosched()
			})
			s.must(err)
			s.publish(publisher, "t", make([]string, 2000)...)
			<-busy
			s.must(sub.Unsubscribe(s.ctx))
			over.Store(true)
		}
		s.must(listener.Close(s.ctx))
		if late.Load() > 0 {
			s.Errorf("%d calls started after Unsubscribe had returned", late.Load())
		}
	})
}

func TestCloseDoesNotWaitForEverOnAStuckHandler(t *testing.T) {
	s := newSite(t, unhurried)
	c, started, release := s.connect(), make(chan struct{}), make(chan struct{})
	defer close(release)
	_, err := c.SubscribeFunc(s.ctx, "t", func(client.Message) { close(started); <-release })
	s.must(err)
	s.publish(c, "t", "")
	<-started
	s.must(c.Close(s.ctx))
}

// usage is what the process holds, the broker's share included.
type usage struct{ goroutines, descriptors, heapObjects int }

func measure() usage {
	runtime.GC()
	runtime.GC() // the second empties sync.Pool
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	open, _ := os.ReadDir("/dev/fd") // none on Windows
	return usage{runtime.NumGoroutine(), len(open), int(memory.HeapObjects)}
}

func TestSubscribersThatComeAndGoLeakNothing(t *testing.T) {
	const rounds = 2000
	inEveryMode(t, unhurried, func(s *site) {
		publisher := s.connect()
		churn := func(n int) {
			for i := range n {
				c, err := client.Connect(s.ctx, s.broker.Address(), client.WithLogger(silent))
				s.must(err)
				sub := s.subscribe(c, "t", client.WithFilters(client.Filter{Pattern: "own/" + strconv.Itoa(i)}))
				s.publish(publisher, "t", "x")
				s.expect(sub, "x")
				s.must(c.Close(s.ctx))
			}
		}
		churn(50)
		before := measure()
		churn(rounds)
		s.await(fmt.Sprintf("usage to return to %+v", before), func() bool {
			now := measure()
			return now.goroutines <= before.goroutines && now.descriptors <= before.descriptors && now.heapObjects < before.heapObjects+rounds/2
		})
	})
}

func TestPublishersThatHaveClosedAreForgotten(t *testing.T) {
	const rounds = 300
	for _, mode := range []broker.Mode{broker.Routing, broker.Direct} {
		s := newSite(t, broker.Config{Mode: mode, Heartbeat: 100 * time.Millisecond, Lease: time.Second})
		listener := s.connect()
		for range 10 {
			_, err := listener.SubscribeFunc(s.ctx, "some/topic", func(client.Message) {})
			s.must(err)
		}
		before := measure()
		for range rounds {
			c, err := client.Connect(s.ctx, s.broker.Address(), client.WithLogger(silent))
			s.must(err)
			s.publish(c, "some/topic", "x")
			s.must(c.Close(s.ctx))
		}
		// To remember them all would take at least two objects each, in each subscription.
		s.await("the publishers to be forgotten", func() bool { return measure().heapObjects < before.heapObjects+10*rounds })
	}
}

func TestRegistryFollowsRegisterAndUnregister(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		listener, publisher := s.connect(events.option()), s.connect()
		sub := s.subscribe(listener, "a")
		s.must(publisher.Register(s.ctx, "b", "a"))
		if found := s.registered(listener); len(found) != 2 || found[0].Topic != "a" || found[1].Publisher != publisher.ID() {
			s.Fatalf("the registry lists %v", found)
		}
		s.publish(publisher, "a", "last")
		s.must(publisher.Unregister(s.ctx, "a", "never registered"))
		if found := s.registered(listener); len(found) != 1 || found[0].Topic != "b" {
			s.Fatalf("the registry lists %v", found)
		}
		s.publish(publisher, "a", "again")
		s.must(publisher.Close(s.ctx))
		s.expect(sub, "last", "again")
		if found := s.registered(listener); len(found) != 0 {
			s.Fatalf("the registry lists %v", found)
		}
		s.await("the publisher to be seen leaving", func() bool { return len(events.of(client.PeerLeft)) == 1 })
		if got := events.of(client.PeerJoined, client.PeerLeft); len(got) != 2 || got[0].Peer != publisher.ID() {
			s.Errorf("the events were %v", got)
		}
	})
}

func TestLimitsRefuseTheCallAndSpareTheConnection(t *testing.T) {
	config := unhurried
	config.Limits = broker.Limits{TopicBytes: 32, TopicLevels: 3, MembersPerFilter: 1, Topics: 2, Subscriptions: 2, Clients: 2}
	inEveryMode(t, config, func(s *site) {
		c, other := s.connect(), s.connect()
		sub := s.subscribe(c, "t")
		s.subscribe(other, "taken")
		s.must(c.Register(s.ctx, "t", "u"))
		second := func(_ any, err error) error { return err }
		for name, test := range map[string]struct{ got, want error }{
			"wildcard topic":   {c.Publish(s.ctx, "a/+", nil), client.ErrInvalid},
			"bad filter":       {second(c.Subscribe(s.ctx, "a/#/b")), client.ErrInvalid},
			"long topic":       {c.Publish(s.ctx, strings.Repeat("x", 33), nil), client.ErrLimit},
			"deep filter":      {second(c.Subscribe(s.ctx, "a/b/c/d")), client.ErrLimit},
			"third topic":      {c.Register(s.ctx, "v"), client.ErrLimit},
			"second member":    {second(c.Subscribe(s.ctx, "taken")), client.ErrLimit},
			"added member":     {sub.AddFilters(s.ctx, client.Filter{Pattern: "taken"}), client.ErrLimit},
			"third client":     {second(client.Connect(s.ctx, s.broker.Address(), client.WithLogger(silent))), client.ErrLimit},
			"huge attribute":   {second(c.PublishMessage(s.ctx, client.Message{Topic: "t", ContentType: strings.Repeat("x", 1<<17)})), client.ErrLimit},
			"unusable address": {second(client.Connect(s.ctx, "udp://x:1")), client.ErrInvalid},
		} {
			if !errors.Is(test.got, test.want) {
				s.Errorf("%s: got %v, want %v", name, test.got, test.want)
			}
		}
		s.publish(other, "taken", "not for c")
		s.publish(other, "t", "still works")
		s.expect(sub, "still works")
	})
}

func TestTopicsThatPublishRegisteredGiveWay(t *testing.T) {
	config := unhurried
	config.Limits.Topics = 3
	inEveryMode(t, config, func(s *site) {
		var events journal
		publisher, sub := s.connect(), s.subscribe(s.connect(), "#", events.option())
		for i := range 40 {
			s.publish(publisher, "t/"+strconv.Itoa(i%7), strconv.Itoa(i))
		}
		for i := range 40 {
			s.expect(sub, strconv.Itoa(i))
		}
		s.expectNoTrouble(&events)
	})
}
