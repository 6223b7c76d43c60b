package interop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/porttest"
)

var memberNames = []string{"a", "b", "c"}

// newClusterSite returns a site whose ports are lists, with every member's.
func newClusterSite(t *testing.T, config broker.Config) (*site, map[string]*broker.Broker) {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	t.Cleanup(cancel)
	s, addresses, members := &site{T: t, ctx: ctx}, map[string]string{}, map[string]*broker.Broker{}
	for _, name := range memberNames {
		addresses[name] = porttest.Reserve(t)
	}
	var xsub, xpub, pull []string
	for _, name := range memberNames {
		config.Listen, config.Data, config.Logger, config.Grace = addresses[name], t.TempDir(), silent, 100*time.Millisecond
		config.Stock.XSub, config.Stock.XPub, config.Stock.Pull = anyPort, anyPort, anyPort
		election := cmp.Or(config.Cluster, &broker.Cluster{}).ElectionTimeout
		config.Cluster = &broker.Cluster{Name: name, Members: addresses, Bootstrap: true, ElectionTimeout: election}
		member, err := broker.Start(ctx, config)
		s.must(err)
		s.broker, members[name] = member, member
		xsub, xpub, pull = append(xsub, member.Stock().XSub), append(xpub, member.Stock().XPub), append(pull, member.Stock().Pull)
		t.Cleanup(func() {
			if members[name] != nil {
				s.must(member.Close(ctx))
			}
		})
	}
	s.ports = broker.Stock{XSub: strings.Join(xsub, ","), XPub: strings.Join(xpub, ","), Pull: strings.Join(pull, ",")}
	return s, members
}

// hearStage cues a script until it begins, and then expects all that it sends.
func (s *site) hearStage(native *client.Client, stage string, count int) {
	const cueInterval = 20 * time.Millisecond
	sub, err := native.Subscribe(s.ctx, "stock")
	s.must(err)
	for heard := false; !heard; {
		s.must(native.Publish(s.ctx, "cue", []byte(stage)))
		ctx, cancel := context.WithTimeout(s.ctx, cueInterval)
		_, err := sub.Receive(ctx) // The first is always a question mark.
		cancel()
		s.must(s.ctx.Err())
		heard = err == nil
	}
	for number := 0; number < count; {
		if text := s.receive(sub).Text(); text == fmt.Sprint(stage, " ", number) {
			number++
		} else if text != "?" {
			s.Fatalf("got %q in place of %s %d", text, stage, number)
		}
	}
	s.must(sub.Unsubscribe(s.ctx))
}

func TestSocketsOnEveryMemberFollowAFailoverWithLeaderOnly(t *testing.T) {
	t.Parallel()
	for mode := broker.Routing; mode.Valid(); mode++ {
		t.Run(mode.String(), func(t *testing.T) {
			t.Parallel()
			s, members := newClusterSite(t, broker.Config{Mode: mode, Stock: broker.Stock{LeaderOnly: true}})
			wait, native := s.python("failover.py"), s.connect()
			s.hearStage(native, "before", 100)
			found, err := client.ClusterStatus(s.ctx, s.broker.Address())
			s.must(err)
			s.must(members[found.Leader].Close(s.ctx))
			delete(members, found.Leader)
			s.hearStage(native, "after", 100)
			wait()
		})
	}
}

func TestStockSocketsWorkOnFollowersThroughAFailover(t *testing.T) {
	t.Parallel()
	for mode := broker.Routing; mode.Valid(); mode++ {
		t.Run(mode.String(), func(t *testing.T) {
			t.Parallel()
			s, members := newClusterSite(t, broker.Config{Mode: mode})
			native := s.connect()
			done := s.subscribeAcrossFailover(native, "done")
			found, err := client.ClusterStatus(s.ctx, s.broker.Address())
			s.must(err)
			// One of the followers will lead next, so the sockets use both kinds of edge.
			followers := slices.DeleteFunc(slices.Clone(memberNames), func(name string) bool { return name == found.Leader })
			wait := s.python("members.py", followers...)
			s.hearStage(native, "before", 5000)
			s.receive(done)
			s.must(members[found.Leader].Close(s.ctx))
			delete(members, found.Leader)
			s.hearStage(native, "after", 5000)
			s.receive(done)
			wait()
		})
	}
}

func (s *site) subscribeAcrossFailover(c *client.Client, filter string) *client.Subscription {
	sub, err := c.Subscribe(s.ctx, filter)
	s.must(err)
	return sub
}
