package registry

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

type inbox struct{ frames []wire.Frame }

func (in *inbox) Send(frame wire.Frame) { in.frames = append(in.frames, frame) }

func last[F wire.Frame](c Client) (found F) {
	for _, frame := range c.Sender.(*inbox).frames {
		if f, ok := frame.(F); ok {
			found = f
		}
	}
	return found
}

const here = "tcp://10.0.0.1:7000"

func newRegistry() *Registry {
	terms := wire.DefaultTerms()
	r := New(machine.NewEnv(1), &terms, 1, false)
	r.Serve()
	return r
}

func join(r *Registry, id message.PeerID, request ring.Join) Client {
	c := Client{Sender: &inbox{}, ID: id, Remote: "tcp://10.0.0.1:40000"}
	r.Join(c, &request)
	return c
}

func expectRefusal(t *testing.T, refusal wire.Refusal, kind error, text string) {
	t.Helper()
	if err := refusal.Err(); !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func TestTablesOfTenNodes(t *testing.T) {
	r := newRegistry()
	for id := range ring.ID(10) {
		join(r, message.PeerID(id+1), ring.Join{Node: id + 1, Address: here})
	}
	r.Command(Client{Sender: &inbox{}, ID: 99}, &ring.Command{Verb: ring.Setup, Number: 3})
	rows := r.Rows()
	if !slices.Equal(rows[2].Table, []ring.ID{4, 5, 7}) || !slices.Equal(rows[8].Table, []ring.ID{10, 1, 3}) {
		t.Errorf("node 3 has %v and node 9 has %v", rows[2].Table, rows[8].Table)
	}
}

func TestIDsAreUniqueUpToTheLimit(t *testing.T) {
	r, seen := newRegistry(), map[ring.ID]bool{0: true}
	for id := range message.PeerID(MaxNodes) {
		node := last[*ring.Joined](join(r, id+1, ring.Join{Address: here})).Node
		if seen[node] {
			t.Fatalf("client %d was given ID %s", id+1, node)
		}
		seen[node] = true
	}
	expectRefusal(t, last[*ring.Joined](join(r, MaxNodes+1, ring.Join{Address: here})).Refusal, message.ErrLimit, "4096 nodes")
}

func TestRefusalsGiveTheReason(t *testing.T) {
	r := newRegistry()
	first, second := join(r, 1, ring.Join{Address: here}), join(r, 2, ring.Join{Address: here})
	node := last[*ring.Joined](first).Node
	refused := func(id message.PeerID, request ring.Join, text string) {
		t.Helper()
		expectRefusal(t, last[*ring.Joined](join(r, id, request)).Refusal, message.ErrInvalid, text)
	}
	refused(1, ring.Join{Address: here}, "registered already, as node "+node.String())
	refused(3, ring.Join{Node: node, Address: here}, "registered already, to another client")
	refused(3, ring.Join{Address: "tcp://10.9.9.9:7000"}, "advertises tcp://10.9.9.9:7000 but connects from 10.0.0.1")
	refused(3, ring.Join{}, "an address")
	if r.Depart(second, &ring.Depart{Node: node}) || len(r.Rows()) != 2 {
		t.Error("one node deregistered another")
	}
	expectRefusal(t, last[*ring.Released](second).Refusal, message.ErrDenied, "only a node may deregister itself")
	if err := last[*ring.Joined](join(r, 3, ring.Join{Address: "tcp://10.9.9.9:7000", Explicit: true})).Refusal.Err(); err != nil {
		t.Errorf("an address that was asked for: %v", err)
	}
}

func TestOnlyANodeThatNobodyCanReachIsBypassedWithinItsLease(t *testing.T) {
	r := newRegistry()
	predecessor := join(r, 1, ring.Join{Node: 1, Address: here})
	join(r, 2, ring.Join{Node: 2, Address: here})
	r.Disconnected(2)
	if len(r.Rows()) != 2 {
		t.Fatal("a node lost its place with its connection to the broker")
	}
	report := &ring.Linked{Version: last[*ring.Table](predecessor).Version, Failures: []ring.Failure{{Node: 2, Cause: "refused"}}}
	if err := r.Linked(predecessor, report); err != nil || len(r.Rows()) != 1 {
		t.Fatalf("the ring has %d nodes, %v", len(r.Rows()), err)
	}
}

func TestHostsThatAreTheSame(t *testing.T) {
	for _, pair := range [][2]string{
		{"tcp://127.0.0.2:1", "ipc:///run/tandem"}, {"tcp://[::1]:1", "tcp://localhost:2"},
		{"tcp://[::ffff:10.0.0.1]:1", "tcp://10.0.0.1:2"}, {"tcp://[fe80::1%eth0]:1", "tcp://[fe80::1%eth1]:2"},
	} {
		if hostOf(pair[0]) != hostOf(pair[1]) {
			t.Errorf("%s and %s are taken for different hosts", pair[0], pair[1])
		}
	}
}
