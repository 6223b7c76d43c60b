package client_test

import (
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func TestPermissionsOnTopicsGovernTheirQueues(t *testing.T) {
	user := func(name string, permissions broker.Permissions) broker.User {
		return broker.User{Name: name, Tokens: []string{name + "-token"}, Permissions: permissions}
	}
	all := broker.AllTopics()
	s := newSite(t, broker.Config{Data: t.TempDir(), Access: &broker.Access{Users: []broker.User{
		user("root", broker.Permissions{Publish: all, Subscribe: all, Admin: all}),
		user("owner", broker.Permissions{Subscribe: only("a"), Admin: only("a")}),
		user("reader", broker.Permissions{Subscribe: only("a")}),
	}}})
	root, owner, reader := s.connect(as("root")), s.connect(as("owner")), s.connect(as("reader"))
	s.createQueue(owner, client.QueueConfig{Name: "a"})
	s.createQueue(root, client.QueueConfig{Name: "b", Bindings: bound("b")})
	s.createQueue(root, client.QueueConfig{Name: "hook", Bindings: bound("a"), PushEndpoint: "http://127.0.0.1:1/secret"})
	if endpoint := s.queue(reader, "hook").Config.PushEndpoint; endpoint != "(hidden)" {
		s.Fatalf("a reader is shown %q", endpoint)
	}
	s.must(errorOf(root.DeleteQueue(s.ctx, "hook")))

	for name, err := range map[string]error{
		"publish":           errorOf(reader.PublishConfirmed(s.ctx, client.Message{Topic: "a"})),
		"consume":           errorOf(reader.Consume(s.ctx, "b")),
		"show":              errorOf(reader.Queue(s.ctx, "b")),
		"create":            errorOf(reader.CreateQueue(s.ctx, client.QueueConfig{Name: "mine", Bindings: bound("a")})),
		"set an endpoint":   reader.UpdateQueue(s.ctx, client.QueueConfig{Name: "a", Bindings: bound("a"), PushEndpoint: "http://127.0.0.1:1/"}),
		"purge":             errorOf(reader.PurgeQueue(s.ctx, "a")),
		"redrive":           errorOf(reader.RedriveQueue(s.ctx, "a")),
		"delete":            errorOf(owner.DeleteQueue(s.ctx, "b")),
		"take over":         owner.UpdateQueue(s.ctx, client.QueueConfig{Name: "b", Bindings: bound("a")}),
		"catch all":         errorOf(owner.CreateQueue(s.ctx, client.QueueConfig{Name: "rest", CatchAll: true})),
		"dead-letter to b":  errorOf(owner.CreateQueue(s.ctx, client.QueueConfig{Name: "c", Bindings: bound("a"), DeadLetter: "b"})),
		"exclusive on b":    errorOf(reader.CreateQueue(s.ctx, client.QueueConfig{Exclusive: true, Bindings: bound("b")})),
		"declare a topic":   owner.CreateTopic(s.ctx, client.TopicConfig{Name: "b"}),
		"create any schema": reader.CreateSchema(s.ctx, client.Schema{Name: "s", Type: client.JSONSchema, Definition: "{}"}),
	} {
		t.Run(name, func(t *testing.T) { (&site{T: t}).expectRefusal(err, client.ErrDenied, "user ") })
	}
	s.must(errorOf(reader.CreateQueue(s.ctx, client.QueueConfig{Name: "own", Exclusive: true, Bindings: bound("a")})))
	if queues, err := reader.Queues(s.ctx); err != nil || len(queues) != 2 || queues[0].Config.Name != "a" {
		s.Fatalf("a reader lists %+v, %v", queues, err)
	}

	// An exclusive queue's dead letters go by its name, which must not lead into another's queue.
	s.createQueue(root, client.QueueConfig{Name: "taken.dead", Bindings: bound("b")})
	intruder := client.QueueConfig{Name: "taken", Exclusive: true, Bindings: bound("a")}
	s.expectRefusal(errorOf(reader.CreateQueue(s.ctx, intruder)), client.ErrDenied, "user ")

	// Messages outlast the binding that brought them.
	s.confirm(root, client.Message{Topic: "a"}, "public")
	s.confirm(root, client.Message{Topic: "b"}, "secret")
	s.must(root.UpdateQueue(s.ctx, client.QueueConfig{Name: "b", Bindings: bound("a")}))
	s.expectRefusal(errorOf(s.consume(reader, "b").Receive(s.ctx)), client.ErrDenied, "holds messages")
	if d := s.take(s.consume(reader, "a"), "public"); d.Sender != "root" {
		s.Fatalf("the sender is %q", d.Sender)
	}
}

func TestPermissionsGovernReplayAndLoans(t *testing.T) {
	all := broker.AllTopics()
	s := newSite(t, broker.Config{Data: t.TempDir(), Access: &broker.Access{Users: []broker.User{
		{Name: "root", Tokens: []string{"root-token"}, Permissions: broker.Permissions{Publish: all, Subscribe: all, Admin: all}},
		{Name: "reader", Tokens: []string{"reader-token"}, Permissions: broker.Permissions{Subscribe: only("a")}},
	}}})
	root, reader := s.connect(as("root")), s.connect(as("reader"))
	for _, name := range []string{"a", "b"} {
		s.createQueue(root, client.QueueConfig{Name: name, KeepAcked: true})
		s.confirm(root, client.Message{Topic: name}, name)
		s.must(root.CreateSnapshot(s.ctx, name, "mark"))
	}
	peek := func(queue string) (err error) {
		for _, err = range reader.PeekQueue(s.ctx, queue) {
		}
		return err
	}
	for name, err := range map[string]error{
		"seek":            errorOf(reader.SeekQueue(s.ctx, "a", client.AtEnd())),
		"create snapshot": reader.CreateSnapshot(s.ctx, "a", "mine"),
		"delete snapshot": reader.DeleteSnapshot(s.ctx, "a", "mark"),
		"list snapshots":  errorOf(reader.Snapshots(s.ctx, "b")),
		"peek":            peek("b"),
		"take":            errorOf(reader.Take(s.ctx, "b")),
		"publish":         errorOf(s.begin(reader, "a", "x").Commit(s.ctx)),
		"answer a loan":   reader.Ack(s.ctx, s.lend(s.takeOne(root, "b", "b"), time.Hour)),
	} {
		t.Run(name, func(t *testing.T) { (&site{T: t}).expectError(err, client.ErrDenied) })
	}
	s.must(errorOf(reader.Snapshots(s.ctx, "a")))
	s.expectPeek(reader, "a", "a")
	s.must(reader.Ack(s.ctx, s.lend(s.takeOne(root, "a", "a"), time.Hour)))

	// Messages outlast the binding that brought them.
	s.must(root.UpdateQueue(s.ctx, client.QueueConfig{Name: "b", Bindings: bound("a"), KeepAcked: true}))
	s.expectError(peek("b"), client.ErrDenied)
}
