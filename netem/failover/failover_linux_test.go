package failover

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/model/status"
	"example.com/tandem/netem/internal/needs"
	"example.com/tandem/netem/internal/network"
	"example.com/tandem/netem/internal/shaper"
	"example.com/tandem/props/durability"
	"example.com/tandem/sim/scenario"
)

var faultTime = flag.Duration("faults", 0, "how long to go on with faults, once there has been one of each kind")

const waitLimit = 2 * time.Minute

// lab is three brokers' hosts and the clients'.
type lab struct {
	*testing.T
	program   string
	members   []*member
	addresses map[string]string
	network   *network.Network
	clients   *network.Host
}

type member struct {
	*network.Host
	dir     string
	command *exec.Cmd
	log     bytes.Buffer
}

// fault strikes a member, and returns what ends it.
type fault struct {
	name   string
	strike func(l *lab, m *member) (mend func())
}

var faults = []fault{
	{"kill", func(l *lab, m *member) func() { return l.stop(m, syscall.SIGKILL) }},
	{"shutdown", func(l *lab, m *member) func() { return l.stop(m, syscall.SIGTERM) }},
	{"pause", func(l *lab, m *member) func() {
		l.must(m.command.Process.Signal(syscall.SIGSTOP))
		return func() { l.must(m.command.Process.Signal(syscall.SIGCONT)) }
	}},
	{"partition from all", func(l *lab, m *member) func() { return l.cut(m, l.clients) }},
	{"partition from the members", func(l *lab, m *member) func() { return l.cut(m) }},
	{"kill and wipe", func(l *lab, m *member) func() {
		restart := l.stop(m, syscall.SIGKILL)
		m.dir = l.TempDir()
		return restart
	}},
	{"kill all", func(l *lab, _ *member) func() {
		for _, m := range l.members {
			l.must(m.command.Process.Kill())
		}
		return func() {
			for _, m := range l.members {
				_ = m.command.Wait() // It was killed.
				l.start(m, false)
			}
		}
	}},
}

func TestClusterKeepsItsPromisesUnderFaults(t *testing.T) {
	l := newLab(t)
	l.must(l.clients.Send(order{Members: l.addresses}))
	struck := map[string][]time.Duration{}
	count := 0
	for began := time.Now(); count < len(faults) || time.Since(began) < *faultTime; count++ {
		f, state := faults[count%len(faults)], l.awaitWhole()
		victim := slices.IndexFunc(l.members, func(m *member) bool { return m.Name == state.Cluster.Leader })
		if count >= len(faults) && rand.N(4) == 0 {
			victim = (victim + 1) % len(l.members)
		} else {
			struck[f.name] = append(struck[f.name], state.Now)
		}
		mend := f.strike(l, l.members[victim])
		time.Sleep(2*time.Second + rand.N(time.Second))
		mend()
	}
	l.awaitWhole()
	var last report
	l.must(l.clients.Send(order{Finish: true}))
	l.must(l.clients.Receive(&last))
	l.judge(last.History, count)
	for _, f := range faults {
		t.Logf("%-28s longest wait for a confirmation, each time: %v", f.name+":", waits(last.History, struck[f.name]))
	}
	l.compareReplicas()
}

func newLab(t *testing.T) *lab {
	needs.Root(t)
	program, err := os.Executable()
	l := &lab{T: t, program: program, addresses: map[string]string{}}
	l.must(err)
	site, err := network.Open(t.Context(), network.Options{
		Backend: network.Netns, Shaper: network.Auto, Program: []string{program, childMarker}, KeepPriority: true,
	})
	l.must(err)
	t.Cleanup(func() { l.must(site.Close()) })
	var specs []network.Spec
	for _, name := range []string{"clients", "a", "b", "c"} {
		specs = append(specs, network.Spec{Name: name, Link: shaper.Link{Delay: 200 * time.Microsecond, Queue: 10_000}})
	}
	built, err := site.Build(t.Context(), network.Topology{Hosts: specs}, 1)
	l.must(err)
	t.Cleanup(func() { l.must(built.Close()) })
	l.network, l.clients = built, built.Hosts[0]
	for _, host := range built.Hosts[1:] {
		l.members = append(l.members, &member{Host: host, dir: t.TempDir()})
		l.addresses[host.Name] = fmt.Sprintf("tcp://%s:5555", host.Address)
	}
	for _, m := range l.members {
		l.start(m, true)
		t.Cleanup(func() {
			_ = m.command.Wait()
			if t.Failed() { // The test's context has ended it.
				t.Logf("the end of %s's log:\n%s", m.Name, m.log.Bytes()[max(0, m.log.Len()-4000):])
			}
		})
	}
	return l
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// start keeps so little of the log that most faults end in a snapshot.
func (l *lab) start(m *member, first bool) {
	settings, err := json.Marshal(map[string]any{
		"Data": m.dir, "Cluster": map[string]any{"Name": m.Name, "Members": l.addresses, "Bootstrap": first, "LogBytes": 32 << 10},
	})
	l.must(err)
	m.command = exec.CommandContext(l.Context(), l.program, childMarker, string(settings))
	m.command.Stderr = &m.log
	_, err = m.command.StdinPipe()
	l.must(err)
	l.must(m.Start(m.command))
}

func (l *lab) stop(m *member, how syscall.Signal) (restart func()) {
	l.must(m.command.Process.Signal(how))
	if err := m.command.Wait(); how == syscall.SIGTERM {
		l.must(err)
	}
	return func() { l.start(m, false) }
}

// cut parts m from the other members, and from any further hosts.
func (l *lab) cut(m *member, hosts ...*network.Host) (mend func()) {
	for _, other := range l.members {
		if other != m {
			hosts = append(hosts, other.Host)
		}
	}
	fault := scenario.Fault{Kind: scenario.Partition, Hosts: []int{slices.Index(l.network.Hosts, m.Host)}}
	for _, host := range hosts {
		fault.Peers = append(fault.Peers, slices.Index(l.network.Hosts, host))
	}
	end, err := l.network.Begin(fault)
	l.must(err)
	return func() { l.must(end()) }
}

// awaitWhole waits until all three have been voting, and close behind the
// leader, for longer than its grace. A member that was wiped shows as a voter
// until it is noticed, but not as connected.
func (l *lab) awaitWhole() (state report) {
	const steadyLooks, closeBehind = 10, 20
	for began, looks := time.Now(), 0; looks < steadyLooks; time.Sleep(100 * time.Millisecond) {
		state = report{}
		l.must(l.clients.Send(order{}))
		l.must(l.clients.Receive(&state))
		ailing := slices.ContainsFunc(state.Cluster.Members, func(m status.Member) bool {
			return !m.Connected || m.Behind > closeBehind || m.Role != "leader" && m.Role != "follower"
		})
		looks++
		if ailing || state.Cluster.Leader == "" || state.Cluster.Leader != state.Cluster.From {
			looks = 0
		}
		if time.Since(began) > waitLimit {
			l.Fatalf("the cluster has not recovered: %+v", state.Cluster)
		}
	}
	return state
}

func (l *lab) judge(h *durability.History, faults int) {
	for _, d := range h.Deliveries {
		d.Message = h.Messages[d.Number] // On the way here, each got a copy.
	}
	confirmed := 0
	for _, m := range h.Messages {
		if m.Outcome == durability.Confirmed {
			confirmed++
		}
	}
	l.Logf("%v, %d faults, %d publishes, %d confirmed, %d deliveries", h.End.Round(time.Second), faults, len(h.Messages), confirmed, len(h.Deliveries))
	if violation := durability.Check(h); violation != nil {
		l.Error(violation)
	}
	if confirmed < faults {
		l.Error("too little was confirmed for the checks to mean anything")
	}
}

// waits returns the longest that a publish took, of those in progress in the two
// seconds after each moment. The time between confirmations would also count the
// end of a round, when the consumers wait for leases and nobody publishes.
func waits(h *durability.History, moments []time.Duration) (longest []time.Duration) {
	for _, at := range moments {
		var wait time.Duration
		for _, m := range h.Messages {
			if m.Outcome == durability.Confirmed && m.End > at && m.Begin < at+2*time.Second {
				wait = max(wait, m.End-m.Begin)
			}
		}
		longest = append(longest, wait.Round(10*time.Millisecond))
	}
	slices.Sort(longest)
	return longest
}

// compareReplicas stops the idle members, the leader last so that no election
// adds an entry, and compares their backups. They may still straddle an entry of
// the leader's own, so it takes several tries to call them different.
func (l *lab) compareReplicas() {
	const tries = 5
	for range tries {
		leader := l.awaitWhole().Cluster.Leader
		first := 1 + slices.IndexFunc(l.members, func(m *member) bool { return m.Name == leader })
		var backups [][]byte
		for _, m := range slices.Concat(l.members[first:], l.members[:first]) {
			l.stop(m, syscall.SIGTERM)
		}
		for _, m := range l.members {
			var backup bytes.Buffer
			l.must(broker.Backup(l.Context(), m.dir, &backup))
			backups = append(backups, backup.Bytes())
			l.start(m, false)
		}
		if len(slices.CompactFunc(backups, bytes.Equal)) == 1 {
			return
		}
	}
	l.Error("the replicas differ")
}
