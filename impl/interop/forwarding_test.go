package interop

import (
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/porttest"
)

func TestPublishersHearSubscriptionsAsThroughAProxy(t *testing.T) {
	t.Parallel()
	for mode := broker.Routing; mode.Valid(); mode++ {
		t.Run(mode.String(), func(t *testing.T) {
			tap := "tcp://" + porttest.Reserve(t)
			s := newSite(t, broker.Config{Mode: mode, Stock: broker.Stock{ForwardSubscriptions: true, Taps: []string{tap}}})
			s.python("forwarding.py", "on_demand", tap)()
		})
	}
}

func TestPublishersHearSubscriptionsOnEveryMember(t *testing.T) {
	t.Parallel()
	tap := "tcp://" + porttest.Reserve(t)
	// An election would repeat every subscription, so a starved leader is given long to answer.
	s, _ := newClusterSite(t, broker.Config{
		Mode: broker.Direct, Cluster: &broker.Cluster{ElectionTimeout: 5 * time.Second},
		Stock: broker.Stock{ForwardSubscriptions: true, Taps: []string{tap}},
	})
	s.connect()
	s.python("forwarding.py", "on_demand", tap)()
}

func TestNativeSubscribersAndQueuesAreForwardedAsPrefixes(t *testing.T) {
	t.Parallel()
	for mode := broker.Routing; mode.Valid(); mode++ {
		t.Run(mode.String(), func(t *testing.T) {
			s := newSite(t, broker.Config{Mode: mode, Data: t.TempDir(), Stock: broker.Stock{ForwardSubscriptions: true}})
			wait, c := s.python("forwarding.py", "cache", "+prices/", "+prices/", "-prices/", "+jobs/", "-jobs/"), s.connect()
			var subs []*client.Subscription
			for range 2 {
				sub, err := c.Subscribe(s.ctx, "prices/+")
				s.must(err)
				if m := s.receive(sub); m.Topic != "prices/x" {
					t.Errorf("got %q", m.Topic)
				}
				subs = append(subs, sub)
			}
			for _, sub := range subs {
				s.must(sub.Unsubscribe(s.ctx))
			}
			_, err := c.CreateQueue(s.ctx, client.QueueConfig{Name: "jobs", Bindings: []client.Binding{{Filter: client.Filter{Pattern: "jobs/+"}}}})
			s.must(err)
			consumer, err := c.Consume(s.ctx, "jobs")
			s.must(err)
			delivery, err := consumer.Receive(s.ctx)
			s.must(err)
			s.must(delivery.Ack(s.ctx))
			_, err = c.DeleteQueue(s.ctx, "jobs")
			s.must(err)
			wait()
		})
	}
}
