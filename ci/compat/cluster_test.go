//go:build compat

package compat

import (
	"slices"
	"strings"
	"testing"

	"example.com/tandem/impl/porttest"
)

type member struct {
	name, address, dir string
	// build and process are those of the member's latest incarnation.
	build   *build
	process *process
}

type cluster struct {
	t       *testing.T
	mode    string
	members []*member
}

// newCluster returns three members, none of which has started.
func newCluster(t *testing.T, mode string) *cluster {
	c := &cluster{t: t, mode: mode}
	for _, name := range []string{"a", "b", "c"} {
		c.members = append(c.members, &member{name: name, address: porttest.Reserve(t), dir: t.TempDir()})
	}
	return c
}

func (c *cluster) start(m *member, b *build, flags ...string) {
	c.t.Helper()
	var roster []string
	for _, each := range c.members {
		roster = append(roster, each.name+"="+each.address)
	}
	args := []string{
		"broker", "--mode", c.mode, "--name", m.name, "--listen", m.address, "--data", m.dir,
		"--cluster", strings.Join(roster, ","), "--election-timeout", "1500ms",
	}
	m.build, m.process = b, start(c.t, nil, b.tandem, slices.Concat(args, brokerTimings, flags)...).ready()
}

func (c *cluster) client(of *build) client {
	var addresses []string
	for _, m := range c.members {
		addresses = append(addresses, m.address)
	}
	return client{t: c.t, build: of, address: strings.Join(addresses, ",")}
}

// clusterStatus is the output of "tandem cluster status --json".
type clusterStatus struct {
	Leader, From string
	Format       int
	Members      []struct {
		Name, Role string
		Connected  bool
		Behind     int
	}
}

// healthy reports whether the leader sees size voters, all connected and up to date.
func (s clusterStatus) healthy(size int) bool {
	for _, m := range s.Members {
		if !m.Connected || m.Behind > 0 || m.Role != "leader" && m.Role != "follower" {
			return false
		}
	}
	return s.Leader == s.From && len(s.Members) == size
}

// status asks with the given build, and reports whether the cluster has a leader.
func (c *cluster) status(asker *build) (clusterStatus, bool) {
	c.t.Helper()
	p := c.client(asker).start("cluster", "status", "--json")
	if p.exitStatus() != 0 {
		return clusterStatus{}, false
	}
	return decode[clusterStatus](c.t, p.stdout.String()), true
}

// awaitHealthy waits, as the manual tells an operator to, until every member is
// connected and not behind. It asks with the given build, and returns the leader.
func (c *cluster) awaitHealthy(asker *build) *member {
	c.t.Helper()
	var status clusterStatus
	waitFor(c.t, "every member to be connected and up to date", func() bool {
		status, _ = c.status(asker)
		return status.healthy(len(c.members))
	})
	return c.find(func(m *member) bool { return m.name == status.Leader })
}

func (c *cluster) find(wanted func(*member) bool) *member {
	c.t.Helper()
	i := slices.IndexFunc(c.members, wanted)
	if i < 0 {
		c.t.Fatal("the cluster has no such member")
	}
	return c.members[i]
}
