//go:build compat

package compat

import (
	"path/filepath"
	"strings"
	"testing"
)

// awaitFormat waits until the leader says that the data is in the given format.
func (c *cluster) awaitFormat(format int) {
	c.t.Helper()
	waitFor(c.t, "the cluster's format", func() bool {
		status, ok := c.status(current)
		return ok && status.Leader == status.From && status.Format == format
	})
}

// logs waits until a running process has written text to its stderr.
func (p *process) logs(text string) {
	p.t.Helper()
	p.waitUntil(text, func() bool { return strings.Contains(p.stderr.String(), text) })
}

// fillWork makes the queue "work", and returns what it has stored there.
func fillWork(c client) (payloads, ids []string) {
	c.t.Helper()
	c.run("queue", "create", "work", "--bind", "work", "--ack-deadline", "1m")
	payloads = numbered(storedMessages)
	return payloads, c.confirm("work", payloads)
}

// growFrom fills a single broker of one build, and restarts it as the cluster's founder.
func (c *cluster) growFrom(b *build) (payloads, ids []string) {
	c.t.Helper()
	single := startBroker(c.t, b, c.mode, "--data", c.members[0].dir)
	payloads, ids = fillWork(single.client(b))
	single.stop()
	c.start(c.members[0], b, "--bootstrap")
	return payloads, ids
}

// removeFirst takes the first member out of the cluster, and stops it.
func (c *cluster) removeFirst() {
	c.t.Helper()
	c.client(current).run("cluster", "remove", c.members[0].name)
	c.members[0].process.kill()
	c.members = c.members[1:]
}

// A member with an empty disk is sent the state as a snapshot, which has frames
// of its own. The founder then leaves, so that the state is read from the copy.
func TestASnapshotGoesFromAReleasedLeaderToCurrentMembers(t *testing.T) {
	eachMode(t, func(t *testing.T, release *build, mode string) {
		c := newCluster(t, mode)
		payloads, ids := c.growFrom(release)
		for _, m := range c.members[1:] {
			c.start(m, current)
		}
		c.awaitHealthy(current)
		c.removeFirst()
		c.awaitFormat(2)
		expectMessages(t, c.client(release).consume("work", len(ids)), "work", payloads, ids)
	})
}

// A released member that is down keeps the cluster in format 1, and misses more than the
// log keeps. The others leave once it has caught up, so that the state is read from its copy.
func TestASnapshotGoesFromACurrentLeaderToAReleasedMember(t *testing.T) {
	eachMode(t, func(t *testing.T, release *build, mode string) {
		c := newCluster(t, mode)
		old := c.members[2]
		for _, m := range c.members[:2] {
			c.start(m, current, "--bootstrap", "--cluster-log", "4KiB")
		}
		c.start(old, release, "--bootstrap")
		c.awaitHealthy(current)
		old.process.stop()
		payloads, ids := fillWork(c.client(current))
		c.awaitFormat(1)
		if page := c.client(current).run("cluster", "status"); !strings.Contains(page[len(page)-1], "member c needs upgrading") {
			t.Errorf("the status does not name the member to upgrade: %q", page)
		}

		c.start(old, release)
		c.awaitHealthy(current)
		old.process.logs("installing a snapshot")
		c.removeFirst()
		c.removeFirst()
		expectMessages(t, c.client(current).consume("work", len(ids)), "work", payloads, ids)
	})
}

// A broker that has run alone is in format 2. Both ends say why a released member cannot
// join it, and the same member joins once it has been upgraded.
func TestAReleasedMemberIsRefusedByFormat2(t *testing.T) {
	eachMode(t, func(t *testing.T, release *build, mode string) {
		c := newCluster(t, mode)
		payloads, ids := c.growFrom(current)
		founder, old := c.members[0], c.members[1]
		c.start(old, release)
		const cause = "member b knows only format 1; upgrade Tandem on that member"
		founder.process.logs(cause)
		old.process.logs(cause)
		c.awaitFormat(2)
		if status, _ := c.status(release); status.Members[1].Role != "expected" || status.Members[1].Connected {
			t.Fatalf("the released member is shown as %+v", status.Members[1])
		}

		old.process.stop()
		for _, m := range c.members[1:] {
			c.start(m, current)
		}
		c.awaitHealthy(release)
		c.removeFirst()
		expectMessages(t, c.client(release).consume("work", len(ids)), "work", payloads, ids)
	})
}

// The way back from an upgrade is a backup of the directory that was taken beforehand.
func TestAReleaseRefusesFormat2AndRestoresABackupOfFormat1(t *testing.T) {
	eachMode(t, func(t *testing.T, release *build, mode string) {
		root := t.TempDir()
		path := func(name string) string { return filepath.Join(root, name) }
		b := startBroker(t, release, mode, "--data", path("data"))
		payloads, ids := fillWork(b.client(release))
		b.kill()
		start(t, nil, current.tandem, "backup", "--data", path("data"), path("before")).succeeds()
		startBroker(t, release, mode, "--data", path("data")).stop()

		b = startBroker(t, current, mode, "--data", path("data"))
		b.client(current).run("backup", path("after"))
		b.stop()
		start(t, nil, release.tandem, "broker", "--listen", "127.0.0.1:0", "--data", path("data")).fails("has a newer format")
		if refused := start(t, nil, release.tandem, "restore", path("after"), "--data", path("refused")); refused.exitStatus() != 2 {
			t.Errorf("the release did not refuse a backup of format 2: %s", &refused.stderr)
		}

		start(t, nil, release.tandem, "restore", path("before"), "--data", path("restored")).succeeds()
		b = startBroker(t, release, mode, "--data", path("restored"))
		expectMessages(t, b.client(release).consume("work", len(ids)), "work", payloads, ids)
	})
}
