package interop

import (
	"bytes"
	"slices"
	"strconv"
	"testing"

	"github.com/go-zeromq/zmq4"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/status"
)

func (s *site) dial(socket zmq4.Socket, address string) zmq4.Socket {
	s.Helper()
	s.must(socket.Dial(address))
	s.Cleanup(func() { _ = socket.Close() })
	return socket
}

// stockSubscriber returns once the broker has the subscription.
func (s *site) stockSubscriber(prefix string) zmq4.Socket {
	s.Helper()
	socket := s.dial(zmq4.NewSub(s.ctx), s.ports.XPub)
	s.must(socket.SetOption(zmq4.OptionSubscribe, prefix))
	s.awaitStatus(func(found broker.Status) bool {
		return slices.ContainsFunc(found.Peers, func(p status.Peer) bool { return p.Kind == "xpub" && p.Subscriptions > 0 })
	})
	return socket
}

func (s *site) expectFrames(socket zmq4.Socket, want ...[]byte) {
	s.Helper()
	got, err := socket.Recv()
	s.must(err)
	if !slices.EqualFunc(got.Frames, want, bytes.Equal) {
		s.Fatalf("got %.40q, want %.40q", got.Frames, want)
	}
}

func TestZmq4SocketsAndNativeClientsHearEachOther(t *testing.T) {
	inEveryMode(t, broker.Config{}, func(s *site) {
		native := s.connect()
		nativeSub, stockSub := s.subscribe(native, "a"), s.stockSubscriber("a")
		pub, push := s.dial(zmq4.NewPub(s.ctx), s.ports.XSub), s.dial(zmq4.NewPush(s.ctx), s.ports.Pull)
		for len(pub.(zmq4.Topics).Topics()) == 0 {
			s.awaitStatus(func(broker.Status) bool { return true })
		}
		frames := [][]byte{[]byte("a/1"), {}, []byte("third")}
		for _, send := range []func() error{
			func() error { return pub.SendMulti(zmq4.NewMsgFrom(frames...)) },
			func() error { return push.SendMulti(zmq4.NewMsgFrom(frames...)) },
			func() error {
				_, err := native.PublishMessage(s.ctx, client.Message{Topic: "a/1", Extra: frames[2:]})
				return err
			},
		} {
			s.must(send())
			s.expectFrames(stockSub, frames...)
			if got := s.receive(nativeSub).Frames(); !slices.EqualFunc(got, frames, bytes.Equal) {
				s.Errorf("the native client got %q", got)
			}
		}
	})
}

func TestPushWaitsForASlowNativeSubscriber(t *testing.T) {
	const count = 400
	t.Parallel()
	s := newSite(t, broker.Config{})
	sub, push := s.subscribe(s.connect(), "work"), s.dial(zmq4.NewPush(s.ctx), s.ports.Pull)
	sent := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < count && err == nil; i++ {
			err = push.SendMulti(zmq4.NewMsgFrom([]byte("work"), []byte(strconv.Itoa(i)), make([]byte, 100<<10)))
		}
		sent <- err
	}()
	held := s.awaitStatus(func(found broker.Status) bool { return found.Peers[0].State == status.Held })
	if sub := held.Subscriptions[0]; !slices.Equal(sub.Holds, []client.PeerID{held.Peers[0].ID}) || sub.QueuedBytes > 16<<20 {
		t.Errorf("the subscription that holds the socket back is shown as %+v", sub)
	}
	for i := range count {
		if m := s.receive(sub); m.Text() != strconv.Itoa(i) {
			t.Fatalf("got %q in place of %d", m.Payload, i)
		}
	}
	s.must(<-sent)
}

func TestStockPortsObeyTheirPermissions(t *testing.T) {
	topics := func(patterns ...string) (allowed broker.Topics) {
		for _, pattern := range patterns {
			allowed.Allow = append(allowed.Allow, broker.Filter{Pattern: pattern})
		}
		return allowed
	}
	all := broker.AllTopics()
	rules := &broker.Access{
		Anonymous: &broker.Permissions{Publish: all, Subscribe: all},
		XSub:      topics("none"), Pull: topics("open", "inward"), XPub: topics("open"),
	}
	inEveryMode(t, broker.Config{Access: rules}, func(s *site) {
		native := s.connect()
		nativeSub, stockSub := s.subscribe(native, ""), s.stockSubscriber("")
		push := s.dial(zmq4.NewPush(s.ctx), s.ports.Pull)
		for _, frame := range []string{"secret 1", "inward 2", "open 3"} {
			s.must(push.Send(zmq4.NewMsgString(frame)))
		}
		if first, second := s.receive(nativeSub), s.receive(nativeSub); first.Topic != "inward" || second.Topic != "open" {
			s.Errorf("the native client got %q and %q", first.Topic, second.Topic)
		}
		s.expectFrames(stockSub, []byte("open 3"))
		s.must(native.Publish(s.ctx, "secret", nil))
		s.must(native.Publish(s.ctx, "open", []byte("4")))
		s.expectFrames(stockSub, []byte("open"), []byte("4"))
		s.awaitStatus(func(found broker.Status) bool { return found.Totals.Refused == 1 })
	})
}
