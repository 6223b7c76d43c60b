// Package traffic is a node's part in the traffic test: it sends random
// payloads to random nodes and counts all that it sends, relays and receives.
//
// Nothing is resent, so the counts audit the ring itself. Payloads for the same
// node share a packet, and a window of unacknowledged packets keeps every queue
// on the ring below its limit.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package traffic

import (
	"encoding/binary"
	"fmt"
	"slices"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/ring/relay"
	"example.com/tandem/model/wire"
)

const payloadBytes = 4

// Tester is one node's state in the latest test that it has heard of.
type Tester struct {
	env  *machine.Env
	node *relay.Node
	// epoch is the low half of the broker's epoch, with which its tests' numbers begin.
	epoch uint32

	wave ring.Wave
	// others is the roster without this node, which sends only while it is listed.
	others []ring.ID
	listed bool
	// unanswered says that the last wave is owed a Tally.
	unanswered bool

	counts   ring.Counts
	activity uint64
	// inFlight is the cost of the unacknowledged packets, and unacked is the same
	// by destination.
	inFlight int
	unacked  ordered.Map[ring.ID, int]
}

// New returns a tester that has heard of no test.
func New(env *machine.Env, node *relay.Node) *Tester { return &Tester{env: env, node: node} }

// Welcome takes the epoch of the broker. A new epoch ends the earlier broker's test.
func (t *Tester) Welcome(epoch uint64) {
	if t.epoch != uint32(epoch) {
		*t = Tester{env: t.env, node: t.node, epoch: uint32(epoch)}
	}
}

// current reports whether test is the latest, and starts afresh if it is new. A
// new test's packets may arrive before its first wave does.
func (t *Tester) current(test uint64) bool {
	if uint32(test>>32) == t.epoch && test > t.wave.Test {
		*t = Tester{env: t.env, node: t.node, epoch: t.epoch, wave: ring.Wave{Test: test}}
	}
	return test == t.wave.Test
}

// Wave takes a wave from the registry, and starts to send if it may.
func (t *Tester) Wave(wave *ring.Wave) error {
	if wave.Window > relay.UrgentBytes {
		return fmt.Errorf("%w: a traffic test's window is too large", wire.ErrMalformed)
	}
	if !t.current(wave.Test) {
		return nil
	}
	if wave.WindowResets != t.wave.WindowResets {
		t.inFlight, t.unacked = 0, ordered.Map[ring.ID, int]{}
	}
	if wave.RosterVersion != t.wave.RosterVersion {
		t.others = slices.DeleteFunc(wave.Nodes, func(id ring.ID) bool { return id == t.node.ID() })
		t.listed = len(t.others) < len(wave.Nodes)
	}
	t.wave, t.unanswered = *wave, !wave.Over
	if t.unanswered {
		t.node.Flush()
		t.send()
	}
	return nil
}

func (t *Tester) unsent() uint64 {
	if !t.listed || t.wave.Over || len(t.others) == 0 {
		return 0
	}
	return t.wave.Count - min(t.wave.Count, t.counts.Sent)
}

// send refills the window once half of it is free, so that packets are large.
func (t *Tester) send() {
	if t.unsent() == 0 || t.inFlight > t.wave.Window/2 {
		return
	}
	var packets ordered.Map[ring.ID, *ring.Packet]
	for {
		random := t.env.Random()
		to, payload := t.others[random>>32*uint64(len(t.others))>>32], uint32(random)
		packet := packets.Get(to)
		if packet == nil {
			packet = &ring.Packet{Type: ring.TestData, Origin: t.node.ID(), Targets: []ring.Target{{Node: to}}}
			packets.Put(to, packet)
			t.inFlight += packet.Cost()
		}
		packet.Body = binary.BigEndian.AppendUint32(packet.Body, payload)
		t.inFlight += payloadBytes
		t.counts.Sent++
		t.counts.SumSent += int64(int32(payload))
		if len(packet.Body) == ring.MaxBodyBytes {
			packets.Delete(to)
			t.sendPacket(packet)
		}
		if t.unsent() == 0 || t.inFlight >= t.wave.Window {
			break
		}
	}
	for _, packet := range packets.All() {
		t.sendPacket(packet)
	}
}

func (t *Tester) sendPacket(packet *ring.Packet) {
	target := &packet.Targets[0]
	target.Sequence, target.Ack, target.Number = uint64(packet.Cost()), t.wave.WindowResets, t.wave.Test
	t.unacked.Put(target.Node, t.unacked.Get(target.Node)+packet.Cost())
	t.activity++
	t.node.Send(packet)
}

// Relaying counts a packet that passes through.
func (t *Tester) Relaying(packet *ring.Packet) {
	if t.current(packet.Targets[0].Number) {
		t.activity++
		t.counts.Relayed += uint64(len(packet.Body) / payloadBytes)
	}
}

// Deliver takes a packet for this node.
func (t *Tester) Deliver(packet *ring.Packet, target ring.Target) {
	if !t.current(target.Number) {
		return
	}
	t.activity++
	if packet.Type == ring.TestReceipt {
		t.receipt(packet.Origin, target)
		return
	}
	for body := packet.Body; len(body) >= payloadBytes; body = body[payloadBytes:] {
		t.counts.Received++
		t.counts.SumReceived += int64(int32(binary.BigEndian.Uint32(body)))
	}
	t.counts.MaxHops = max(t.counts.MaxHops, packet.Hops)
	target.Node = packet.Origin
	t.node.Send(&ring.Packet{Type: ring.TestReceipt, Origin: t.node.ID(), Targets: []ring.Target{target}})
}

func (t *Tester) receipt(from ring.ID, target ring.Target) {
	empty := ring.Packet{Targets: []ring.Target{target}}
	t.counts.Acknowledged += (target.Sequence - uint64(empty.Cost())) / payloadBytes
	unacked := t.unacked.Get(from)
	if target.Ack != t.wave.WindowResets || target.Sequence > uint64(unacked) {
		return
	}
	t.inFlight -= int(target.Sequence)
	unacked -= int(target.Sequence)
	if unacked > 0 {
		t.unacked.Put(from, unacked)
	} else {
		t.unacked.Delete(from)
	}
	t.send()
}

// Answer returns the tally that is owed to the last wave, once it can be given.
func (t *Tester) Answer() *ring.Tally {
	if !t.unanswered || !t.node.Flushed() {
		return nil
	}
	t.unanswered = false
	return t.tally(t.wave.Number)
}

// Last returns the final tally of a node that has drained.
func (t *Tester) Last() *ring.Tally { return t.tally(0) }

func (t *Tester) tally(wave uint64) *ring.Tally {
	tally := &ring.Tally{
		Test: t.wave.Test, Wave: wave, Counts: t.counts, Activity: t.activity,
		Idle: !t.node.HoldsTraffic(), Unsent: t.unsent(), RosterVersion: t.wave.RosterVersion,
	}
	for to := range t.unacked.All() {
		if _, listed := slices.BinarySearch(t.others, to); !listed {
			tally.RosterVersion = 0
		}
	}
	return tally
}
