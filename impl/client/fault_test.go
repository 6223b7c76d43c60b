package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/porttest"
)

// cable is a TCP relay whose connections can be reset, or cut without a word.
type cable struct {
	address string
	mutex   sync.Mutex
	conns   []net.Conn
	// cuts counts the silent cuts. Connections made before one go deaf.
	cuts atomic.Int64
}

func (s *site) cableTo(target string) *cable {
	listener, err := (&net.ListenConfig{}).Listen(s.ctx, "tcp", "127.0.0.1:0")
	s.must(err)
	c := &cable{address: listener.Addr().String()}
	var group sync.WaitGroup
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := (&net.Dialer{}).DialContext(s.ctx, "tcp", strings.TrimPrefix(target, "tcp://"))
			if err != nil {
				_ = near.Close()
				continue
			}
			c.mutex.Lock()
			c.conns = append(c.conns, near, far)
			c.mutex.Unlock()
			age := c.cuts.Load()
			group.Go(func() { c.carry(near, far, age) })
			group.Go(func() { c.carry(far, near, age) })
		}
	}()
	s.Cleanup(func() {
		_ = listener.Close()
		<-accepting
		c.reset()
		group.Wait()
	})
	return c
}

func (c *cable) carry(from io.Reader, to io.WriteCloser, age int64) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if c.cuts.Load() != age {
			return
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			_ = to.Close()
			return
		}
	}
}

func (c *cable) reset() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, conn := range c.conns {
		_ = conn.Close()
	}
	c.conns = nil
}

// freeAddress returns a loopback address on which nothing listens.
func (s *site) freeAddress() string { return "tcp://" + porttest.Reserve(s) }

// cabled returns a publisher and a subscription with a cable on the hop that
// brings the subscriber its messages.
func (s *site) cabled(options ...client.SubscribeOption) (*client.Client, *client.Subscription, *cable) {
	if s.config.Mode == broker.Direct {
		listen := s.freeAddress()
		c := s.cableTo(listen)
		return s.connect(client.WithListen(listen), client.WithAdvertise(c.address)), s.subscribe(s.connect(), "t", options...), c
	}
	c := s.cableTo(s.broker.Address())
	return s.connect(), s.subscribe(s.connectTo(c.address), "t", options...), c
}

func TestResetsAreHealedWithNoGap(t *testing.T) {
	t.Parallel()
	const rounds, each = 10, 200
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		publisher, sub, cable := s.cabled(events.option(), client.WithStall(patience))
		for round := range rounds {
			for i := range each {
				s.publish(publisher, "t", strconv.Itoa(round*each+i))
				if i == each/2 {
					cable.reset()
				}
			}
			for i := range each {
				s.expect(sub, strconv.Itoa(round*each+i))
			}
		}
		if events.lost() > 0 || len(events.of(client.Interrupted)) == 0 {
			s.Errorf("want interruptions and no gap, got %v", events.of(client.Gap, client.Interrupted))
		}
	})
}

func TestASilentCutIsNoticedByHeartbeat(t *testing.T) {
	t.Parallel()
	inEveryMode(t, broker.Config{Heartbeat: 100 * time.Millisecond}, func(s *site) {
		var events journal
		publisher, sub, cable := s.cabled(events.option())
		s.publish(publisher, "t", "before")
		s.expect(sub, "before")
		cable.cuts.Add(1)
		s.await("the link to be given up and made again", func() bool {
			sub.TryReceive()
			return len(events.of(client.Resumed)) > 0
		})
		if cause := events.of(client.Interrupted)[0].Cause; !strings.Contains(cause, "silent for 500ms") {
			s.Errorf("the cause was %q", cause)
		}
		s.publish(publisher, "t", "after")
		s.expect(sub, "after")
	})
}

func TestEveryoneReturnsToARestartedBroker(t *testing.T) {
	t.Parallel()
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		listener, publisher := s.connect(), s.connect()
		sub := s.subscribe(listener, "t", events.option())
		s.publish(publisher, "t", "before")
		s.expect(sub, "before")

		s.stop()
		if s.config.Mode == broker.Direct {
			s.publish(publisher, "t", "with no broker")
			s.expect(sub, "with no broker")
		}
		s.start()
		s.await("the publisher to re-register", func() bool { return len(s.registered(listener)) == 1 })
		s.await("the subscription to resume", func() bool {
			sub.TryReceive()
			return slices.ContainsFunc(events.of(client.Resumed), func(e client.Event) bool { return e.Peer == 0 })
		})
		s.publish(publisher, "t", "after")
		s.expect(sub, "after")
		s.publish(s.connect(), "t", "from a newcomer")
		s.expect(sub, "from a newcomer")
	})
}

func TestClientsFollowAChangeOfMode(t *testing.T) {
	t.Parallel()
	s := newSite(t, unhurried)
	var events journal
	publisher, sub := s.connect(), s.subscribe(s.connect(), "t", events.option())
	for _, mode := range append(slices.Clone(modes[1:]), broker.Routing) {
		s.stop()
		s.config.Mode = mode
		s.start()
		s.await("both clients to return", func() bool {
			s.publish(publisher, "t", mode.String())
			s.must(publisher.Flush(s.ctx))
			m, _ := sub.TryReceive()
			for next, ok := m, true; ok; next, ok = sub.TryReceive() {
				m = next
			}
			return publisher.Mode() == mode && m.Text() == mode.String()
		})
	}
}

func TestClientsWaitForTheBrokerAndSaySo(t *testing.T) {
	s := newSite(t, unhurried)
	s.stop()

	ctx, cancel := context.WithCancel(s.ctx)
	_, err := client.Connect(ctx, s.config.Listen, client.OnEvent(func(client.Event) { cancel() }))
	if !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "refused") {
		t.Errorf("giving up on the broker: %v", err)
	}

	var events journal
	connected := make(chan error)
	go func() {
		c, err := client.Connect(s.ctx, s.freeAddress()+","+s.config.Listen, events.option())
		if err == nil {
			err = c.Close(s.ctx)
		}
		connected <- err
	}()
	s.await("word that the broker is absent", func() bool { return len(events.of(client.Interrupted)) == 1 })
	s.config.Grace = -1
	s.start()
	s.must(<-connected)
}

func TestAWildcardListenerAdvertisesAnAddressThatWorks(t *testing.T) {
	s := newSite(t, broker.Config{Mode: broker.Direct})
	listener := s.connect()
	sub := s.subscribe(listener, "t")
	s.publish(s.connect(client.WithListen("0.0.0.0:0")), "t", "reached")
	s.expect(sub, "reached")
	if address := s.registered(listener)[0].Address; !strings.HasPrefix(address, "tcp://127.0.0.1:") {
		t.Errorf("the publisher advertised %s", address)
	}
}

func TestAnUnreachablePublisherIsReportedWithTheCause(t *testing.T) {
	s := newSite(t, broker.Config{Mode: broker.Direct, Reach: 200 * time.Millisecond})
	var subscriberEvents, publisherEvents journal
	nowhere := s.freeAddress()
	publisher := s.connect(client.WithAdvertise(nowhere), publisherEvents.option())
	s.must(publisher.Register(s.ctx, "t"))
	listener := s.connect()
	sub := s.subscribe(listener, "#", subscriberEvents.option())
	sub.TryReceive()
	if got := subscriberEvents.of(client.Interrupted); len(got) != 1 || got[0].Peer != publisher.ID() || got[0].Address != nowhere || got[0].Cause == "" {
		t.Errorf("the subscriber was told %v", got)
	}

	s.publish(publisher, "u", "1", "2", "3")
	s.await("the publisher to be told", func() bool { return len(publisherEvents.of(client.Interrupted)) > 0 })
	if got := publisherEvents.of(client.Interrupted)[0]; got.Peer != listener.ID() {
		t.Errorf("the publisher was told %v", got)
	}
	ctx, cancel := context.WithTimeout(s.ctx, 50*time.Millisecond)
	defer cancel()
	var unconfirmed *client.UnconfirmedError
	if err := publisher.Close(ctx); !errors.As(err, &unconfirmed) || unconfirmed.Count != 3 || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Close returned %v", err)
	}
}

func TestATakenPortFailsTheRegistration(t *testing.T) {
	s := newSite(t, broker.Config{Mode: broker.Direct})
	publisher := s.connect(client.WithListen(s.broker.Address()))
	for range 2 {
		if err := publisher.Publish(s.ctx, "t", nil); err == nil || !strings.Contains(err.Error(), "cannot listen") {
			t.Errorf("Publish returned %v", err)
		}
	}
}
