package interop

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/porttest"
)

func large() []byte {
	data := make([]byte, 256*1200)
	for i := range data {
		data[i] = byte(i)
	}
	return data
}

func TestFramesPassBetweenStockSocketsUnchanged(t *testing.T) {
	inEveryMode(t, broker.Config{}, func(s *site) { s.python("libzmq.py", "shapes")() })
}

func TestNativeClientsSeeEveryShape(t *testing.T) {
	shapes := []struct {
		topic, payload string
		framing        client.Framing
		extra          [][]byte
	}{
		{"topic", "payload", client.Multipart, nil},
		{"weather", "21 degrees", client.Spaced, nil},
		{"alone", "", client.Joined, nil},
		{"trailing", "", client.Spaced, nil},
		{"", "", client.Joined, nil},
		{"", "", client.Multipart, nil},
		{"", "", client.Multipart, [][]byte{{}, {}}},
		{"\x00\xff#+", "binary topic", client.Multipart, nil},
		{"\x01looks", "like a subscription", client.Spaced, nil},
		{"tx", "body", client.Multipart, [][]byte{{7, 0, 0, 0}}},
		{"array", "{}", client.Multipart, [][]byte{large(), {}, []byte("end")}},
		{strings.Repeat("x", 255), strings.Repeat("x", 745), client.Joined, nil},
	}
	inEveryMode(t, broker.Config{}, func(s *site) {
		sub := s.subscribe(s.connect(), "")
		s.python("libzmq.py", "push_shapes")()
		for _, want := range shapes {
			m := s.receive(sub)
			if m.Topic != want.topic || m.Text() != want.payload || m.Framing != want.framing || !slices.EqualFunc(m.Extra, want.extra, bytes.Equal) {
				s.Errorf("got %.20q %.20q %v %.20q, want %.20q", m.Topic, m.Payload, m.Framing, m.Extra, want.topic)
			}
			if age := time.Since(m.Time); age.Abs() > waitLimit {
				s.Errorf("a message is stamped %v", m.Time)
			}
		}
	})
}

func TestStockSubscribersSeeNativeMessages(t *testing.T) {
	inEveryMode(t, broker.Config{}, func(s *site) {
		c := s.connect()
		// One topic is registered before the socket subscribes, and the rest after.
		s.must(c.Register(s.ctx, "n/plain"))
		start := s.subscribe(c, "go")
		wait := s.python("libzmq.py", "from_native")
		s.receive(start)
		for _, m := range []client.Message{
			{Topic: "n/plain", Payload: []byte("one"), ContentType: "text/plain"},
			{Topic: "n/many", Extra: [][]byte{[]byte("third"), {}, large()}},
			{Topic: "zip", Payload: []byte("20002"), Framing: client.Spaced},
			{Topic: "zip", Payload: []byte("10001"), Framing: client.Spaced},
			{Topic: "n/joined", Payload: []byte("!"), Framing: client.Joined},
		} {
			_, err := c.PublishMessage(s.ctx, m)
			s.must(err)
		}
		wait()
	})
}

func TestHeartbeatsAreAnswered(t *testing.T) {
	t.Parallel()
	newSite(t, broker.Config{}).python("libzmq.py", "heartbeats")()
}

func TestTwoSubscriptionsEndWithTheOneCancelThatLibzmqSends(t *testing.T) {
	t.Parallel()
	newSite(t, broker.Config{}).python("libzmq.py", "twice")()
}

func TestAPublisherWithHeartbeatsSurvivesASlowReader(t *testing.T) {
	t.Parallel()
	stock := broker.Stock{Heartbeats: true, XPubQueueBytes: 1 << 16, XPubStall: waitLimit}
	newSite(t, broker.Config{Stock: stock}).python("libzmq.py", "held")()
}

func TestTheManualsFirstExampleDelaysNobodyForASlowSocket(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/guides/zeromq.md")
	if err != nil {
		t.Fatal(err)
	}
	stock := broker.Stock{XPubStall: waitLimit}
	if bytes.Contains(regexp.MustCompile(`tandem broker .*`).Find(manual), []byte("--xpub-overflow drop")) {
		stock.XPubOverflow = broker.Drop
	}
	newSite(t, broker.Config{Stock: stock}).python("libzmq.py", "proxy")()
}

func TestStalledSocketHurtsNobodyAndItsDropsAreCounted(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{Stock: broker.Stock{XPubQueueBytes: 1 << 20, XPubStall: 2 * time.Second}})
	s.python("libzmq.py", "stalled")()
	if found := s.awaitStatus(func(broker.Status) bool { return true }); found.Totals.Dropped < 1000 || found.Totals.Dropped > 3100 {
		t.Errorf("%d drops were counted, of 3000 messages that one subscriber never read", found.Totals.Dropped)
	}
}

func TestTapFollowsAPublisherThatRestarts(t *testing.T) {
	address := "tcp://" + porttest.Reserve(t)
	inEveryMode(t, broker.Config{Stock: broker.Stock{Taps: []string{address, address}}}, func(s *site) {
		sub := s.subscribe(s.connect(), "tapped")
		s.python("libzmq.py", "bound", address)()
		first, second := s.receive(sub), s.receive(sub)
		if first.Text() != "first" || second.Text() != "second" || first.ID.Publisher == second.ID.Publisher {
			s.Errorf("got %q as %v and %q as %v", first.Payload, first.ID, second.Payload, second.ID)
		}
	})
}

func TestStockDealerSpeaksTheNativeProtocol(t *testing.T) {
	const questions = 500
	inEveryMode(t, broker.Config{}, func(s *site) {
		c := s.connect()
		answers := s.subscribe(c, "answer")
		wait := s.python("dealer.py")
		s.must(c.Register(s.ctx, "ask"))
		for subscribed := false; !subscribed && !s.Failed(); {
			page, err := c.Topics(s.ctx, client.Filter{Pattern: "ask"}, "", 1)
			s.must(err)
			subscribed = page.Topics[0].Subscriptions > 0
		}
		for i := range questions {
			s.must(c.Publish(s.ctx, "ask", fmt.Appendf(nil, "question %d", i)))
		}
		s.must(c.Publish(s.ctx, "ask", []byte("stop")))
		wait()
		for i := 0; i < questions && c.Mode() == client.Routing && !s.Failed(); i++ {
			if m, want := s.receive(answers), fmt.Sprint("QUESTION ", i); m.Text() != want {
				s.Fatalf("got %q, want %q", m.Payload, want)
			}
		}
	})
}
