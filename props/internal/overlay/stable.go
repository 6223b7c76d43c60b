package overlay

import (
	"bytes"
	"errors"
	"math/bits"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// stableRing is a ring that nothing disturbs any longer. Its tables are worked
// out here from their definition, and not by the model's code.
type stableRing struct {
	trial *suite.Trial
	ids   []ring.ID
	size  int
	// subscribers are those of the one message, and copies counts who sent it.
	subscribers map[ring.ID]bool
	copies      map[ring.ID]int
}

const marker = "the one message"

// table returns how many places ahead the entries are, nearest first.
func (s *stableRing) table() (places []int) {
	for i := range s.size {
		if place := 1 << i % len(s.ids); place != 0 && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	slices.Sort(places)
	return places
}

func (s *stableRing) places(from, to ring.ID) int {
	i, _ := slices.BinarySearch(s.ids, from)
	j, _ := slices.BinarySearch(s.ids, to)
	return (j - i + len(s.ids)) % len(s.ids)
}

func (s *stableRing) hop(h hop) {
	if bound := ring.HopBound(len(s.ids), s.size); h.Hops > bound {
		s.trial.Failf(HopBound, h.sender.Name(), "a packet took hop %d among %d nodes with tables of %d, where the bound is %d", h.Hops, len(s.ids), s.size, bound)
	}
	table, carriesMessage := s.table(), bytes.Contains(h.Body, []byte(marker))
	for _, target := range h.Targets {
		best, _ := slices.BinarySearch(table, s.places(h.from, target.Node)+1)
		if took := s.places(h.from, h.to); best == 0 || took != table[best-1] {
			s.trial.Failf(HopBound, h.sender.Name(), "node %s sent a packet for %d places ahead by way of %d, with entries at %v",
				h.from, s.places(h.from, target.Node), took, table)
		}
		if carriesMessage && !s.subscribers[target.Node] {
			s.trial.Failf(FanOut, h.sender.Name(), "node %s sent a message toward %s, which had not subscribed", h.from, target.Node)
		}
	}
	if !carriesMessage {
		return
	}
	s.copies[h.from]++
	if s.copies[h.from] > len(table) {
		s.trial.Failf(FanOut, h.sender.Name(), "node %s sent %d copies of a message, with %d entries", h.from, s.copies[h.from], len(table))
	}
}

// examine checks the tables of the ring that is left, and then puts a traffic
// test and a message through it.
func (r *run) examine() {
	r.trial.Notef("", "the ring is stable")
	r.RunUntil(history.Bound(r.terms()), func() bool {
		return !slices.ContainsFunc(r.nodes, func(a *actor) bool { return a.Model.Node() == nil })
	})
	size := 0
	for _, step := range r.plan.Steps {
		if step.Do == Setup {
			size = step.Number
		}
	}
	s := &stableRing{trial: r.trial, size: size, subscribers: map[ring.ID]bool{}, copies: map[ring.ID]int{}}
	if size == 0 {
		s.size = bits.Len(uint(len(r.nodes) - 1))
	}
	for _, a := range r.nodes {
		if a.Model.Node() == nil {
			r.trial.Failf(Tables, a.Name(), "%s is not in the ring", a.Name())
		}
		s.ids = append(s.ids, a.Model.Node().ID())
	}
	slices.Sort(s.ids)
	s.checkTables(r.ask(ring.Setup, size))
	r.Run(r.terms().Heartbeat / 2) // Receipts to nodes that have left are still on their way.

	count := suite.Pick(r.Rand().IntN, 1, 20)
	r.stable, r.onHop = s, s.hop
	outcome := r.ask(ring.Start, count)
	r.checkBalance(outcome, count)
	if outcome.Total().Sent != uint64(count*len(r.nodes)) {
		r.trial.Failf(Balance, r.operator.Name(), "%d nodes were to send %d packets each, and sent %d", len(r.nodes), count, outcome.Total().Sent)
	}
	r.publish()
	r.onHop = nil
	suite.Pick(r.Rand().IntN, r.freezeRelay, r.killRelay)()
}

func (s *stableRing) checkTables(outcome *ring.Outcome) {
	if !slices.EqualFunc(outcome.Rows, s.ids, func(row ring.Row, id ring.ID) bool { return row.Node == id }) {
		s.trial.Failf(Tables, "broker", "the registry lists %d nodes, and they are not the %d that are running", len(outcome.Rows), len(s.ids))
	}
	for _, row := range outcome.Rows {
		var places []int
		for _, entry := range row.Table {
			places = append(places, s.places(row.Node, entry))
		}
		if row.State.String() != "connected" || !slices.Equal(places, s.table()) {
			s.trial.Failf(Tables, "broker", "node %s is %s, with entries %v places ahead and not %v; failures: %v",
				row.Node, row.State, places, s.table(), row.Failures)
		}
	}
}

// publish has the first node send a message to two in three of the others. With
// a small limit on relaying it is followed by enough to overflow that.
func (r *run) publish() {
	const name = "news"
	subscriptions := map[*actor]client.CallID{}
	var subscribers []*actor
	for i, a := range r.nodes {
		if i%3 == 0 {
			continue
		}
		r.stable.subscribers[a.Model.Node().ID()], subscribers = true, append(subscribers, a)
		r.call(a, client.Call{Op: client.OpSubscribe, Filters: []topic.Filter{{Pattern: name}}}, func(result client.Result) {
			subscriptions[a] = result.Call
		})
	}
	r.await("Subscribe")
	publisher, payloads := r.nodes[0], [][]byte{[]byte(marker)}
	if r.plan.RelayBytes > 0 {
		payloads = append(payloads, make([]byte, 3*ring.MaxBodyBytes))
	}
	r.call(publisher, client.Call{Op: client.OpRegister, Topic: name}, nil)
	r.await("Register")
	for _, payload := range payloads {
		publisher.Do(func() {
			if _, _, err := publisher.Model.Publish(publisher.Now(), &message.Message{Topic: name, Payload: payload}, 0); err != nil {
				r.trial.Failf(FanOut, publisher.Name(), "Publish failed: %v", err)
			}
			r.call(publisher, client.Call{Op: client.OpFlush}, func(client.Result) { r.waiting-- })
		})
		r.waiting++
		r.await("Flush")
		for _, a := range subscribers {
			r.expect(a, subscriptions[a], payload)
		}
	}
}

func (r *run) expect(a *actor, subscription client.CallID, payload []byte) {
	var got, next client.Delivery
	err := a.Model.Next(a.Now(), subscription, &got)
	more := !errors.Is(a.Model.Next(a.Now(), subscription, &next), client.ErrWait)
	a.Drain()
	if err != nil || more || !bytes.Equal(got.Message.Payload, payload) {
		r.trial.Failf(FanOut, a.Name(), "%s did not get just the message of %d bytes: %v %v %v", a.Name(), len(payload), err, got.Event, next.Event)
	}
}

// freezeRelay checks that packets go around a silent relay, where there is another entry.
// The circuits' heartbeats are the traffic.
func (r *run) freezeRelay() {
	s, frozen := r.stable, r.nodes[len(r.nodes)-1]
	frozen.Pause()
	r.Run(2*r.terms().Heartbeat + r.terms().Heartbeat/10)
	r.onHop = func(h hop) {
		passesOn := slices.ContainsFunc(h.Targets, func(t ring.Target) bool { return t.Node != h.to })
		if h.to == frozen.Model.Node().ID() && passesOn && s.places(h.from, h.to) > 1 {
			r.trial.Failf(AvoidsSilence, h.sender.Name(), "node %s relays by way of %s, which has been silent for two heartbeats", h.from, h.to)
		}
	}
	r.Run(r.terms().Heartbeat)
}

// killRelay checks that the ring closes around a killed node long before its lease ends. The
// broker or the node's predecessor may be the later one to hear of it.
func (r *run) killRelay() {
	killed := r.nodes[len(r.nodes)-1]
	id, heartbeat := killed.Model.Node().ID(), r.terms().Heartbeat
	limit := heartbeat
	if r.Rand().IntN(2) == 0 {
		block := heartbeat / 5
		r.Inject(deploy.Fault{Do: deploy.Block, Node: killed.node, Peer: &r.Brokers[0].Node}, block)
		// A reset is sent only once. If the block swallows it, the broker's next heartbeat draws another.
		limit += block + heartbeat
	}
	killed.node.Stop(deploy.Crash)
	r.Run(limit)
	if slices.ContainsFunc(r.ask(ring.List, 0).Rows, func(row ring.Row) bool { return row.Node == id }) {
		r.trial.Failf(Tables, "broker", "node %s is in the ring %v after it was killed", id, limit)
	}
}
