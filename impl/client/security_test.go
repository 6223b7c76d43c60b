package client_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/certtest"
	"example.com/tandem/impl/client"
)

func only(patterns ...string) (topics broker.Topics) {
	for _, pattern := range patterns {
		topics.Allow = append(topics.Allow, client.Filter{Pattern: pattern})
	}
	return topics
}

// market has a feed that publishes anything, and a desk that reads public prices.
// Each one's token is its name and "-token".
func market() *broker.Access {
	public := only("prices/#")
	public.Deny = only("prices/internal/#").Allow
	return &broker.Access{Users: []broker.User{
		{Name: "feed", Tokens: []string{"feed-token"}, Permissions: broker.Permissions{Publish: broker.AllTopics(), Subscribe: only("ask")}},
		{Name: "desk", Tokens: []string{"desk-token"}, Permissions: broker.Permissions{Publish: only("ask"), Subscribe: public}},
	}}
}

func as(name string) client.Option { return client.WithToken(name + "-token") }

func (s *site) expectRefusal(err, kind error, text string) {
	s.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		s.Fatalf("got %v, want %v with %q", err, kind, text)
	}
}

func (s *site) refused(kind error, text string, options ...client.Option) {
	s.Helper()
	_, err := client.Connect(s.ctx, s.broker.Address(), append(options, client.WithLogger(silent))...)
	s.expectRefusal(err, kind, text)
}

func TestAWideWildcardRevealsOnlyWhatItsHolderMayRead(t *testing.T) {
	inEveryMode(t, broker.Config{Access: market()}, func(s *site) {
		feed, desk := s.connect(as("feed")), s.connect(as("desk"))
		s.must(feed.Register(s.ctx, "orders/early"))
		wide := s.subscribe(desk, "#", client.WithFilters(client.Filter{Dialect: client.Prefix}))
		for _, topic := range []string{"orders/early", "orders/late", "prices/internal/eur", "$SYS/x", "prices/eur"} {
			s.publish(feed, topic, "x")
		}
		if m := s.receive(wide); m.Topic != "prices/eur" || m.Sender != "feed" {
			s.Fatalf("received %s from %q", m.Topic, m.Sender)
		}
		if found := s.registered(desk); len(found) != 1 || found[0].Topic != "prices/eur" {
			s.Fatalf("looked up %v", found)
		}
	})
}

func TestForbiddenCallsAreRefusedByNameAndTheClientLivesOn(t *testing.T) {
	inEveryMode(t, broker.Config{Access: market()}, func(s *site) {
		desk := s.connect(as("desk"))
		s.expectRefusal(desk.Publish(s.ctx, "prices/eur", nil), client.ErrDenied, `user desk may not publish on "prices/eur"`)
		_, err := desk.Subscribe(s.ctx, "prices/internal/+")
		s.expectRefusal(err, client.ErrDenied, `may not subscribe to "prices/internal/+"`)

		feed := s.connect(as("feed"))
		_, err = feed.SubscribeFunc(s.ctx, "ask", func(m client.Message) { _ = feed.Reply(s.ctx, m, []byte("hello, "+m.Sender)) })
		s.must(err)
		reply, err := desk.Request(s.ctx, "ask", nil)
		if err != nil || reply.Text() != "hello, desk" {
			s.Fatalf("the reply is %q, %v", reply.Payload, err)
		}
	})
}

func TestConnectIsRefusedAtOnceWithTheCause(t *testing.T) {
	s := newSite(t, broker.Config{Access: market(), Limits: broker.Limits{Connections: 1}})
	s.refused(client.ErrDenied, "requires a token")
	s.refused(client.ErrDenied, "does not know this token", as("thief"))
	s.refused(client.ErrInvalid, "no spaces", client.WithToken("two words"))
	s.connect(as("desk"))
	s.refused(client.ErrLimit, "limit of 1 connections", as("feed"))
}

func TestMutualTLSNamesTheSender(t *testing.T) {
	authority := certtest.NewAuthority()
	inEveryMode(t, broker.Config{TLS: authority.Server(true)}, func(s *site) {
		s.refused(client.ErrDenied, "requires TLS")
		s.refused(client.ErrDenied, "certificate required", client.WithTLS(authority.Client("")))
		sub := s.subscribe(s.connect(client.WithTLS(authority.Client("bob"))), "t")
		large := strings.Repeat("x", 1<<20)
		s.publish(s.connect(client.WithTLS(authority.Client("ann"))), "t", large)
		if m := s.receive(sub); m.Sender != "ann" || m.Text() != large {
			s.Fatalf("received %d bytes from %q", len(m.Payload), m.Sender)
		}
	})
}

// recordOneLink relays one connection to a socket's path, and
// returns its own address and a function that waits for all that crossed.
func recordOneLink(s *site, target string) (address string, crossed func() []byte) {
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0")
	s.must(err)
	var up, down bytes.Buffer
	var relay sync.WaitGroup
	relay.Go(func() {
		near, err := listener.Accept()
		listener.Close()
		if err != nil {
			return
		}
		far, err := new(net.Dialer).DialContext(s.ctx, "unix", target)
		if err != nil {
			return
		}
		relay.Go(func() { _, _ = io.Copy(io.MultiWriter(&up, far), near); far.Close() })
		relay.Go(func() { _, _ = io.Copy(io.MultiWriter(&down, near), far); near.Close() })
	})
	return listener.Addr().String(), func() []byte {
		relay.Wait()
		return slices.Concat(up.Bytes(), down.Bytes())
	}
}

func TestADirectLinkIsEncryptedExactlyWhenTheBrokerIsSecured(t *testing.T) {
	for _, rules := range []*broker.Access{nil, market()} {
		s := newSite(t, broker.Config{Mode: broker.Direct, Access: rules})
		path := shortTempDir(t) + "/s"
		tap, crossed := recordOneLink(s, path)
		desk := s.connect(as("desk"))
		sub := s.subscribe(desk, "prices/eur")
		s.publish(s.connect(as("feed"), client.WithListen("ipc://"+path), client.WithAdvertise(tap)), "prices/eur", "the payload")
		s.expect(sub, "the payload")
		s.must(desk.Close(s.ctx))
		seen := string(crossed())
		if strings.Contains(seen, "the payload") != (rules == nil) || strings.Contains(seen, "-token") {
			t.Fatalf("with rules %t, the link carried %q", rules != nil, seen)
		}
	}
}

func TestADirectLinkEndsWhenARestartedBrokerDropsEitherUser(t *testing.T) {
	t.Parallel()
	for dropped := range 2 {
		s := newSite(t, broker.Config{Mode: broker.Direct, Access: market(), Heartbeat: 200 * time.Millisecond, Resume: 50 * time.Millisecond})
		var told journal
		sub := s.subscribe(s.connect(as("desk")), "prices/eur", told.option())
		feed := s.connect(as("feed"))
		s.publish(feed, "prices/eur", "first")
		s.stop()
		s.publish(feed, "prices/eur", "with no broker")
		s.expect(sub, "first", "with no broker")

		s.config.Access.Users = slices.Delete(s.config.Access.Users, dropped, dropped+1)
		s.start()
		go func() { _, _ = sub.Receive(s.ctx) }()
		s.await("the end of the link", func() bool {
			return slices.ContainsFunc(told.of(client.Interrupted), func(e client.Event) bool { return e.Peer == feed.ID() })
		})
	}
}

// shortTempDir leaves out the test's name, which would not fit a socket's path.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "t")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
