package client_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func (s *site) tryRetain(c *client.Client, topic, text string) error {
	_, err := c.PublishMessage(s.ctx, client.Message{Topic: topic, Payload: []byte(text), Retain: true})
	return err
}

func (s *site) retain(c *client.Client, topic, text string) {
	s.Helper()
	s.must(s.tryRetain(c, topic, text))
}

// expectMarked receives the texts. Those that end in a star must be marked as retained, and no others.
func (s *site) expectMarked(sub *client.Subscription, texts ...string) {
	s.Helper()
	for _, text := range texts {
		want, retained := strings.CutSuffix(text, "*")
		if m := s.receive(sub); m.Text() != want || m.Retained != retained {
			s.Fatalf("received %.40q on %q, with Retained %v; want %q", m.Payload, m.Topic, m.Retained, text)
		}
	}
}

func TestALateJoinerGetsTheValuesAndThenTheLiveStream(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		first := s.connect()
		s.retain(first, "config/a", "old")
		s.retain(first, "config/a", "a")
		s.retain(first, "config/gone", "x")
		s.retain(first, "config/gone", "")
		s.retain(first, "other", "b")
		s.must(first.Close(s.ctx))

		reader, publisher := s.connect(), s.connect()
		sub := s.subscribe(reader, "config/#")
		optedOut := s.subscribe(reader, "config/#", client.WithoutRetained())
		member := s.subscribe(reader, "config/#", client.WithGroup("g"))
		s.publish(publisher, "config/a", "plain")
		s.expectMarked(sub, "a*", "plain")
		s.expectMarked(optedOut, "plain")
		s.expectMarked(member, "plain")

		s.must(sub.AddFilters(s.ctx, client.Filter{Pattern: "#"}))
		s.retain(publisher, "other", "c")
		s.expectMarked(sub, "b*", "c")
		_, err := publisher.PublishConfirmed(s.ctx, client.Message{Topic: "other"})
		s.expectRefusal(err, client.ErrUnavailable, "no data directory")
	})
}

func TestMoreValuesThanTheQueueHoldsAllComeBeforeTheirUpdates(t *testing.T) {
	const count = 2000
	inEveryMode(t, unhurried, func(s *site) {
		publisher := s.connect()
		for i := range count {
			_, err := publisher.PublishAsync(s.ctx, client.Message{Topic: fmt.Sprintf("v/%04d", i), Payload: []byte(strconv.Itoa(i)), Retain: true})
			s.must(err)
		}
		s.must(publisher.Flush(s.ctx))
		var events journal
		sub := s.subscribe(s.connect(), "v/#", client.WithQueueBytes(4<<10), client.WithOverflow(client.Drop), events.option())
		s.retain(publisher, fmt.Sprint("v/", count-1), "update")
		for i := range count {
			s.expectMarked(sub, fmt.Sprint(i, "*"))
		}
		s.expectMarked(sub, "update")
		s.expectNoTrouble(&events)
	})
}

func TestValuesSurviveARestartAndAreNotRepeated(t *testing.T) {
	inEveryDurableMode(t, func(s *site) {
		publisher := s.connect()
		s.retain(publisher, "v/a", "a")
		s.retain(publisher, "v/cleared", "x")
		s.retain(publisher, "v/cleared", "")
		var events journal
		sub := s.subscribe(s.connect(), "v/#", events.option())
		s.expectMarked(sub, "a*")
		s.stop()
		s.start()
		s.retain(publisher, "v/b", "b")
		if m := s.receive(sub); m.Text() != "b" { // It is a value if the subscriber was the slower to return.
			s.Fatalf("received %q after the restart", m.Payload)
		}
		s.expectMarked(s.subscribe(s.connect(), "v/#"), "a*", "b*")
	})
}

func TestASubscriberGetsTheUpdatesOfEachBrokerThatHasNoDisk(t *testing.T) {
	s := newSite(t, broker.Config{Grace: -1})
	publisher := s.connect()
	sub := s.subscribe(s.connect(), "v", client.OnEvent(func(client.Event) {}))
	for _, text := range []string{"first", "second"} {
		id, err := publisher.PublishMessage(s.ctx, client.Message{Topic: "v", Payload: []byte(text), Retain: true})
		s.must(err)
		if m := s.receive(sub); m.Text() != text || m.ID != id {
			t.Fatalf("received %q as %v, want %q as %v", m.Payload, m.ID, text, id)
		}
		s.stop()
		s.start()
	}
}

func TestValuesAndWillsOutlastTheirLeader(t *testing.T) {
	c := newTrio(t, broker.Config{Heartbeat: 400 * time.Millisecond}).found()
	leader, _ := c.awaitVoters(3)
	c.retain(c.join(c.all()), "v/config", "kept")
	doomed := c.connectTo(c.all(), client.WithWill(client.Message{Topic: "will", Payload: []byte("gone"), Retain: true}))
	for name := range c.addresses {
		c.leave(name)
	}
	expired, cancel := context.WithCancel(c.ctx)
	cancel()
	if doomed.Close(expired) == nil {
		t.Error("Close succeeded, and no broker has heard that the will is withdrawn")
	}
	for name := range c.addresses {
		if name != leader {
			c.must(c.try(name, false))
		}
	}
	reader := c.join(c.all())
	c.expectMarked(c.subscribe(reader, "v/#"), "kept*")
	c.expect(c.subscribe(reader, "will"), "gone")
}

func TestValuesExpireAndKeepToTheirLimits(t *testing.T) {
	t.Parallel()
	config := unhurried
	config.Limits.RetainedValues, config.Limits.RetainedBytes = 2, 1<<10
	s := newSite(t, config)
	c := s.connect()
	s.retain(c, "v/a", "a")
	s.expectRefusal(s.tryRetain(c, "v/b", strings.Repeat("x", 1<<10)), client.ErrLimit, "may take 1024 bytes")
	_, err := c.PublishMessage(s.ctx, client.Message{Topic: "v/0", Payload: []byte("brief"), Retain: true, Expiry: time.Millisecond})
	s.must(err)
	s.await("the expired value's place", func() bool { return !errors.Is(s.tryRetain(c, "v/b", "b"), client.ErrLimit) })
	s.expectRefusal(s.tryRetain(c, "v/c", "c"), client.ErrLimit, "limit of 2 retained values")
	s.retain(c, "v/a", "replaced")
	s.expectMarked(s.subscribe(c, "v/#"), "replaced*", "b*")
}

func TestValuesAndWillsObeyPermissions(t *testing.T) {
	config := unhurried
	config.Access = &broker.Access{Users: []broker.User{
		{Name: "writer", Tokens: []string{"writer-token"}, Permissions: broker.Permissions{Publish: only("v/#")}},
		{Name: "reader", Tokens: []string{"reader-token"}, Permissions: broker.Permissions{Subscribe: only("v/open")}},
	}}
	s := newSite(t, config)
	writer, reader := s.connect(as("writer")), s.connect(as("reader"))
	s.retain(writer, "v/closed", "closed")
	s.retain(writer, "v/open", "open")
	s.expectRefusal(s.tryRetain(reader, "v/open", ""), client.ErrDenied, "v/open")
	s.refused(client.ErrDenied, "the will", as("reader"), client.WithWill(client.Message{Topic: "v/open"}))
	if m := s.receive(s.subscribe(reader, "v/#")); m.Text() != "open" || m.Sender != "writer" {
		t.Errorf("received %q from %q", m.Payload, m.Sender)
	}
}
