package client_test

import (
	"slices"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

// ringSite has timings that a starved process cannot miss.
func ringSite(t *testing.T, access *broker.Access) *site {
	return newSite(t, broker.Config{Mode: broker.Overlay, Lease: patience, Reach: patience, Access: access})
}

func (s *site) joinRing(count int, options ...client.Option) (nodes []*client.Client) {
	s.Helper()
	for range count {
		c := s.connect(options...)
		_, err := c.JoinRing(s.ctx)
		s.must(err)
		nodes = append(nodes, c)
	}
	return nodes
}

func TestTheTrafficTestBalancesWhileNodesComeAndGo(t *testing.T) {
	t.Parallel()
	s := ringSite(t, nil)
	nodes, operator := s.joinRing(6), s.connect()
	for count, churned := 50_000, false; !churned; count *= 2 {
		var result client.Ring
		done := make(chan error, 1)
		go func() {
			var err error
			result, err = operator.TestRing(s.ctx, count)
			done <- err
		}()
		for len(done) == 0 {
			nodes = append(nodes, s.joinRing(1)...)
			s.must(nodes[0].Close(s.ctx))
			nodes = nodes[1:]
		}
		s.must(<-done)
		if !result.Total.Balanced() || result.Total.Sent == 0 {
			t.Fatalf("the totals are %+v", result.Total)
		}
		churned = slices.ContainsFunc(result.Nodes, func(n client.RingNode) bool { return n.Counts.Sent > 0 && n.Counts.Sent < uint64(count) })
	}
}

func TestAStreamOutlastsEveryRelayOnItsWay(t *testing.T) {
	s := ringSite(t, nil)
	var events journal
	relays, publisher, sub := s.joinRing(8), s.connect(), s.subscribe(s.connect(), "t", events.option())
	ring, err := s.connect().SetupRing(s.ctx, 1)
	s.must(err)
	for i, node := range ring.Nodes {
		if next := ring.Nodes[(i+1)%len(ring.Nodes)]; node.State != client.NodeConnected || !slices.Equal(node.Table, []client.NodeID{next.ID}) {
			t.Fatalf("%+v is not connected to %v alone", node, next.ID)
		}
	}
	for _, relay := range relays {
		s.publish(publisher, "t", "before", "the relay")
		s.must(relay.Close(s.ctx))
		s.publish(publisher, "t", "has left")
		s.expect(sub, "before", "the relay", "has left")
	}
	s.expectNoTrouble(&events)
}

func TestOnlyClientsThatMayDoEverythingRelay(t *testing.T) {
	access, all := market(), broker.AllTopics()
	access.Users = append(access.Users,
		broker.User{Name: "relay", Tokens: []string{"relay-token"}, Permissions: broker.Permissions{Publish: all, Subscribe: all}},
		broker.User{Name: "admin", Tokens: []string{"admin-token"}, Permissions: broker.Permissions{Admin: all}})
	s := ringSite(t, access)
	relays, desk := s.joinRing(4, as("relay")), s.connect(as("desk"))
	_, err := desk.JoinRing(s.ctx)
	s.expectRefusal(err, client.ErrDenied, "user desk may not relay")
	_, err = relays[0].TestRing(s.ctx, 1)
	s.expectRefusal(err, client.ErrDenied, "may not administer")

	outside, inside := s.subscribe(desk, "prices/#"), s.subscribe(relays[3], "prices/#")
	s.publish(relays[0], "prices/internal/cost", "secret")
	s.publish(relays[0], "prices/eur", "from a node")
	s.expect(inside, "secret", "from a node")
	s.expect(outside, "from a node")
	s.publish(s.connect(as("feed")), "prices/eur", "from outside")
	s.expect(inside, "from outside")
	s.expect(outside, "from outside")

	result, err := s.connect(as("admin")).TestRing(s.ctx, 100)
	s.must(err)
	if len(result.Nodes) != len(relays) || result.Total.Received != 400 {
		t.Fatalf("%d nodes received %d packets", len(result.Nodes), result.Total.Received)
	}
}

func TestAnotherModeHasNoRing(t *testing.T) {
	s := newSite(t, broker.Config{Mode: broker.Direct, Lease: time.Minute})
	_, err := s.connect().JoinRing(s.ctx)
	s.expectRefusal(err, client.ErrInvalid, "direct mode, which has no ring")
	_, err = s.connect().Ring(s.ctx)
	s.expectRefusal(err, client.ErrInvalid, "direct mode, which has no ring")
}
