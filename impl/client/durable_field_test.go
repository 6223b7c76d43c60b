package client_test

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tandem/impl/client"
)

// wiretap is a relay to the broker, which a test can make deaf, mute or dead.
type wiretap struct {
	address string
	// deaf discards what the broker says, and mute what the client says.
	deaf, mute atomic.Bool

	mutex sync.Mutex
	conns []net.Conn
}

type discarding struct {
	io.Writer
	while *atomic.Bool
}

func (d discarding) Write(data []byte) (int, error) {
	if d.while.Load() {
		return len(data), nil
	}
	return d.Writer.Write(data)
}

func (s *site) wiretap() *wiretap {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	w, target := &wiretap{address: listener.Addr().String()}, strings.TrimPrefix(s.broker.Address(), "tcp://")
	var accepting, copying sync.WaitGroup
	accepting.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			w.mutex.Lock()
			w.conns = append(w.conns, near, far)
			w.mutex.Unlock()
			copying.Go(func() { _, _ = io.Copy(discarding{far, &w.mute}, near) })
			copying.Go(func() { _, _ = io.Copy(discarding{near, &w.deaf}, far) })
		}
	})
	s.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		w.sever()
		copying.Wait()
	})
	return w
}

// sever breaks the connections so far. New ones work.
func (w *wiretap) sever() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, conn := range w.conns {
		conn.Close()
	}
	w.conns = nil
	w.deaf.Store(false)
	w.mute.Store(false)
}

func TestASlowHandlerCausesNoRedelivery(t *testing.T) {
	t.Parallel()
	const deadline = 4 * time.Second
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", AckDeadline: deadline})
	s.confirm(c, client.Message{Topic: "q"}, numberedTexts(5)...)
	slow := s.consume(c, "q")
	s.await("the prefetch", func() bool { return s.queue(c, "q").InFlight == 5 })
	idle := s.consume(s.connect(), "q")
	for _, text := range numberedTexts(5) {
		d := s.take(slow, text)
		// The handler's work is to watch that nothing goes to the other consumer.
		working, cancel := context.WithTimeout(s.ctx, deadline/3)
		stolen, _ := idle.Receive(working)
		cancel()
		if stolen != nil || d.Redelivered || d.Attempt != 1 {
			s.Fatalf("redelivered: %+v, %+v", d, stolen)
		}
		s.must(d.Ack(s.ctx))
	}
}

func TestADeadLetterReleasesItsKeyAndIsKeptUnread(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", MaxAttempts: 3, DeadLetter: "nobody-made-this"})
	keyed := client.Message{Topic: "q", OrderingKey: "k"}
	s.confirm(c, keyed, "bad", "waiting")
	consumer := s.consume(c, "q")
	for attempt := 1; attempt <= 3; attempt++ {
		d := s.take(consumer, "bad")
		if d.Attempt != attempt {
			s.Fatalf("attempt %d shows as %d", attempt, d.Attempt)
		}
		s.must(d.Nack(s.ctx))
	}
	s.must(s.take(consumer, "waiting").Ack(s.ctx))
	s.confirm(c, keyed, "new")
	s.must(s.take(consumer, "new").Ack(s.ctx))

	s.restart()
	if retention := s.queue(c, "nobody-made-this").Config.Retention; retention != client.Forever {
		s.Fatalf("dead letters are kept for %v", retention)
	}
	dead := s.take(s.consume(c, "nobody-made-this"), "bad")
	if want := (client.DeadLetter{Reason: client.Exhausted, Queue: "q", Attempts: 3}); *dead.DeadLetter != want {
		s.Fatalf("got %+v", dead.DeadLetter)
	}
}

func TestAPoisonMessageDoesNotUseUpItsNeighboursAttempts(t *testing.T) {
	t.Parallel()
	s := newDurableSite(t)
	admin, tap := s.connect(), s.wiretap()
	s.createQueue(admin, client.QueueConfig{Name: "q", MaxAttempts: 2})
	s.confirm(admin, client.Message{Topic: "q"}, "a", "poison", "b", "c", "d")
	// The first consumer dies before it can say what it had taken.
	consumer := s.consume(s.connectTo(tap.address), "q", client.WithPrefetch(5))
	s.await("the prefetch", func() bool { return s.queue(admin, "q").InFlight == 5 })
	tap.mute.Store(true)
	s.must(s.take(consumer, "a").AckAsync())
	s.take(consumer, "poison")
	tap.sever()

	finished, finish := context.WithCancel(s.ctx)
	var working sync.WaitGroup
	working.Go(func() {
		for d, err := consumer.Receive(finished); err == nil; d, err = consumer.Receive(finished) {
			if d.Text() == "poison" {
				tap.sever()
			} else {
				_ = d.Ack(finished) // One that is stale comes again.
			}
		}
	})
	s.await("an empty queue", func() bool { return s.queue(admin, "q").Messages == 0 })
	finish()
	working.Wait()
	if totals := s.queue(admin, "q").Totals; totals.Acked != 4 {
		s.Fatalf("got %+v, want all four neighbours acked", totals)
	}
	s.drainQueue(admin, "q.dead", "poison")
}

func TestAStaleAckIsRefused(t *testing.T) {
	for name, exactlyOnce := range map[string]bool{"at least once": false, "exactly once": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newDurableSite(t)
			other, tap := s.connect(), s.wiretap()
			s.createQueue(other, client.QueueConfig{Name: "q", AckDeadline: time.Second, ExactlyOnce: exactlyOnce})
			s.confirm(other, client.Message{Topic: "q"}, "job")
			cutOff := s.connectTo(tap.address)
			first := s.take(s.consume(cutOff, "q"), "job")
			tap.mute.Store(true)
			second := s.take(s.consume(other, "q"), "job")
			tap.sever()
			s.queue(cutOff, "q") // It is back.
			s.expectRefusal(first.Ack(s.ctx), client.ErrStaleAck, "")
			if second.Attempt < 2 || s.queue(other, "q").Messages != 1 {
				s.Fatalf("the stale ack took effect, or the attempt is %d", second.Attempt)
			}
		})
	}
}

func TestAPublishWhoseConfirmationWasLostIsStoredOnce(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]bool{"same broker": false, "restarted broker": true} {
		t.Run(name, func(t *testing.T) {
			s := newDurableSite(t)
			admin, tap := s.connect(), s.wiretap()
			publisher := s.connectTo(tap.address)
			s.createQueue(publisher, client.QueueConfig{Name: "q"})
			tap.deaf.Store(true)
			confirmation, err := publisher.PublishAsync(s.ctx, client.Message{Topic: "q", Payload: []byte("once")})
			s.must(err)
			s.await("the message", func() bool { return s.queue(admin, "q").Messages == 1 })
			if restart {
				s.restart()
			}
			tap.sever()
			id, err := confirmation.Wait(s.ctx)
			s.must(err)
			if d := s.take(s.consume(admin, "q"), "once"); d.ID != id || s.queue(admin, "q").Totals.Queued != 1 {
				s.Fatalf("confirmed as %v, delivered as %v, totals %+v", id, d.ID, s.queue(admin, "q").Totals)
			}
		})
	}
}

func TestAStuckHandlerLosesItsMessage(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", AckDeadline: 300 * time.Millisecond})
	s.confirm(c, client.Message{Topic: "q"}, "job")
	consumer := s.consume(c, "q", client.WithMaxHold(time.Millisecond))
	stuck := s.take(consumer, "job")
	s.take(consumer, "job")
	s.expectRefusal(stuck.Ack(s.ctx), client.ErrStaleAck, "")
}

func TestAStuckHandlerLosesItsMessageWhileItsSiblingsAreBusy(t *testing.T) {
	t.Parallel()
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", AckDeadline: 3 * time.Second})
	s.confirm(c, client.Message{Topic: "q"}, "stuck")
	consumer := s.consume(c, "q", client.WithMaxHold(time.Second))
	s.take(consumer, "stuck")
	// Each confirmed ack renews the lease, so the timer for renewals never fires.
	for {
		s.confirm(c, client.Message{Topic: "q"}, "quick")
		d := s.take(consumer, "")
		if d.Text() == "stuck" {
			return
		}
		s.must(d.Ack(s.ctx))
	}
}

func TestDropOldestTakesAMessageThatIsInBackoff(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", MaxMessages: 2, DropOldest: true, MinBackoff: 5 * time.Minute, MaxBackoff: 5 * time.Minute})
	s.confirm(c, client.Message{Topic: "q"}, "oldest")
	consumer := s.consume(c, "q")
	s.must(s.take(consumer, "oldest").Nack(s.ctx))
	s.must(consumer.Close(s.ctx))
	s.confirm(c, client.Message{Topic: "q"}, "second", "third")
	s.drainQueue(c, "q", "second", "third")
}

func TestANewQueueGetsTheNextPlainPublishOfARunningPublisher(t *testing.T) {
	inEveryDurableMode(t, func(s *site) {
		c, publisher := s.connect(), s.connect()
		for _, name := range numberedTexts(20) {
			s.publish(publisher, name, "too early")
			s.must(publisher.Flush(s.ctx))
			s.createQueue(c, client.QueueConfig{Name: name})
			s.publish(publisher, name, "in time")
			s.must(publisher.Flush(s.ctx))
			s.drainQueue(c, name, "in time")
		}
	})
}
