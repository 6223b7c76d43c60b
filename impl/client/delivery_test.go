package client_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

// unhurried keeps a busy machine from looking like a fault.
var unhurried = broker.Config{Lease: patience, Reach: patience}

func TestFirstMessageOfAPublisherThatExitsAtOnce(t *testing.T) {
	t.Parallel()
	inEveryMode(t, unhurried, func(s *site) {
		listener := s.connect()
		for round := range 1000 {
			var events journal
			sub := s.subscribe(listener, "first", events.option())
			publisher, err := client.Connect(s.ctx, s.broker.Address(), client.WithLogger(silent))
			s.must(err)
			s.publish(publisher, "first", strconv.Itoa(round))
			s.must(publisher.Close(s.ctx))
			s.expect(sub, strconv.Itoa(round))
			s.expectNoTrouble(&events)
			s.must(sub.Unsubscribe(s.ctx))
		}
	})
}

func TestFirstMessageAfterSubscribingToARunningPublisher(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		publisher, listener := s.connect(), s.connect()
		s.publish(publisher, "t", "before")
		s.must(publisher.Flush(s.ctx))
		for round := range 200 {
			sub := s.subscribe(listener, "t")
			s.publish(publisher, "t", strconv.Itoa(round))
			s.expect(sub, strconv.Itoa(round))
			s.must(sub.Unsubscribe(s.ctx))
		}
	})
}

func TestAFilterIsNotAPrefix(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		listener, publisher := s.connect(), s.connect()
		exact := s.subscribe(listener, "tx")
		prefix := s.subscribe(listener, "tx", client.WithDialect(client.Prefix))
		s.publish(publisher, "tx_raw", "raw")
		s.publish(publisher, "tx", "cooked")
		s.expect(exact, "cooked")
		s.expect(prefix, "raw", "cooked")
	})
}

func TestOverlappingFiltersDeliverOnce(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		sub := s.subscribe(s.connect(), "#", client.WithFilters(client.Filter{Pattern: "a/b"}))
		s.publish(s.connect(), "a/b", "1", "2")
		s.expect(sub, "1", "2")
	})
}

func TestFiltersChangeWhileRunning(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		publisher, sub := s.connect(), s.subscribe(s.connect(), "a", events.option())
		b := client.Filter{Dialect: client.AMQP, Pattern: "b.#"}
		for range 3 {
			s.publish(publisher, "b.x", "unwanted")
			s.must(publisher.Flush(s.ctx))
			s.must(sub.AddFilters(s.ctx, b))
			s.publish(publisher, "b.x", "wanted", "still queued")
			s.expect(sub, "wanted")
			s.must(sub.RemoveFilters(s.ctx, b))
			s.publish(publisher, "a", "always")
			s.expect(sub, "always")
		}
		s.expectNoTrouble(&events)
		if err := sub.RemoveFilters(s.ctx, client.Filter{Pattern: "a"}); !errors.Is(err, client.ErrInvalid) {
			s.Errorf("removing the last filter: %v", err)
		}
	})
}

func TestManyGoroutinesKeepTheirOrder(t *testing.T) {
	const writers, each = 4, 20_000
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		sub := s.subscribe(s.connect(), "w/+", events.option(), client.WithQueueBytes(32<<10), client.WithStall(patience))
		publisher := s.connect()
		var group sync.WaitGroup
		defer group.Wait()
		for w := range writers {
			group.Go(func() {
				for i := range uint64(each) {
					if err := publisher.Publish(s.ctx, fmt.Sprint("w/", w), binary.BigEndian.AppendUint64(nil, i)); err != nil {
						s.Error(err)
						return
					}
				}
			})
		}
		next := map[string]uint64{}
		for sequence := uint64(1); sequence <= writers*each; sequence++ {
			m := s.receive(sub)
			if got := binary.BigEndian.Uint64(m.Payload); got != next[m.Topic] || m.ID.Sequence != sequence {
				s.Fatalf("message %d on %s has ID %v; want message %d with sequence %d", got, m.Topic, m.ID, next[m.Topic], sequence)
			}
			next[m.Topic]++
		}
		s.expectNoTrouble(&events)
	})
}

func TestReadersShareASubscription(t *testing.T) {
	const messages = 5000
	s := newSite(t, unhurried)
	sub := s.subscribe(s.connect(), "jobs")
	seen := make(chan string, messages)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for m, err := range sub.Messages(s.ctx) {
				if err != nil {
					t.Error(err)
				}
				seen <- m.Text()
			}
		})
	}
	publisher, distinct := s.connect(), map[string]bool{}
	for i := range messages {
		s.publish(publisher, "jobs", strconv.Itoa(i))
	}
	for range messages {
		distinct[<-seen] = true
	}
	s.must(sub.Unsubscribe(s.ctx))
	group.Wait()
	if len(distinct) != messages || len(seen) > 0 {
		t.Errorf("%d different messages and %d more, want %d and none", len(distinct), len(seen), messages)
	}
}

func TestPayloadLimit(t *testing.T) {
	t.Parallel()
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		publisher, sub := s.connect(), s.subscribe(s.connect(), "big", events.option())
		payload := bytes.Repeat([]byte("0123456789abcdef"), 1<<20)
		err := publisher.Publish(s.ctx, "big", append(payload, 0))
		if !errors.Is(err, client.ErrLimit) || !strings.Contains(err.Error(), "payload size") {
			s.Fatalf("one byte over: %v", err)
		}
		s.must(publisher.Publish(s.ctx, "big", payload))
		s.publish(publisher, "big", "")
		s.expect(sub, string(payload), "")
		s.expectNoTrouble(&events)
	})
}

func TestMessageFieldsArrive(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		publisher, sub := s.connect(), s.subscribe(s.connect(), "#")
		sent := client.Message{
			Topic: "größe/1", Payload: []byte{0, 0xff}, ContentType: "x/y", ContentEncoding: "gzip",
			Attributes: map[string]string{"unit": "mm", "": "nameless", "empty": ""},
		}
		before := time.Now()
		id, err := publisher.PublishMessage(s.ctx, sent)
		s.must(err)
		got := s.receive(sub)
		if got.Topic != sent.Topic || !bytes.Equal(got.Payload, sent.Payload) || got.ContentType != "x/y" || got.ContentEncoding != "gzip" ||
			!maps.Equal(got.Attributes, sent.Attributes) || got.ID != id || got.Time.Sub(before).Abs() > patience {
			s.Errorf("sent %+v as %v, received %+v", sent, id, got)
		}
	})
}

func TestPayloadsAreTheReceiversToKeep(t *testing.T) {
	s := newSite(t, unhurried)
	publisher, sub := s.connect(), s.subscribe(s.connect(), "t")
	var kept [][]byte
	for i := range 300 {
		s.publish(publisher, "t", strings.Repeat(strconv.Itoa(i%10), 1+i*i))
		payload := s.receive(sub).Payload
		kept = append(kept, append(payload, '!'))
	}
	for i, payload := range kept {
		if string(payload) != strings.Repeat(strconv.Itoa(i%10), 1+i*i)+"!" {
			t.Fatalf("payload %d changed after it was received", i)
		}
	}
}

func TestBorrowedPayloadsLastUntilTheNextRead(t *testing.T) {
	s := newSite(t, unhurried)
	listener, publisher := s.connect(), s.connect()
	borrowing, witness := s.subscribe(listener, "t", client.WithBorrowedPayloads()), s.subscribe(listener, "t")
	text := func(i int) string { return strings.Repeat(strconv.Itoa(i%10), 20_000) }
	s.publish(publisher, "t", text(0))
	s.expect(witness, text(0))
	for i := range 100 {
		held := s.receive(borrowing)
		s.publish(publisher, "t", text(i+1))
		s.expect(witness, text(i+1))
		if held.Text() != text(i) {
			t.Fatalf("payload %d changed while it was lent", i)
		}
	}
}

func TestEncodingHelpers(t *testing.T) {
	type pose struct{ X, Y float64 }
	s := newSite(t, unhurried)
	publisher, sub := s.connect(), s.subscribe(s.connect(), "t")
	s.must(publisher.PublishJSON(s.ctx, "t", pose{1, 2}))
	s.must(publisher.PublishGob(s.ctx, "t", pose{3, 4}))
	s.must(publisher.PublishText(s.ctx, "t", "hello"))
	var fromJSON, fromGob pose
	s.must(client.DecodeJSON(s.receive(sub), &fromJSON))
	s.must(client.DecodeGob(s.receive(sub), &fromGob))
	if fromJSON != (pose{1, 2}) || fromGob != (pose{3, 4}) {
		t.Errorf("decoded %v and %v", fromJSON, fromGob)
	}
	if err := client.DecodeJSON(s.receive(sub), &fromJSON); err == nil || !strings.Contains(err.Error(), "text/plain") {
		t.Errorf("decoding text as JSON: %v", err)
	}
}

func TestOverIPC(t *testing.T) {
	for _, mode := range modes {
		directory := t.TempDir()
		s := newSite(t, broker.Config{Mode: mode, Listen: "ipc://" + filepath.Join(directory, "b")})
		sub := s.subscribe(s.connect(), "t")
		s.publish(s.connect(), "t", "default listener")
		s.expect(sub, "default listener")
		s.publish(s.connect(client.WithListen("ipc://"+filepath.Join(directory, "p"))), "t", "own socket")
		s.expect(sub, "own socket")
	}
}
