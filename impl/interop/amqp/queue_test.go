package amqp

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tandem/impl/broker"
)

func TestDeclaringAgainComparesWhatMatters(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	p.queue("q", amqp.Table{"x-message-ttl": int32(60000), "x-queue-mode": "lazy"})
	p.queue("q", amqp.Table{"x-message-ttl": int64(60000), "x-queue-type": "classic", "note": "ignored"})
	for text, arguments := range map[string]amqp.Table{
		"inequivalent arg 'x-message-ttl' for queue 'q' in vhost '/': received '1' but current is '60000'": {"x-message-ttl": 1},
		"received none but current is the value '60000' of type 'signedint'":                               nil,
	} {
		_, err := p.another().QueueDeclare("q", true, false, false, false, arguments)
		refused(t, err, amqp.PreconditionFailed, text)
	}
	for text, arguments := range map[string]amqp.Table{
		"expected integer, got longstr":  {"x-max-length": "ten"},
		"'stream' is not supported":      {"x-queue-type": "stream"},
		"routing_key_but_no_dlx_defined": {"x-dead-letter-routing-key": "k"},
	} {
		_, err := p.another().QueueDeclare("new", true, false, false, false, arguments)
		refused(t, err, amqp.PreconditionFailed, text)
	}
	_, err := p.another().QueueDeclare("amq.mine", true, false, false, false, nil)
	refused(t, err, amqp.AccessRefused, "reserved prefix")
	refused(t, p.another().ExchangeDeclare("amq.direct", "topic", true, false, false, false, nil), amqp.PreconditionFailed, "inequivalent arg 'type'")
}

func TestManyConnectionsDeclareAndDeleteTheSameThings(t *testing.T) {
	s := start(t, broker.Config{})
	var group sync.WaitGroup
	for range 8 {
		p := s.dial()
		group.Go(func() {
			for range 10 {
				_, first := p.QueueDeclare("kept", true, false, false, true, nil)
				second := p.ExchangeDeclare("x", "fanout", true, false, false, true, nil)
				third := p.QueueBind("", "", "x", true, nil)
				fourth := p.PublishWithContext(t.Context(), "x", "", false, false, persistent(""))
				_, fifth := p.QueueDeclare("fleeting", true, false, false, false, nil)
				_, sixth := p.QueueDelete("fleeting", false, false, false)
				if err := errors.Join(first, second, third, fourth, fifth, sixth); err != nil {
					t.Error(err)
					return
				}
			}
			if err := p.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	equal(t, "messages", s.dial().waiting("kept"), 80)
}

func TestQueuesDeleteThemselves(t *testing.T) {
	s := start(t, broker.Config{})
	owner, other := s.dial(), s.dial()
	exclusive, err := owner.QueueDeclare("", false, false, true, false, nil)
	check(t, err)
	equal(t, "whether the name is made up", strings.HasPrefix(exclusive.Name, "amq.gen-"), true)
	_, _, err = other.another().Get(exclusive.Name, true)
	refused(t, err, amqp.ResourceLocked, "cannot obtain exclusive access to locked queue")

	_, err = owner.QueueDeclare("auto", true, true, false, false, nil)
	check(t, err)
	owner.send("", "auto", "purged")
	second := other.another()
	second.consume("auto", nil)
	owner.consume("auto", nil)
	check(t, second.Close())
	equal(t, "whether a queue with one consumer exists", other.hasQueue("auto"), true)
	check(t, owner.connection.Close())
	equal(t, "whether a queue is left", other.hasQueue("auto") || other.hasQueue(exclusive.Name), false)

	other.queue("unused", amqp.Table{"x-expires": 100})
	other.send("", "unused", "a message that is held does not keep its queue")
	_, _, _ = other.another().Get("unused", false) // On a busy machine, the queue may have gone already.
	native := s.native()
	eventually(t, "the unused queue expired", func() bool {
		_, err := native.Queue(within(t), "unused")
		return err != nil
	})
	equal(t, "whether it exists", other.hasQueue("unused"), false)
}

func TestLengthLimits(t *testing.T) {
	s := start(t, broker.Config{})
	p := s.dial()
	p.queue("head", amqp.Table{"x-max-length": 2})
	p.send("", "head", "held")
	held := p.get("head")
	p.send("", "head", "a", "b", "c")
	p.holds("head", "b", "c")
	check(t, held.Ack(false))

	p.queue("bytes", amqp.Table{"x-max-length-bytes": 10})
	p.send("", "bytes", "1111", "2222", "3333", "44")
	p.holds("bytes", "2222", "3333", "44")

	p.queue("full", amqp.Table{"x-max-length-bytes": 2, "x-overflow": "reject-publish"})
	check(t, p.QueueBind("full", "", "amq.fanout", false, nil))
	p.bound("roomy", "amq.fanout", "", nil)
	for i, want := range []bool{true, true, false} {
		equal(t, "the confirm", p.confirmed("amq.fanout", "", persistent(strconv.Itoa(i))), want)
	}
	p.holds("full", "0", "1")
	p.holds("roomy", "0", "1", "2")
	equal(t, "refused", s.figure("refused"), 1)

	// What a consumer has room for does not wait, and so is not limited.
	for _, overflow := range []string{"drop-head", "reject-publish"} {
		p.queue(overflow, amqp.Table{"x-max-length": 0, "x-overflow": overflow})
		p.send("", overflow, "lost")
		p.holds(overflow)
		deliveries := p.consume(overflow, nil)
		p.send("", overflow, "a", "b", "c")
		receives(t, deliveries, "a", "b", "c")
	}
}

func TestPrioritiesCountOnlyWhereTheyAreDeclared(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	for name, arguments := range map[string]amqp.Table{"plain": nil, "ten": {"x-max-priority": 10}, "two": {"x-max-priority": 2}, "all": {"x-max-priority": 255}} {
		p.queue(name, arguments)
		check(t, p.QueueBind(name, "", "amq.fanout", false, nil))
	}
	for _, priority := range []int{0, 9, 1, 10, 2, 200} {
		p.publish("amq.fanout", "", amqp.Publishing{Priority: uint8(priority), Body: []byte(strconv.Itoa(priority))})
	}
	p.holds("plain", "0", "9", "1", "10", "2", "200")
	p.holds("ten", "10", "200", "9", "2", "1", "0")
	p.holds("all", "200", "10", "9", "2", "1", "0")
	p.holds("two", "9", "10", "2", "200", "1", "0")
}

func TestAPurgeSparesWhatConsumersHold(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	p.queue("q", nil)
	check(t, p.Qos(1, 0, false))
	deliveries := p.consume("q", nil)
	p.send("", "q", "held")
	held := receives(t, deliveries, "held")
	p.send("", "q", make([]string, 5000)...)
	purged, err := p.QueuePurge("q", false)
	check(t, err)
	equal(t, "purged", purged, 5000)
	check(t, held.Nack(false, true))
	check(t, receives(t, deliveries, "held").Ack(false))

	_, err = p.another().QueueDelete("q", true, false, false)
	refused(t, err, amqp.PreconditionFailed, "queue 'q' in vhost '/' in use")
}

// death returns one entry of a dead letter's history, less its time.
func death(t *testing.T, d amqp.Delivery, i int) amqp.Table {
	t.Helper()
	history, _ := d.Headers["x-death"].([]any)
	if i >= len(history) {
		t.Fatalf("the headers are %v", d.Headers)
	}
	entry, _ := history[i].(amqp.Table)
	delete(entry, "time")
	return entry
}

func TestDeadLettersSayWhy(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	p.bound("dead", "amq.fanout", "", nil)
	dead := p.consume("dead", nil)
	declare := func(name string, arguments amqp.Table) {
		arguments["x-dead-letter-exchange"] = "amq.fanout"
		p.queue(name, arguments)
	}
	dies := func(queue, body, reason string) {
		t.Helper()
		d := receives(t, dead, body)
		want := amqp.Table{"count": int64(1), "reason": reason, "queue": queue, "exchange": "", "routing-keys": []any{queue}}
		if queue == "own" {
			want["original-expiration"] = "1"
		}
		if got := death(t, d, 0); !reflect.DeepEqual(got, want) || d.Exchange != "amq.fanout" || d.Expiration != "" || d.Headers["x-first-death-reason"] != reason {
			t.Errorf("%s: %+v", queue, d)
		}
	}
	declare("rejects", amqp.Table{})
	p.send("", "rejects", "a")
	check(t, p.get("rejects").Reject(false))
	dies("rejects", "a", "rejected")

	declare("ttl", amqp.Table{"x-message-ttl": 0})
	p.send("", "ttl", "b")
	dies("ttl", "b", "expired")
	deliveries := p.consume("ttl", nil)
	p.send("", "ttl", "at once")
	receives(t, deliveries, "at once")

	declare("own", amqp.Table{})
	p.publish("", "own", amqp.Publishing{Expiration: "1", Body: []byte("c")})
	dies("own", "c", "expired")

	declare("head", amqp.Table{"x-max-length": 1})
	p.send("", "head", "d", "e")
	dies("head", "d", "maxlen")

	declare("bounces", amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish-dlx"})
	p.send("", "bounces", "f", "g")
	dies("bounces", "g", "maxlen")

	declare("limited", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1})
	p.send("", "limited", "h")
	crashing := p.another()
	equal(t, "waiting", p.waiting("limited"), 1)
	crashing.get("limited")
	check(t, crashing.Close())
	again := p.get("limited")
	equal(t, "x-delivery-count", again.Headers["x-delivery-count"], any(int64(1)))
	check(t, again.Reject(true))
	dies("limited", "h", "delivery_limit")
}

func TestARetryLoopCountsAndACycleEnds(t *testing.T) {
	s := start(t, broker.Config{})
	p := s.dial()
	p.queue("work", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "wait"})
	p.queue("wait", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work", "x-message-ttl": 1})
	deliveries := p.consume("work", nil)
	p.send("", "work", "job")
	for range 3 {
		check(t, receives(t, deliveries, "job").Reject(false))
	}
	d := receives(t, deliveries, "job")
	for i, queue := range []string{"wait", "work"} {
		if entry := death(t, d, i); entry["queue"] != queue || entry["count"] != int64(3) {
			t.Errorf("entry %d is %v", i, entry)
		}
	}
	p.queue("loop", amqp.Table{"x-dead-letter-exchange": "", "x-message-ttl": 1})
	p.send("", "loop", "for ever")
	eventually(t, "the cycle was broken", func() bool { return s.figure("dead_letters_dropped") == 1 })
}

func TestAFullQueueCostsOthersNoDeadLetter(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	p.queue("full", amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	check(t, p.QueueBind("full", "", "amq.fanout", false, nil))
	p.bound("roomy", "amq.fanout", "", nil)
	p.queue("source", amqp.Table{"x-dead-letter-exchange": "amq.fanout", "x-message-ttl": 0})
	p.send("", "source", "a", "b", "c")
	receives(t, p.consume("roomy", nil), "a", "b", "c")
	p.holds("full", "a")
}
