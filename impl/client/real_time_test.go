package client_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/client"
)

// settle returns once every message that the publisher has sent on the topic is in the subscription's
// queue. It publishes a last one, and waits for a second subscription of the same client to get that.
func (s *site) settle(publisher, subscriber *client.Client, topic string) {
	s.Helper()
	probe := s.subscribe(subscriber, topic)
	s.publish(publisher, topic, "settled")
	for s.receive(probe).Text() != "settled" {
	}
	s.must(probe.Unsubscribe(s.ctx))
}

func TestAnExpiredMessageBecomesAGap(t *testing.T) {
	const expiry = 20 * time.Millisecond
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		sub, publisher := s.subscribe(s.connect(), "t", events.option()), s.connect()
		_, err := publisher.PublishMessage(s.ctx, client.Message{Topic: "t", Payload: []byte("stale"), Expiry: expiry})
		s.must(err)
		published := time.Now()
		_, err = publisher.PublishMessage(s.ctx, client.Message{Topic: "t", Payload: []byte("fresh"), Expiry: time.Hour})
		s.must(err)
		s.await("the expiry", func() bool { return time.Since(published) > expiry })
		if m := s.receive(sub); m.Text() != "fresh" || m.Remaining <= 0 || m.Remaining >= time.Hour || events.lost() != 1 {
			s.Errorf("got %q with %v remaining, after a gap of %d", m.Payload, m.Remaining, events.lost())
		}
	})
}

func TestARequestThatFailedInAnOutageIsNeverHandled(t *testing.T) {
	t.Parallel()
	s := newSite(t, unhurried)
	var away, events journal
	responder, requester := s.connect(), s.connect(away.option())
	requests := s.subscribe(responder, "move", events.option())
	answered := make(chan error, 1)
	go func() {
		_, err := requester.Request(s.ctx, "move", []byte("first"))
		answered <- err
	}()
	first := s.receive(requests)
	if first.Remaining <= 0 || first.Remaining > patience {
		s.Errorf("a request has %v of its context's %v left", first.Remaining, patience)
	}
	s.must(responder.Reply(s.ctx, first, nil))
	s.must(<-answered)

	s.stop()
	s.await("the outage", func() bool { return len(away.of(client.Interrupted)) > 0 })
	hasty, cancel := context.WithTimeout(s.ctx, 50*time.Millisecond)
	defer cancel()
	if _, err := requester.Request(hasty, "move", []byte("late")); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, client.ErrInDoubt) {
		s.Fatalf("a request that never left fails with: %v", err)
	}
	s.start()
	s.await("the responder's return", func() bool {
		if m, ok := requests.TryReceive(); ok {
			s.Fatalf("the responder got %q", m.Payload)
		}
		return len(events.of(client.Resumed)) > 0
	})
	s.publish(requester, "move", "next")
	s.expect(requests, "next")
}

func TestARequestThatHasLeftIsInDoubt(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		requests, requester := s.subscribe(s.connect(), "move"), s.connect()
		ctx, cancel := context.WithCancel(s.ctx)
		failed := make(chan error, 1)
		go func() {
			_, err := requester.Request(ctx, "move", nil)
			failed <- err
		}()
		s.receive(requests)
		cancel()
		if err := <-failed; !errors.Is(err, client.ErrInDoubt) || !errors.Is(err, context.Canceled) {
			s.Errorf("a request that a responder has fails with: %v", err)
		}
	})
}

func TestASlowViewerHoldsNoTopicThatNeverWaits(t *testing.T) {
	const frames, queueBytes = 20_000, 64 << 10
	marked := unhurried
	marked.NeverWait = []string{"camera/operator"}
	for _, topic := range []string{"camera/publisher", "camera/operator"} {
		inEveryMode(t, marked, func(s *site) {
			var events journal
			viewer := s.subscribe(s.connect(), "#", events.option(), client.WithQueueBytes(queueBytes), client.WithStall(patience))
			robot := s.connect(client.WithNeverWait("camera/publisher"))
			s.must(robot.Register(s.ctx, topic, "pose"))
			for n := range uint64(frames) {
				s.must(robot.TryPublish(topic, numbered(n)))
			}
			s.must(robot.TryPublish("pose", numbered(frames))) // The frames take none of its room.
			if kept := s.drain(viewer, &events, frames); kept > frames/2 {
				s.Errorf("%d frames were kept for a viewer that read none", kept)
			}
		})
	}
}

func TestTryPublishFailsWherePublishWouldWait(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		sub, publisher := s.subscribe(s.connect(), "t", events.option(), client.WithQueueBytes(4<<10), client.WithStall(patience)), s.connect()
		if err := publisher.TryPublish("t", nil); !errors.Is(err, client.ErrWouldBlock) {
			s.Fatalf("on a topic that is not registered: %v", err)
		}
		s.must(publisher.Register(s.ctx, "t"))
		var taken uint64
		for publisher.TryPublish("t", numbered(taken)) == nil {
			taken++
		}
		if delivered := s.drain(sub, &events, taken-1); delivered != taken {
			s.Errorf("%d were taken, and %d delivered", taken, delivered)
		}
	})
}

func TestAnUrgentMessagePassesThoseThatWait(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		viewer, robot := s.connect(), s.connect(client.WithUrgency(1, "pose"), client.WithUrgency(client.MaxUrgency, "stop"))
		sub := s.subscribe(viewer, "#", events.option(), client.WithQueueBytes(1<<20), client.WithStall(patience))
		s.must(robot.Register(s.ctx, "camera", "pose", "stop"))
		frame, frames := []byte(strings.Repeat("0123456789", 30_000)), 0
		for ; robot.TryPublish("camera", frame) == nil; frames++ {
		}
		s.must(robot.TryPublish("pose", []byte("here")))
		s.settle(robot, viewer, "pose")
		s.must(robot.TryPublish("stop", []byte("now")))
		s.settle(robot, viewer, "stop")
		s.expect(sub, "now", "settled", "here", "settled")
		for range frames {
			s.expect(sub, string(frame))
		}
		s.expectNoTrouble(&events)
	})
}

func TestAGroupGetsEachMessageOnceBesideABystander(t *testing.T) {
	const workers, jobs = 20, 5000
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		type done struct{ worker, job int }
		results := make(chan done, 2*jobs)
		for worker := range workers {
			_, err := s.connect().SubscribeFunc(s.ctx, "jobs/#", func(m client.Message) {
				job, _ := strconv.Atoi(m.Text())
				results <- done{worker, job}
			}, client.WithGroup("workers"), events.option())
			s.must(err)
		}
		bystander, publisher := s.subscribe(s.connect(), "jobs/#", events.option(), client.WithStall(patience)), s.connect()
		for job := range jobs {
			s.publish(publisher, "jobs/new", strconv.Itoa(job))
		}
		doneJobs, busyWorkers := map[int]bool{}, map[int]bool{}
		for job := range jobs {
			s.expect(bystander, strconv.Itoa(job))
			select {
			case result := <-results:
				doneJobs[result.job], busyWorkers[result.worker] = true, true
			case <-s.ctx.Done():
				s.Fatalf("only %d jobs were done", job)
			}
		}
		if len(doneJobs) != jobs || len(busyWorkers) != workers {
			s.Errorf("%d different jobs were done, by %d workers", len(doneJobs), len(busyWorkers))
		}
		s.expectNoTrouble(&events)
	})
}

// publishOnce publishes from a client that has no history.
func (s *site) publishOnce(topic, text string) {
	s.Helper()
	publisher := s.connect()
	s.publish(publisher, topic, text)
	s.must(publisher.Close(s.ctx))
}

func TestNewPublishersPassOverABusyMember(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		busy := s.subscribe(s.connect(), "jobs", client.WithGroup("g"))
		s.publishOnce("jobs", strings.Repeat("long", 1000))
		free := s.subscribe(s.connect(), "jobs", client.WithGroup("g"))
		for job := range 10 {
			s.publishOnce("jobs", strconv.Itoa(job))
			s.expect(free, strconv.Itoa(job))
		}
		s.expect(busy, strings.Repeat("long", 1000))
	})
}

func TestNewPublishersDoNotAllChooseOneMember(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		var members [2]*client.Subscription
		for i := range members {
			members[i] = s.subscribe(s.connect(), "jobs", client.WithGroup("g"))
		}
		var jobs [2]int
		for jobs[0] == 0 || jobs[1] == 0 {
			if jobs[0]+jobs[1] == 40 { // By chance, once in 2^39 runs.
				s.Fatalf("the members got %v jobs", jobs)
			}
			s.publishOnce("jobs", "x")
			s.await("the job", func() bool {
				before := jobs
				for i, member := range members {
					for _, ok := member.TryReceive(); ok; _, ok = member.TryReceive() {
						jobs[i]++
					}
				}
				return jobs != before
			})
		}
	})
}

func TestAGroupIsToldWhatAMemberLeftUnread(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		leaver, publisher := s.connect(), s.connect()
		s.subscribe(leaver, "jobs", client.WithGroup("g"))
		s.publish(publisher, "jobs", "1", "2", "3")
		s.settle(publisher, leaver, "jobs")
		s.must(publisher.Close(s.ctx)) // Outside routing mode, nobody but the member has now seen those.
		heir := s.subscribe(s.connect(), "jobs", client.WithGroup("g"), events.option())
		if err := heir.RemoveFilters(s.ctx, client.Filter{Pattern: "other"}); !errors.Is(err, client.ErrInvalid) {
			s.Errorf("a member removes a filter: %v", err)
		}
		s.must(leaver.Close(s.ctx))
		s.await("the report", func() bool {
			heir.TryReceive()
			return events.lost() > 0
		})
		if gaps := events.of(client.Gap); len(gaps) != 1 || gaps[0].Count != 4 || gaps[0].Topic != "jobs" || gaps[0].Peer != publisher.ID() || gaps[0].Cause == "" {
			s.Errorf("the group is told: %v", gaps)
		}
	})
}

func TestBadMarksAreRefusedAtOnce(t *testing.T) {
	for _, option := range []client.Option{client.WithUrgency(client.MaxUrgency+1, "t"), client.WithUrgency(1, "a/#/b"), client.WithNeverWait("a#")} {
		if _, err := client.Connect(t.Context(), "127.0.0.1:1", option); !errors.Is(err, client.ErrInvalid) {
			t.Errorf("got %v", err)
		}
	}
}
