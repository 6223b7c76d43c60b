package overlay

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// stage is a stable ring in which a test moves streams of its own.
type stage struct {
	*run
	t *testing.T
	// bulk is how many bytes of messages each process has written.
	bulk map[*world.Process]int
}

func onStage(t *testing.T, nodes int, link world.Link, test func(*stage)) {
	play := func(plan Plan, trial *suite.Trial) *guarantee.Violation {
		s, watcher, config := &stage{&run{plan: plan, trial: trial}, t, map[*world.Process]int{}}, newWatcher(trial), deploy.DefaultConfig()
		watcher.onHop = func(h hop) { s.bulk[h.sender] += len(h.Body) }
		config.World = world.Config{BufferBytes: 64 << 10, Observe: watcher.observe}
		s.start(config)
		slices.SortFunc(s.nodes, func(x, y *actor) int { return int(x.Model.Node().ID() - y.Model.Node().ID()) })
		for _, a := range s.nodes {
			a.Host().SetLink(link)
		}
		test(s)
		return nil
	}
	if violation := suite.New(suite.Definition[Plan]{Run: play}).Run(Plan{Seed: 1, Lag: 50, Nodes: nodes - 2}, nil).Violation; violation != nil {
		t.Fatal(violation)
	}
}

// listen subscribes, reads once in each period, and fails the test at any event
// or any message out of turn. It returns the count so far.
func (s *stage) listen(a *actor, name string, period time.Duration) *int {
	received := new(int)
	var id client.CallID
	var read func()
	read = func() {
		for d := (client.Delivery{}); a.Model.Next(a.Now(), id, &d) == nil; *received++ {
			if d.Event.Kind != 0 || binary.BigEndian.Uint32(d.Message.Payload) != uint32(*received) {
				s.t.Fatalf("at %v, after %d messages, %s got %v %v", s.Now(), *received, a.Name(), d.Message.ID, d.Event)
			}
		}
		a.After(period, read)
	}
	s.call(a, client.Call{Op: client.OpSubscribe, Filters: []topic.Filter{{Pattern: name}}, QueueBytes: 256 << 10}, func(result client.Result) {
		id = result.Call
		read()
	})
	s.await("Subscribe")
	return received
}

// speak publishes count messages, one in each period, or flat out if that is zero.
func (s *stage) speak(a *actor, name string, count, size int, period time.Duration) {
	sent, payload := 0, make([]byte, size)
	var send func()
	send = func() {
		for sent < count {
			binary.BigEndian.PutUint32(payload, uint32(sent))
			_, _, err := a.Model.Publish(a.Now(), &message.Message{Topic: name, Payload: payload}, 0)
			if err == nil {
				sent++
			} else if !errors.Is(err, client.ErrWait) {
				s.t.Fatal(err)
			}
			if err != nil || period > 0 {
				a.After(max(period, time.Millisecond), send)
				return
			}
		}
	}
	a.Do(send)
}

func (s *stage) awaitAll(count int, received ...*int) {
	s.t.Helper()
	behind := func(n *int) bool { return *n < count }
	if !s.RunUntil(2*time.Minute, func() bool { return !slices.ContainsFunc(received, behind) }) {
		s.t.Fatalf("a subscriber has %d of %d messages", *received[slices.IndexFunc(received, behind)], count)
	}
}

func TestCopiesStayFewUnderBackPressure(t *testing.T) {
	const nodes, log2, count, size = 16, 4, 500, 4 << 10
	onStage(t, nodes, world.Link{Delay: time.Millisecond, BitsPerSecond: 100e6}, func(s *stage) {
		var received []*int
		for i, a := range s.nodes[1:] {
			received = append(received, s.listen(a, "t", time.Duration(1+i*i)*time.Millisecond))
		}
		s.speak(s.nodes[0], "t", count, size, 0)
		s.awaitAll(count, received...)
		for _, a := range s.nodes {
			if copies := float64(s.bulk[a.Process]) / (count * size); copies > log2*1.02 {
				t.Errorf("%s sent %.2f copies of each message, among %d nodes", a.Name(), copies, nodes)
			}
		}
	})
}

func TestRelaysThatLeaveOrCrashCostNoMessageAndNoInterruption(t *testing.T) {
	for _, end := range []deploy.Action{Leave, deploy.Crash} {
		t.Run(string(end), func(t *testing.T) {
			onStage(t, 16, world.Link{Delay: 2 * time.Millisecond}, func(s *stage) {
				const count = 3000
				publisher, subscriber := s.nodes[0], s.nodes[15]
				received := s.listen(subscriber, "t", time.Millisecond)
				s.speak(publisher, "t", count, 100, time.Millisecond)
				s.nodes = append(s.nodes[1:15], publisher, subscriber)
				for i := range 14 {
					s.Run(150 * time.Millisecond)
					s.end(&Step{Do: end, Node: (14 - i) / 2})
				}
				s.awaitAll(count, received)
				if resent := s.Covered()["circuit.resend"] > 0; resent != (end == deploy.Crash) {
					t.Errorf("resending was needed: %v", resent)
				}
			})
		})
	}
}

func TestAFrozenRelayIsPassedByWithinItsLease(t *testing.T) {
	onStage(t, 16, world.Link{Delay: 2 * time.Millisecond}, func(s *stage) {
		received := s.listen(s.nodes[15], "t", time.Millisecond)
		s.speak(s.nodes[0], "t", 700, 100, 10*time.Millisecond)
		s.awaitAll(10, received)
		s.nodes[8].Pause()
		s.Run(s.terms().Lease * 3 / 4)
		if *received < 300 {
			t.Errorf("only %d messages have got round it", *received)
		}
		s.awaitAll(700, received)
	})
}

// The large message takes far longer than a lease to cross the narrow link.
func TestALargeMessageHoldsUpNeitherHeartbeatsNorOtherPublishers(t *testing.T) {
	onStage(t, 8, world.Link{Delay: time.Millisecond}, func(s *stage) {
		s.ask(ring.Setup, 1)
		s.nodes[3].Host().SetLink(world.Link{Delay: time.Millisecond, BitsPerSecond: 4e6})
		large, behind := s.listen(s.nodes[5], "large", time.Millisecond), s.listen(s.nodes[6], "behind", time.Millisecond)
		beside := s.listen(s.nodes[7], "beside", time.Millisecond)
		s.speak(s.nodes[0], "large", 1, 8<<20, 0)
		s.speak(s.nodes[0], "behind", 100, 4<<10, 10*time.Millisecond)
		s.speak(s.nodes[1], "beside", 20, 100, 100*time.Millisecond)
		s.awaitAll(20, beside)
		if *large > 0 {
			t.Error("another publisher's messages waited for the large one")
		}
		s.awaitAll(1, large)
		s.awaitAll(100, behind)
	})
}

func TestAPublisherThatComesAndGoesMovesNoShortcuts(t *testing.T) {
	onStage(t, 32, world.Link{}, func(s *stage) {
		received, before := s.listen(s.nodes[5], "t", time.Millisecond), fmt.Sprint(s.ask(ring.List, 0).Rows[0].Table)
		versions := func() (sum uint64) {
			for _, row := range s.ask(ring.List, 0).Rows {
				sum += row.Version
			}
			return sum
		}
		start := versions()
		s.startNode()
		s.speak(s.nodes[32], "t", 1, 4, 0)
		s.awaitAll(1, received)
		s.end(&Step{Do: Leave, Node: 32})
		s.await("Close")
		s.Run(time.Second)
		if tables := versions() - start; tables != 2 || fmt.Sprint(s.ask(ring.List, 0).Rows[0].Table) != before {
			t.Errorf("%d tables were sent, where only the predecessor needed two", tables)
		}
	})
}
