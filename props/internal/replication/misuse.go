package replication

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/sim/deploy"
)

// RefusesMistakes is violated by a member that goes along with an operator's mistake, or
// with a peer that breaks the protocol.
const RefusesMistakes = "refuses-mistakes"

// The mistakes that an operator may make once the faults are over. The cluster is quiet
// by then, so each has one right outcome.
const (
	BadRequests deploy.Action = "bad-requests" // The leader is sent requests and frames that it must refuse.
	BadStart    deploy.Action = "bad-start"    // A member is started with settings that are wrong, or do not fit its disk.
	OldCopy     deploy.Action = "old-copy"     // A follower is started on a copy of its disk from the time At.
)

var mistakes = []deploy.Action{BadRequests, BadStart, OldCopy}

// planMistake leaves a mistake for the end of the run.
func (r *run) planMistake(f Fault, m *member) {
	switch f.Do {
	case BadRequests:
		r.mistakes = append(r.mistakes, r.sendBadRequests)
	case BadStart:
		r.mistakes = append(r.mistakes, func() { r.startBadly(m, int(f.Peer)) })
	default:
		// A copy from when the member was a majority by itself would make it one again.
		if r.whole() && r.wanted() >= 3 && m.wanted {
			old := m.Disk.Contents(nil, endOfKeys)
			r.mistakes = append(r.mistakes, func() { r.startOnOldCopy(m, old) })
		}
	}
}

var endOfKeys = []byte{0xff}

// startOnOldCopy needs a majority without m, and a leader that stays to find m out.
func (r *run) startOnOldCopy(m *member, old machine.Changes) {
	if m.Broker != r.Leader() && r.wanted() >= 3 {
		m.Stop(deploy.Crash)
		m.Disk.Replace(old)
		m.Restart()
	}
}

// badSettings are refused before the disk is read, and unfitSettings once it has been.
var (
	badSettings = []func(*cluster.Config){
		func(c *cluster.Config) { c.Name = "unlisted" },
		func(c *cluster.Config) { c.Members = append(c.Members, c.Members[0]) },
		func(c *cluster.Config) { c.Election = 0 },
		func(c *cluster.Config) { c.PageBytes = 0 },
		func(c *cluster.Config) {
			for i := range cluster.MaxMembers {
				c.Members = append(c.Members, cluster.Member{Name: fmt.Sprint("extra", i), Address: fmt.Sprint("tcp://extra:", i)})
			}
		},
	}
	unfitSettings = []func(*cluster.Config){
		func(c *cluster.Config) { c.Bootstrap = true },
		func(c *cluster.Config) {
			c.Name, c.Members = "other", append(c.Members, cluster.Member{Name: "other", Address: "tcp://other:1"})
		},
	}
)

// unfitDisks spoil a member's disk in ways that no checksum would show.
var unfitDisks = []func(record []byte, disk *machine.Changes){
	// It is a single broker's directory.
	func(_ []byte, disk *machine.Changes) {
		disk.Add(machine.DeleteRange, []byte(cluster.RecordKey), cluster.EntryKey(1<<63))
	},
	// A later version wrote it.
	func(record []byte, disk *machine.Changes) {
		disk.Add(machine.Put, []byte(cluster.RecordKey), slices.Concat([]byte{99}, record[1:]))
	},
	// Its log has a hole.
	func(_ []byte, disk *machine.Changes) { disk.Add(machine.Put, cluster.EntryKey(1<<62), nil) },
}

// startBadly checks that a member which cannot start says why, and leaves its disk alone.
func (r *run) startBadly(m *member, choice int) {
	name := m.Host.Name()
	for i, spoil := range badSettings {
		config := m.ClusterConfig()
		spoil(config)
		if config.Check() == nil {
			r.trial.Failf(RefusesMistakes, name, "%s accepts bad settings, those numbered %d", name, i)
		}
	}
	choice %= len(unfitSettings) + len(unfitDisks)
	if !m.wanted || choice == len(unfitSettings) && m.Server.Queues().Empty() {
		return // A directory with no state in it is as good as an empty one.
	}
	m.Stop(deploy.Crash)
	good, config := m.Disk.Contents(nil, endOfKeys), m.ClusterConfig()
	if choice < len(unfitSettings) {
		unfitSettings[choice](config)
	} else {
		spoiled := slices.Clone(good)
		unfitDisks[choice-len(unfitSettings)](m.ClusterRecord(), &spoiled)
		m.Disk.Replace(spoiled)
	}
	before := m.Disk.Contents(nil, endOfKeys)
	config.Bootstrap = choice == 0
	m.misstarted = true
	m.LaunchAs(config)
	r.await(name+" has not read its disk", m.Member().Started)
	r.Run(watchInterval)
	err, health := m.Server.StartError(), m.Member().Health()
	if err == nil || health == nil || !strings.Contains(health.Error(), err.Error()) || !bytes.Equal(before, m.Disk.Contents(nil, endOfKeys)) {
		r.trial.Failf(RefusesMistakes, name, "%s must refuse the wrong start numbered %d and write nothing; its error is %v, and its health %v", name, choice, err, health)
	}
	m.Stop(deploy.Crash)
	m.Disk.Replace(good)
	m.misstarted = false
	m.Restart()
}

// sendBadRequests sends each on a connection of its own, which the leader must close with the reason.
func (r *run) sendBadRequests() {
	type request struct {
		refusal error
		frames  []wire.Frame
	}
	leader := r.Leader()
	address := leader.Address(machine.Native)
	add := func(name, address string) []wire.Frame {
		return []wire.Frame{&wire.Operate{Operation: wire.AddMember, Name: name, Address: address}}
	}
	stranger := &cluster.Greeting{Version: cluster.Version, Name: "stranger", ID: 1 << 40, Format: ledger.Format}
	foreign := &cluster.Greeting{Version: cluster.Version, Name: "foreign", ID: 1 << 40, Origin: cluster.Origin{Founders: 2}}
	requests := []request{
		{message.ErrInvalid, add("no name", "tcp://new:1")},
		{message.ErrInvalid, add("new", "")},
		{message.ErrInvalid, add("new", leader.Member().Members().Leader)},
		{message.ErrInvalid, add(leader.Host.Name(), "tcp://new:1")},
		{message.ErrInvalid, []wire.Frame{&wire.Operate{Operation: 99}}},
		{message.ErrVersion, []wire.Frame{&cluster.Greeting{Version: cluster.Version + 1}}},
		{message.ErrInvalid, []wire.Frame{&cluster.Greeting{Version: cluster.Version}}},
		{message.ErrInvalid, []wire.Frame{foreign}},
		{wire.ErrMalformed, []wire.Frame{stranger, &wire.Watch{}, &cluster.Raft{Type: uint8(pb.MsgProp), Term: 1}}},
		{wire.ErrMalformed, []wire.Frame{stranger, &cluster.Page{}, &cluster.Stored{}, &cluster.Page{Pairs: []byte("no pairs")}}},
		{wire.ErrMalformed, slices.Repeat([]wire.Frame{&wire.Fetch{}, &wire.Watch{}}, 32)},
	}
	if r.wanted() == 1 {
		requests = append(requests, request{message.ErrInvalid, []wire.Frame{&wire.Operate{Operation: wire.RemoveMember, Name: leader.Host.Name()}}})
	}
	if leader.Server.Queues().Format() > 1 {
		requests = append(requests, request{message.ErrVersion, []wire.Frame{&cluster.Greeting{Version: cluster.Version, Name: "old", ID: 1 << 40}}})
	}
	waiting := len(requests)
	for i, bad := range requests {
		r.call(address, bad.frames, func(c *adminCall) {
			waiting--
			if !errors.Is(c.outcome, bad.refusal) {
				r.trial.Failf(RefusesMistakes, leader.Host.Name(), "the bad request numbered %d ends with %q, and not %q", i, c.outcome, bad.refusal)
			}
		})
	}
	if !r.RunUntil(recoveryLimit, func() bool { return waiting == 0 }) {
		r.trial.Failf(guarantee.Recovers, leader.Host.Name(), "%d bad requests have not been refused", waiting)
	}
}
