// Package traffic is a node's part in the traffic test: it sends random
// payloads to random nodes and counts all that it sends, relays and receives.
//
// Nothing is resent, so the counts audit the ring itself. Payloads for the same
// node share a batch, and a window of unacknowledged batches keeps every queue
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
	// epoch is the low half of the broker's, which its tests' numbers begin with.
	epoch uint32

	orders ring.Wave
	// others is the roster without this node, which sends only while it is listed.
	others []ring.ID
	listed bool
	// unanswered says that the last wave is owed a Tally.
	unanswered bool

	counts   ring.Counts
	activity uint64
	// inFlight is the cost of the unacknowledged batches, and owed its parts.
	inFlight int
	owed     ordered.Map[ring.ID, int]
}

// New returns a tester that has heard of no test.
func New(env *machine.Env, node *relay.Node) *Tester { return &Tester{env: env, node: node} }

// Welcome takes the epoch of the broker. Another's test ends with it.
func (t *Tester) Welcome(epoch uint64) {
	if t.epoch != uint32(epoch) {
		*t = Tester{env: t.env, node: t.node, epoch: uint32(epoch)}
	}
}

// current reports whether test is the latest. Its packets may bring the news
// before the registry does.
func (t *Tester) current(test uint64) bool {
	if uint32(test>>32) == t.epoch && test > t.orders.Test {
		*t = Tester{env: t.env, node: t.node, epoch: t.epoch, orders: ring.Wave{Test: test}}
	}
	return test == t.orders.Test
}

// Wave takes the registry's orders.
func (t *Tester) Wave(wave *ring.Wave) error {
	if wave.Window > relay.UrgentBytes {
		return fmt.Errorf("%w: a traffic test's window is too large", wire.ErrMalformed)
	}
	if !t.current(wave.Test) {
		return nil
	}
	if wave.WindowResets != t.orders.WindowResets {
		t.inFlight, t.owed = 0, ordered.Map[ring.ID, int]{}
	}
	if wave.RosterVersion != t.orders.RosterVersion {
		t.others = slices.DeleteFunc(wave.Nodes, func(id ring.ID) bool { return id == t.node.ID() })
		t.listed = len(t.others) < len(wave.Nodes)
	}
	t.orders, t.unanswered = *wave, !wave.Over
	if t.unanswered {
		t.node.Flush()
		t.send()
	}
	return nil
}

func (t *Tester) unsent() uint64 {
	if !t.listed || t.orders.Over || len(t.others) == 0 {
		return 0
	}
	return t.orders.Count - min(t.orders.Count, t.counts.Sent)
}

// send refills the window once half of it is free, so that batches are large.
func (t *Tester) send() {
	if t.unsent() == 0 || t.inFlight > t.orders.Window/2 {
		return
	}
	var batches ordered.Map[ring.ID, *ring.Packet]
	for {
		random := t.env.Random()
		to, payload := t.others[random>>32*uint64(len(t.others))>>32], uint32(random)
		batch := batches.Get(to)
		if batch == nil {
			batch = &ring.Packet{Type: ring.TestData, Origin: t.node.ID(), Targets: []ring.Target{{Node: to}}}
			batches.Put(to, batch)
			t.inFlight += batch.Cost()
		}
		batch.Body = binary.BigEndian.AppendUint32(batch.Body, payload)
		t.inFlight += payloadBytes
		t.counts.Sent++
		t.counts.SumSent += int64(int32(payload))
		if len(batch.Body) == ring.MaxBodyBytes {
			batches.Delete(to)
			t.launch(batch)
		}
		if t.unsent() == 0 || t.inFlight >= t.orders.Window {
			break
		}
	}
	for _, batch := range batches.All() {
		t.launch(batch)
	}
}

func (t *Tester) launch(batch *ring.Packet) {
	target := &batch.Targets[0]
	target.Sequence, target.Ack, target.Number = uint64(batch.Cost()), t.orders.WindowResets, t.orders.Test
	t.owed.Put(target.Node, t.owed.Get(target.Node)+batch.Cost())
	t.activity++
	t.node.Send(batch)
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
	owed := t.owed.Get(from)
	if target.Ack != t.orders.WindowResets || target.Sequence > uint64(owed) {
		return
	}
	t.inFlight -= int(target.Sequence)
	if owed -= int(target.Sequence); owed > 0 {
		t.owed.Put(from, owed)
	} else {
		t.owed.Delete(from)
	}
	t.send()
}

// Answer returns the tally that is owed to the last wave, once it can be given.
func (t *Tester) Answer() *ring.Tally {
	if !t.unanswered || !t.node.Flushed() {
		return nil
	}
	t.unanswered = false
	return t.tally(t.orders.Number)
}

// Last returns the final tally of a node that has drained.
func (t *Tester) Last() *ring.Tally { return t.tally(0) }

func (t *Tester) tally(wave uint64) *ring.Tally {
	tally := &ring.Tally{
		Test: t.orders.Test, Wave: wave, Counts: t.counts, Activity: t.activity,
		Idle: !t.node.HoldsTraffic(), Unsent: t.unsent(), RosterVersion: t.orders.RosterVersion,
	}
	for to := range t.owed.All() {
		if _, listed := slices.BinarySearch(t.others, to); !listed {
			tally.RosterVersion = 0
		}
	}
	return tally
}
