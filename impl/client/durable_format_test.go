package client_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

// The sample was written by the first version, and must never be regenerated.
func TestADataDirectoryOfFormat1StillOpens(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/data-v1")); err != nil {
		t.Fatal(err)
	}
	s := newSite(t, broker.Config{Data: dir})
	c := s.connect()
	consumer := s.consume(c, "q")
	s.take(consumer, "urgent")
	if d := s.take(consumer, "7"); d.Topic != "prices" || d.OrderingKey != "k" || d.Attributes["unit"] != "eur" {
		s.Fatalf("got %+v", d)
	}
	if d := s.take(s.consume(c, "dead"), "late"); d.DeadLetter.Reason != client.Expired {
		s.Fatalf("got %+v", d.DeadLetter)
	}
	s.expectRefusal(c.Publish(s.ctx, "prices", []byte(`"seven"`)), client.ErrSchema, "number")
}

// The sample has two queues that share their messages, and must never be regenerated.
func TestADataDirectoryOfFormat2StillOpens(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/data-v2")); err != nil {
		t.Fatal(err)
	}
	s := newSite(t, broker.Config{Data: dir})
	c := s.connect()
	// Order is promised only within an ordering key, so the messages may come in any.
	expect := func(queue string, texts ...string) {
		t.Helper()
		consumer := s.consume(c, queue)
		for range len(texts) {
			d := s.take(consumer, "")
			if !slices.Contains(texts, d.Text()) || d.Text() == "keyed" && (d.OrderingKey != "k" || d.Attributes["unit"] != "eur") {
				s.Fatalf("%s has %+v", queue, d)
			}
			texts = slices.DeleteFunc(texts, func(text string) bool { return text == d.Text() })
			s.must(d.Ack(s.ctx))
		}
		s.must(consumer.Close(s.ctx))
	}
	large := "large" + strings.Repeat(".", 5000)
	expect("audit", "acked", "keyed", large, "delayed")
	expect("orders", "keyed", large, "delayed")
	if backlog, err := c.SeekQueue(s.ctx, "orders", client.AtSnapshot("second")); err != nil || backlog != 3 {
		s.Fatalf("the snapshot has %d messages: %v", backlog, err)
	}
	_, err := c.SeekQueue(s.ctx, "orders", client.AtStart())
	s.must(err)
	expect("orders", "acked", "keyed", large, "delayed")
}
