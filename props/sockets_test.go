//go:build unix

package props

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
)

// stage runs real processes, and keeps the history that they report.
type stage struct {
	t       *testing.T
	ctx     context.Context
	dir     string
	began   time.Time
	gateway *proxy // to the broker
	proxies []*proxy

	changed *sync.Cond
	history history.History
}

type actor struct {
	*history.Client
	command *exec.Cmd
	stdin   io.Closer
	done    chan struct{}
	ready   bool
}

func TestGuaranteesHoldBetweenRealProcesses(t *testing.T) {
	for _, mode := range []message.Mode{message.Routing, message.Direct} {
		t.Run(mode.String(), func(t *testing.T) {
			t.Parallel()
			s := newStage(t, mode)
			broker := s.startBroker("broker1")
			sub := s.start("sub", "")
			first, second := s.startPublisher("pub1"), s.startPublisher("pub2")
			for range 3 {
				s.awaitFlow(sub, first, second)
				s.fault(history.Disturbance, nil, s.cut)
			}
			s.awaitFlow(sub, first, second)
			s.fault(history.Outage, []string{history.BrokerHost}, func() {
				s.kill(broker)
				s.startBroker("broker2")
			})
			s.awaitFlow(sub, first, second)
			s.fault(history.Kill, []string{first.Host}, func() { s.kill(first) })
			third := s.startPublisher("pub3")
			s.awaitFlow(sub, second, third)
			for _, publisher := range []*actor{second, third} {
				s.finish(publisher)
				s.await("the last message", func() bool { return sub.newest(publisher) == uint64(len(publisher.Published)) })
			}
			s.await("word of the dead publisher", func() bool {
				return slices.ContainsFunc(sub.Subscriptions[0].Seen, func(seen history.Seen) bool {
					return seen.Event.Kind == message.Interrupted && seen.Event.Peer == first.ID && seen.At > first.Lifetime.End-time.Second
				})
			})
			s.finish(sub)
			s.judge(sub)
		})
	}
}

func (s *stage) judge(sub *actor) {
	s.history.End = time.Since(s.began)
	s.history.Calm = s.history.End
	if violation := guarantee.Check(&s.history, guarantee.Tally{}); violation != nil {
		s.t.Error(violation)
	}
	// The same history with one message delivered twice must not pass.
	seen := &sub.Subscriptions[0].Seen
	*seen = append(*seen, (*seen)[slices.IndexFunc(*seen, func(seen history.Seen) bool { return seen.IsMessage() })])
	if guarantee.Check(&s.history, guarantee.Tally{}) == nil {
		s.t.Error("the checkers passed a history with a repeat")
	}
}

func newStage(t *testing.T, mode message.Mode) *stage {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	dir, err := os.MkdirTemp("", "tandem") // short, for the sockets' sake
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := &stage{t: t, ctx: ctx, dir: dir, began: time.Now(), changed: sync.NewCond(&sync.Mutex{})}
	s.history = history.History{Mode: mode, Terms: wire.DefaultTerms(), Untimed: true}
	s.gateway = s.newProxy()
	context.AfterFunc(ctx, func() { s.update(func() {}) })
	return s
}

func (s *stage) update(change func()) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	change()
	s.changed.Broadcast()
}

func (s *stage) await(what string, done func() bool) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for !done() {
		if s.ctx.Err() != nil {
			s.t.Fatalf("gave up waiting for %s", what)
		}
		s.changed.Wait()
	}
}

// awaitFlow waits until messages that are yet to be published have arrived.
func (s *stage) awaitFlow(sub *actor, publishers ...*actor) {
	for _, publisher := range publishers {
		var goal uint64
		s.update(func() { goal = uint64(len(publisher.Published)) + 30 })
		s.await("messages from "+publisher.Name, func() bool { return sub.newest(publisher) >= goal })
	}
}

func (a *actor) newest(publisher *actor) uint64 {
	for _, seen := range slices.Backward(a.Subscriptions[0].Seen) {
		if seen.ID.Publisher == publisher.ID {
			return seen.ID.Sequence
		}
	}
	return 0
}

func (s *stage) fault(kind history.FaultKind, hosts []string, do func()) {
	begin := time.Since(s.began)
	do()
	s.update(func() {
		s.history.Faults = append(s.history.Faults, history.Fault{Span: history.Span{Begin: begin, End: time.Since(s.began)}, Kind: kind, Hosts: hosts})
	})
}

func (s *stage) startBroker(name string) *actor {
	broker := s.start(name, "")
	s.gateway.lead(filepath.Join(s.dir, name))
	return broker
}

func (s *stage) startPublisher(name string) *actor {
	front := s.newProxy()
	front.lead(filepath.Join(s.dir, name))
	return s.start(name, front.address())
}

func (s *stage) start(name, advertise string) *actor {
	a := &actor{Client: &history.Client{Name: name, Host: name, Lifetime: history.Span{End: history.Never}}, done: make(chan struct{})}
	a.command = exec.CommandContext(s.ctx, os.Args[0])
	a.command.Env = append(os.Environ(), roleVariable+"="+string(must(json.Marshal(role{
		Name: name, Mode: s.history.Mode, Began: s.began, Broker: s.gateway.address(), Listen: "ipc://" + filepath.Join(s.dir, name), Advertise: advertise,
	}))))
	a.command.Stderr, a.stdin = os.Stderr, must(a.command.StdinPipe())
	reports := json.NewDecoder(bufio.NewReader(must(a.command.StdoutPipe())))
	if err := a.command.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		defer close(a.done)
		for r := (report{}); reports.Decode(&r) == nil; r = (report{}) {
			s.update(func() { s.take(a, r) })
		}
		_ = a.command.Wait() // it may have been killed
	}()
	s.t.Cleanup(func() { s.kill(a) })
	s.await(name+" to start", func() bool { return a.ready })
	return a
}

func (s *stage) take(a *actor, r report) {
	switch {
	case r.Publish != nil && r.Publish.Outcome == history.Pending:
		a.Published = append(a.Published, r.Publish)
	case r.Publish != nil:
		a.Published[len(a.Published)-1] = r.Publish
	case r.Seen != nil:
		a.Subscriptions[0].Seen = append(a.Subscriptions[0].Seen, *r.Seen)
	case r.Call != nil && r.Call.Op == history.Subscribe:
		r.Call.Filters = []topic.Filter{{Pattern: "#"}}
		a.Calls = append(a.Calls, r.Call)
		a.Subscriptions = []*history.Subscription{{
			Name: a.Name, QueueBytes: client.DefaultQueueBytes, Stall: client.DefaultStall, Calls: a.Calls, Ended: history.Never,
		}}
	case r.Call != nil:
		a.Calls, a.Lifetime.End = append(a.Calls, r.Call), r.Call.End
	default:
		a.ID, a.ready = r.ID, true
		if a.ID != 0 {
			s.history.Clients = append(s.history.Clients, a.Client)
		}
	}
}

func (s *stage) kill(a *actor) {
	_ = a.command.Process.Kill() // it may have ended
	at := time.Since(s.began)
	<-a.done
	s.update(func() { a.Lifetime.End = min(a.Lifetime.End, at) })
}

func (s *stage) finish(a *actor) {
	a.stdin.Close()
	<-a.done
}
