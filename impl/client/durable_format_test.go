package client_test

import (
	"os"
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
