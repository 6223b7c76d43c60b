package client_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/porttest"
	"example.com/tandem/model/status"
)

// trio is a site whose brokers are a cluster.
type trio struct {
	*site
	login           []client.Option
	addresses, dirs map[string]string
	running         map[string]*broker.Broker
}

func newTrio(t *testing.T, config broker.Config, login ...client.Option) *trio {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	config.Logger, config.Grace = silent, 100*time.Millisecond
	c := &trio{
		site: &site{T: t, ctx: ctx, config: config}, login: login,
		addresses: map[string]string{}, dirs: map[string]string{}, running: map[string]*broker.Broker{},
	}
	for _, name := range []string{"a", "b", "c"} {
		c.place(name)
	}
	return c
}

// place gives a member a free port and an empty directory.
func (c *trio) place(name string) {
	if c.addresses[name] == "" {
		c.addresses[name] = porttest.Reserve(c)
	}
	c.dirs[name] = c.TempDir()
}

func (c *trio) try(name string, bootstrap bool) error {
	config := c.config
	config.Listen, config.Data = c.addresses[name], c.dirs[name]
	config.Cluster = &broker.Cluster{Name: name, Members: c.addresses, Bootstrap: bootstrap, LogBytes: 4 << 10}
	started, err := broker.Start(c.ctx, config)
	if err == nil {
		c.running[name] = started
		c.Cleanup(func() { c.leave(name) })
	}
	return err
}

func (c *trio) found() *trio {
	for name := range c.addresses {
		c.must(c.try(name, true))
	}
	c.awaitVoters(len(c.addresses))
	return c
}

func (c *trio) leave(name string) {
	if running := c.running[name]; running != nil {
		delete(c.running, name)
		c.must(running.Close(c.ctx))
	}
}

func (c *trio) all() string { return strings.Join(slices.Collect(maps.Values(c.addresses)), ",") }

// awaitVoters waits until so many are connected and up to date, and returns the
// leader and a follower.
func (c *trio) awaitVoters(count int) (leader, follower string) {
	c.Helper()
	c.await(fmt.Sprint(count, " voters"), func() bool {
		found, err := client.ClusterStatus(c.ctx, c.all(), c.login...)
		c.must(err)
		voters := slices.DeleteFunc(found.Members, func(m status.Member) bool {
			if m.Role == "follower" && m.Connected {
				follower = m.Name
			}
			return !m.Connected || m.Behind > 0 || m.Role != "leader" && m.Role != "follower"
		})
		leader = found.Leader
		return leader == found.From && len(voters) == count
	})
	return leader, follower
}

// join connects a client, which may have to outwait a refusal on a loaded machine.
func (c *trio) join(brokers string) (joined *client.Client) {
	c.Helper()
	c.await("a leader", func() bool {
		joined, _ = client.Connect(c.ctx, brokers, append(c.login, client.WithLogger(silent))...)
		return joined != nil
	})
	c.Cleanup(func() {
		ctx, cancel := context.WithTimeout(c.ctx, time.Second)
		defer cancel()
		_ = joined.Close(ctx) // The cluster may have gone first.
	})
	return joined
}

func jobTexts(from, to int) (texts []string) {
	for i := from; i < to; i++ {
		texts = append(texts, fmt.Sprint("job ", i, strings.Repeat(".", 200)))
	}
	return texts
}

// expectJobs drains the queue "jobs", which must hold exactly texts.
func (s *site) expectJobs(c *client.Client, texts []string) {
	s.Helper()
	info, err := c.Queue(s.ctx, "jobs")
	s.must(err)
	if info.Messages != int64(len(texts)) {
		s.Fatalf("the queue has %d messages, want %d", info.Messages, len(texts))
	}
	consumer := s.consume(c, "jobs")
	for _, text := range texts {
		s.must(s.take(consumer, text).Ack(s.ctx))
	}
}
