package client_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
)

func (s *site) expectError(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got the error %v, want %v", err, want)
	}
}

func (s *site) seek(c *client.Client, queue string, to client.Position, wantBacklog int64) {
	s.Helper()
	backlog, err := c.SeekQueue(s.ctx, queue, to)
	s.must(err)
	if backlog != wantBacklog {
		s.Fatalf("the seek left %d messages, want %d", backlog, wantBacklog)
	}
}

// expectPeek checks that a queue shows exactly these messages, and returns them.
func (s *site) expectPeek(c *client.Client, queue string, want ...string) (messages []client.PeekedMessage) {
	s.Helper()
	for m, err := range c.PeekQueue(s.ctx, queue) {
		s.must(err)
		messages = append(messages, m)
	}
	var texts []string
	for _, m := range messages {
		texts = append(texts, m.Text())
	}
	if !slices.Equal(texts, want) {
		s.Fatalf("%s shows %.40q, want %.40q", queue, texts, want)
	}
	return messages
}

func TestSeekReachesEveryKindOfPosition(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", KeepAcked: true})
	second := s.confirm(c, client.Message{Topic: "q"}, "a", "b")
	between := time.Now()
	s.await("the broker's clock to move on", func() bool { return time.Since(between) > 20*time.Millisecond })
	s.confirm(c, client.Message{Topic: "q"}, "c")
	queued := s.expectPeek(c, "q", "a", "b", "c")[2].Queued
	s.drainQueue(c, "q", "a", "b", "c")
	s.restart()
	if retained := s.queue(c, "q").Retained; retained != 3 {
		t.Fatalf("%d messages are retained, want 3", retained)
	}
	for _, step := range []struct {
		to   client.Position
		want []string
	}{
		{client.AtStart(), []string{"a", "b", "c"}},
		{client.AtID(second), []string{"b", "c"}},
		{client.AtTime(queued), []string{"c"}},
		{client.AtTime(time.Time{}), []string{"a", "b", "c"}},
		{client.AtTime(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)), nil},
		{client.AtEnd(), nil},
	} {
		s.seek(c, "q", step.to, int64(len(step.want)))
		s.drainQueue(c, "q", step.want...)
	}
	s.expectError(errorOf(c.SeekQueue(s.ctx, "q", client.Position{})), client.ErrInvalid)
	s.expectError(errorOf(c.SeekQueue(s.ctx, "q", client.AtID(client.MessageID{Publisher: c.ID(), Sequence: 1}))), client.ErrInvalid)
	s.expectError(errorOf(c.SeekQueue(s.ctx, "missing", client.AtStart())), client.ErrNotFound)
	s.must(errorOf(c.PurgeQueue(s.ctx, "q")))
	s.seek(c, "q", client.AtStart(), 0)
}

func TestSeekTakesAttachedConsumersAlong(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", KeepAcked: true})
	s.confirm(c, client.Message{Topic: "q"}, "a", "b")
	consumer := s.consume(c, "q", client.WithPrefetch(1))
	s.must(s.take(consumer, "a").Ack(s.ctx))
	s.must(s.take(consumer, "b").Requeue(s.ctx))
	held := s.take(consumer, "b")
	s.seek(s.connect(), "q", client.AtStart(), 2)
	s.expectError(held.Ack(s.ctx), client.ErrStaleAck)
	for _, text := range []string{"a", "b"} {
		d := s.take(consumer, text)
		if d.Attempt != 1 {
			t.Errorf("%s came as attempt %d, want 1", text, d.Attempt)
		}
		s.must(d.Ack(s.ctx))
	}
}

func TestSeekWithoutKeepAckedOnlySkips(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	second := s.confirm(c, client.Message{Topic: "q"}, "a", "b")
	s.confirm(c, client.Message{Topic: "q"}, "c")
	s.seek(c, "q", client.AtID(second), 2)
	s.seek(c, "q", client.AtStart(), 2)
	s.expectError(c.CreateSnapshot(s.ctx, "q", "mark"), client.ErrInvalid)
	s.drainQueue(c, "q", "b", "c")
}

func TestSnapshotsNamePositionsAndOutliveARestart(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", KeepAcked: true})
	s.confirm(c, client.Message{Topic: "q"}, "a", "b")
	s.must(c.CreateSnapshot(s.ctx, "q", "whole"))
	s.must(s.takeOne(c, "q", "a").Ack(s.ctx))
	s.must(c.CreateSnapshot(s.ctx, "q", "half"))
	s.expectError(c.CreateSnapshot(s.ctx, "q", "half"), client.ErrExists)
	for _, name := range []string{"", "end", "10m", "-10m", "2026-01-05", "broker-7", "two words"} {
		s.expectError(c.CreateSnapshot(s.ctx, "q", name), client.ErrInvalid)
	}
	s.drainQueue(c, "q", "b")
	s.restart()

	snapshots, err := c.Snapshots(s.ctx, "q")
	s.must(err)
	if len(snapshots) != 2 || snapshots[0].Name != "half" || snapshots[1].Name != "whole" || time.Since(snapshots[0].Created).Abs() > patience {
		t.Fatalf("the snapshots are %v", snapshots)
	}
	s.seek(c, "q", client.AtSnapshot("whole"), 2)
	s.seek(c, "q", client.AtSnapshot("half"), 1)
	s.must(c.DeleteSnapshot(s.ctx, "q", "half"))
	s.expectError(c.DeleteSnapshot(s.ctx, "q", "half"), client.ErrNotFound)
	s.expectError(errorOf(c.SeekQueue(s.ctx, "q", client.AtSnapshot("half"))), client.ErrNotFound)
	s.drainQueue(c, "q", "b")
}

func TestPeekShowsMessagesAndTakesNone(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	large := strings.Repeat("x", durable.MaxPeekBytes+1)
	id := s.confirm(c, client.Message{Topic: "q", Attributes: map[string]string{"k": "v"}}, "held")
	s.must(s.takeOne(c, "q", "held").Requeue(s.ctx))
	held := s.takeOne(c, "q", "held")
	s.confirm(c, client.Message{Topic: "q", Delay: time.Hour}, "delayed")
	s.confirm(c, client.Message{Topic: "q", Priority: 9}, large)
	s.confirm(c, client.Message{Topic: "q", Transient: true}, "transient")

	shown := s.expectPeek(c, "q", "held", large[1:], "transient")
	if m := shown[0]; m.ID != id || m.Attempt != 2 || m.Attributes["k"] != "v" || m.DeadLetter != nil || shown[1].PayloadBytes != len(large) {
		t.Errorf("peeked at %+v, and at a payload of %d bytes", m, shown[1].PayloadBytes)
	}
	s.must(held.Reject(s.ctx))
	if dead := s.expectPeek(c, "q.dead", "held")[0].DeadLetter; dead == nil || *dead != (client.DeadLetter{Reason: client.Rejected, Queue: "q", Attempts: 2}) {
		t.Errorf("the dead letter's history is %+v", dead)
	}
	s.takeOne(c, "q", large)
	var last error
	for _, last = range c.PeekQueue(s.ctx, "missing") {
	}
	s.expectError(last, client.ErrNotFound)
}

func TestReplayAndDelaysOutliveAFailover(t *testing.T) {
	cluster := newTrio(t, broker.Config{}).found()
	c := cluster.join(cluster.all())
	cluster.createQueue(c, client.QueueConfig{Name: "q", KeepAcked: true})
	cluster.must(c.CreateSnapshot(cluster.ctx, "q", "first"))
	cluster.confirm(c, client.Message{Topic: "q"}, "a", "b")
	cluster.drainQueue(c, "q", "a", "b")
	cluster.confirm(c, client.Message{Topic: "q", Delay: time.Hour}, "later")
	leader, _ := cluster.awaitVoters(3)
	cluster.leave(leader)
	cluster.awaitVoters(2)

	c = cluster.join(cluster.all())
	cluster.seek(c, "q", client.AtSnapshot("first"), 3)
	cluster.expectPeek(c, "q", "a", "b")
}
