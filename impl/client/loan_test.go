package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"example.com/tandem/impl/client"
)

func (s *site) lend(d *client.Delivery, deadline time.Duration) client.AckID {
	s.Helper()
	id, err := d.SetDeadline(s.ctx, deadline)
	s.must(err)
	return id
}

func TestAnotherConnectionAnswersALoan(t *testing.T) {
	for name, c := range map[string]struct {
		answer     func(*client.Client, context.Context, ...client.AckID) error
		left, dead int64
	}{
		"ack": {(*client.Client).Ack, 0, 0}, "nack": {(*client.Client).Nack, 1, 0},
		"requeue": {(*client.Client).Requeue, 1, 0}, "reject": {(*client.Client).Reject, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newDurableSite(t)
			first, other := s.connect(), s.connect()
			s.createQueue(first, client.QueueConfig{Name: "q"})
			s.confirm(first, client.Message{Topic: "q"}, "a")
			text, err := json.Marshal(s.lend(s.take(s.consume(first, "q"), "a"), time.Hour))
			s.must(err)
			s.must(first.Close(s.ctx))
			s.expectError(errorOf(other.Take(s.ctx, "q")), client.ErrEmpty)

			var id client.AckID
			s.must(json.Unmarshal(text, &id))
			s.must(c.answer(other, s.ctx, id))
			s.expectError(other.Ack(s.ctx, id), client.ErrStaleAck)
			if info := s.queue(other, "q"); info.Messages != c.left || info.Totals.DeadLettered != c.dead || info.InFlight != 0 {
				t.Errorf("the queue is %+v", info)
			}
		})
	}
}

func TestALoanEndsAtItsDeadlineOrWithTheBroker(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	s.confirm(c, client.Message{Topic: "q"}, "a")
	consumer := s.consume(c, "q")
	lapsed := s.lend(s.take(consumer, "a"), time.Hour)
	s.must(c.SetDeadline(s.ctx, 100*time.Millisecond, lapsed))
	again := s.take(consumer, "a")
	if again.Attempt != 2 {
		t.Errorf("it came back as attempt %d, want 2", again.Attempt)
	}
	valid := s.lend(again, time.Hour)
	s.expectError(c.Ack(s.ctx, valid, lapsed), client.ErrStaleAck)
	s.must(c.SetDeadline(s.ctx, time.Hour, valid))
	s.restart()
	c = s.connect()
	s.expectError(c.Ack(s.ctx, valid), client.ErrStaleAck)
	s.must(s.take(consumer, "a").Ack(s.ctx))
}

func TestALoansDeliveryStillAnswersIt(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	s.confirm(c, client.Message{Topic: "q"}, "a", "b", "c")
	consumer := s.consume(c, "q")
	a, b, last := s.take(consumer, "a"), s.take(consumer, "b"), s.take(consumer, "c")
	if s.lend(a, time.Minute) != s.lend(a, time.Hour) {
		t.Error("a new deadline changed the ack ID")
	}
	s.must(consumer.Ack(s.ctx, a, b))
	s.expectError(errorOf(last.SetDeadline(s.ctx, 0)), client.ErrInvalid)
	last = s.take(consumer, "c")
	s.lend(last, time.Hour)
	s.must(last.AckAsync())
	s.must(c.Close(s.ctx))
	s.expectPeek(s.connect(), "q")
}

func TestOnlyAnAckIDParses(t *testing.T) {
	const valid = "00000000000000ff.1.2"
	if id, err := client.ParseAckID(valid); err != nil || id.String() != valid {
		t.Errorf("got %v, %v", id, err)
	}
	for _, text := range []string{"", "broker-1099511627777", "00000000000000ff.1", valid + ".3", valid + "x", "00000000000000ff.-1.2"} {
		if id, err := client.ParseAckID(text); err == nil {
			t.Errorf("%q gave %v", text, id)
		}
	}
}

func TestManagingAQueueEndsItsLoans(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	for name, manage := range map[string]func(queue string) (int64, error){
		"seek":   func(queue string) (int64, error) { return c.SeekQueue(s.ctx, queue, client.AtEnd()) },
		"purge":  func(queue string) (int64, error) { return c.PurgeQueue(s.ctx, queue) },
		"delete": func(queue string) (int64, error) { return c.DeleteQueue(s.ctx, queue) },
	} {
		for _, keep := range []bool{false, true} {
			queue := fmt.Sprint(name, "-", keep)
			s.createQueue(c, client.QueueConfig{Name: queue, KeepAcked: keep})
			s.confirm(c, client.Message{Topic: queue}, "a")
			id := s.lend(s.takeOne(c, queue, "a"), time.Hour)
			s.must(errorOf(manage(queue)))
			s.expectError(c.Ack(s.ctx, id), client.ErrStaleAck)
		}
	}
}

func TestALoanHoldsItsKey(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", KeyBatches: true})
	s.confirm(c, client.Message{Topic: "q", OrderingKey: "k"}, "a", "b")
	consumer := s.consume(c, "q")
	a, b := s.take(consumer, "a"), s.take(consumer, "b")
	id := s.lend(a, time.Hour)
	s.expectError(b.Ack(s.ctx), client.ErrStaleAck)
	s.expectError(errorOf(c.Take(s.ctx, "q")), client.ErrEmpty)
	s.must(c.Requeue(s.ctx, id))
	s.must(s.take(consumer, "a").Ack(s.ctx))
	s.must(s.take(consumer, "b").Ack(s.ctx))
}
