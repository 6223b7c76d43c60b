//go:build compat

package compat

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	// loadRate is the pace of each publisher during an upgrade.
	loadRate = "25/s"
	// progressMessages is how many more messages show that a stream is moving.
	progressMessages = 5
	// maxHandovers bounds the attempts to give one build the lead.
	maxHandovers = 5
)

// A stream is traffic from one build's publishers to another build's readers.
type stream struct {
	name   string
	reader client
	// The confirmed messages go to two queues. The consumer reads one throughout,
	// and the other, the archive, keeps everything until the end.
	confirmer, consumer *process
	// The live messages pass beside the queues.
	publisher, subscriber *process
}

func startStream(writer, reader client) *stream {
	writer.t.Helper()
	s := &stream{name: "from-" + writer.build.name, reader: reader}
	for _, queue := range []string{s.name, s.archive()} {
		writer.run("queue", "create", queue, "--bind", s.name, "--ack-deadline", "1m")
	}
	s.consumer = reader.start("sub", "--queue", s.name, "--json").ready()
	s.subscriber = reader.start("sub", "live/"+s.name, "--json").ready()
	endless := []string{"--size", "64", "--count", "0", "--rate", loadRate, "--timeout", waitLimit.String()}
	// A queue promises order across a failover only within an ordering key.
	s.confirmer = writer.start(append([]string{"pub", s.name, "--confirm", "--ordering-key", "key"}, endless...)...)
	s.publisher = writer.start(append([]string{"pub", "live/" + s.name}, endless...)...)
	return s
}

func (s *stream) archive() string { return s.name + "-archive" }

// finish stops the stream, and checks what was delivered against what was confirmed.
func (s *stream) finish(t *testing.T) {
	t.Helper()
	ids := s.confirmer.stop()
	payloads := make([]string, len(ids))
	for i := range payloads {
		number := strconv.Itoa(i + 1)
		payloads[i] = number + strings.Repeat(".", 64-len(number))
	}

	s.consumer.waitUntil("the last confirmed message", func() bool {
		return strings.Contains(s.consumer.stdout.String(), strconv.Quote(ids[len(ids)-1]))
	})
	// A message whose ack was lost in a failover is delivered again, before the next.
	consumed := slices.CompactFunc(s.consumer.stop(), func(a, b string) bool { return decode[message](t, a) == decode[message](t, b) })
	expectMessages(t, consumed, s.name, payloads, ids)

	s.reader.expectBacklog(s.archive(), len(ids))
	expectMessages(t, s.reader.consume(s.archive(), len(ids)), s.name, payloads, ids)

	// A failover may lose live messages, but may not repeat or reorder them.
	s.publisher.stop()
	live, _ := onTopic(t, s.subscriber.stop(), "live/"+s.name)
	previous := 0
	for _, payload := range live {
		number, err := strconv.Atoi(strings.TrimRight(payload, "."))
		if err != nil || number <= previous {
			t.Fatalf("the live message %q came after number %d", payload, previous)
		}
		previous = number
	}
	t.Logf("%s: %d confirmed and %d live messages", s.name, len(ids), len(live))
}

// An upgrade is a cluster under load.
type upgrade struct {
	*cluster
	release *build
	streams []*stream
}

// awaitProgress waits until every stream has had more messages confirmed,
// consumed and delivered live.
func (u *upgrade) awaitProgress() {
	u.t.Helper()
	var processes []*process
	var targets []int
	for _, s := range u.streams {
		for _, p := range []*process{s.confirmer, s.consumer, s.subscriber} {
			processes, targets = append(processes, p), append(targets, len(p.stdout.lines())+progressMessages)
		}
	}
	for i, p := range processes {
		p.waitUntil("more messages", func() bool { return len(p.stdout.lines()) >= targets[i] })
	}
}

// restart stops a member and starts it as the given build. The load must go on
// meanwhile, which takes both of the other members. It returns the leader.
func (u *upgrade) restart(m *member, as *build) *member {
	u.t.Helper()
	u.t.Logf("restarting member %s, of %s, as %s", m.name, m.build.name, as.name)
	m.process.stop()
	u.awaitProgress()
	u.start(m, as)
	return u.awaitHealthy(u.release)
}

// restartFollower restarts a follower of one build as the current build, under
// a leader of that same build. A leader of the other build is made to hand over
// first. Callers arrange that it is the only member of its build, so its
// successor is of the right one.
func (u *upgrade) restartFollower(of *build) {
	u.t.Helper()
	leader := u.awaitHealthy(current)
	for handovers := 0; leader.build != of; handovers++ {
		if handovers == maxHandovers {
			u.t.Fatalf("no member of %s leads after %d handovers", of.name, handovers)
		}
		leader = u.restart(leader, leader.build)
	}
	u.restart(u.find(func(m *member) bool { return m != leader && m.build == of }), current)
}

func TestRollingUpgradeUnderLoad(t *testing.T) {
	eachMode(t, func(t *testing.T, release *build, mode string) {
		u := &upgrade{cluster: newCluster(t, mode), release: release}
		for _, m := range u.members {
			u.start(m, release, "--bootstrap")
		}
		u.awaitHealthy(release)
		u.streams = []*stream{
			startStream(u.client(release), u.client(current)),
			startStream(u.client(current), u.client(release)),
		}
		u.awaitProgress()

		u.restartFollower(release)
		// While the second follower is down, a released leader commits with a current follower.
		u.restartFollower(release)
		// The released leader hands over, and a current leader commits with a released follower.
		u.restartFollower(current)
		leader := u.restart(u.find(func(m *member) bool { return m.build == release }), current)
		u.awaitFormat(2)
		u.awaitProgress()
		// A last handover has another upgraded member serve from its own copy.
		u.restart(leader, current)

		for _, s := range u.streams {
			s.finish(t)
		}
	})
}
