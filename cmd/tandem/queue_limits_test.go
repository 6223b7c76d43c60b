package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tandem/impl/client"
)

// confirmNumbers publishes the numbers from first up to end, and waits until all are confirmed.
func (u queueUser) confirmNumbers(m client.Message, first, end int) {
	u.t.Helper()
	var all []*client.Confirmation
	for n := first; n < end; n++ {
		m.Payload = []byte(strconv.Itoa(n))
		confirmation, err := u.PublishAsync(u.t.Context(), m)
		u.expect(err, nil)
		all = append(all, confirmation)
	}
	for _, confirmation := range all {
		_, err := confirmation.Wait(u.t.Context())
		u.expect(err, nil)
	}
}

// awaitQueue polls until a queue passes a test.
func (u queueUser) awaitQueue(name string, done func(client.QueueInfo) bool) {
	u.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(u.show(name)); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.t.Fatalf("the queue stays at %+v", u.show(name))
		}
	}
}

// expectNumbers checks that the queue comes to hold just these messages, oldest first.
func (u queueUser) expectNumbers(name string, want ...int) {
	u.t.Helper()
	u.awaitQueue(name, func(q client.QueueInfo) bool { return q.Messages == int64(len(want)) })
	for m, err := range u.PeekQueue(u.t.Context(), name) {
		if err != nil || string(m.Payload) != strconv.Itoa(want[0]) {
			u.t.Fatalf("the queue has %q, want %d: %v", m.Payload, want[0], err)
		}
		want = want[1:]
	}
}

func numbersFrom(first, end int) (numbers []int) {
	for n := first; n < end; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func TestDropOldestKeepsItsLimitBehindAHeldKey(t *testing.T) {
	t.Parallel()
	const flood = 50_000
	u := queueUser{startBroker(t, "--data", t.TempDir()).connect(), t}
	u.create(client.QueueConfig{Name: "q", MaxMessages: 100, DropOldest: true, AckDeadline: time.Hour}, "t", nil)
	u.confirmNumbers(client.Message{Topic: "t", OrderingKey: "held"}, 0, 1)
	u.take("q")
	u.confirmNumbers(client.Message{Topic: "t", OrderingKey: "held"}, 1, 1+flood)
	u.confirmNumbers(client.Message{Topic: "t", OrderingKey: "other"}, 1+flood, 11+flood)
	u.expectNumbers("q", append([]int{0}, numbersFrom(11+flood-99, 11+flood)...)...)
}

func TestDropOldestTakesMessagesInBackoffBeforeNewOnes(t *testing.T) {
	t.Parallel()
	u := queueUser{startBroker(t, "--data", t.TempDir()).connect(), t}
	u.create(client.QueueConfig{Name: "q", MaxMessages: 100, DropOldest: true, MinBackoff: time.Hour, AckDeadline: time.Hour}, "t", nil)
	u.confirmNumbers(client.Message{Topic: "t"}, 0, 100)
	u.expect(inParallel(100, func(int) error {
		d, err := u.Take(t.Context(), "q")
		if err != nil {
			return err
		}
		return d.Nack(t.Context())
	}), nil)
	u.confirmNumbers(client.Message{Topic: "t"}, 100, 120)
	u.expectNumbers("q", numbersFrom(20, 120)...)
}

func TestAQueueMayHaveAnyNameAndItIsShownSafely(t *testing.T) {
	t.Parallel()
	const name = "my queue/+#\t\n\x1b[2J\u202e日本"
	pushed := make(chan string, 1)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Subscription string }
		_ = json.NewDecoder(r.Body).Decode(&body) // The test compares the name.
		select {
		case pushed <- body.Subscription:
		default:
		}
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer endpoint.Close()
	b := startBroker(t, "--data", t.TempDir())
	b.run(0, "queue", "create", name, "--bind", "t", "--push", endpoint.URL, "--max-attempts", "1", "--ack-deadline", "1m")
	b.pub(0, "", "--confirm", "t", "text")
	b.awaitStderr("a push failed")
	if got := <-pushed; got != name {
		t.Errorf("the post names %q", got)
	}
	u := queueUser{b.connect(), t}
	u.awaitQueue(name, func(q client.QueueInfo) bool { return q.Totals.DeadLettered == 1 })
	for _, p := range []*process{
		b.run(0, "queue", "list"), b.run(0, "queue", "show", name), b.run(0, "status"), b.run(0, "queue", "peek", name+".dead"),
		b.run(statusFailed, "sub", "--queue", name), b.run(0, "sub", "--queue", name+".dead", "--count", "1"), b.process,
	} {
		if shown := p.stdout.String() + p.stderr.String(); strings.ContainsAny(shown, "\x1b\u202e") || strings.Contains(shown, "#\t") {
			t.Errorf("%q shows the name raw: %q", p.command.Args[1:], shown)
		}
	}
	u.create(client.QueueConfig{Name: "\x00" + strings.Repeat("é", 127)}, "t", nil)
	u.create(client.QueueConfig{Name: strings.Repeat("é", 128)}, "t", client.ErrLimit)
	u.create(client.QueueConfig{Name: "\xff"}, "t", client.ErrInvalid)
}

// A busy machine only makes the rounds later, so the test sets no limit on how long they take.
func TestPushSlowsDownWhileItsEndpointFails(t *testing.T) {
	t.Parallel()
	const round, messages = 16, 500
	for name, c := range map[string]struct {
		status     int
		retryAfter string
		rounds     int64
		least      time.Duration
	}{
		"429":         {http.StatusTooManyRequests, "", 5, 800 * time.Millisecond},
		"500":         {http.StatusInternalServerError, "", 6, 400 * time.Millisecond},
		"Retry-After": {http.StatusServiceUnavailable, "2", 2, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var posts atomic.Int64
			recovered := make(chan time.Time, 1)
			endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				switch n := posts.Add(1); {
				case n < c.rounds*round:
					w.Header().Set("Retry-After", c.retryAfter)
					w.WriteHeader(c.status)
				case n == c.rounds*round:
					recovered <- time.Now()
				}
			}))
			defer endpoint.Close()
			u := queueUser{startBroker(t, "--data", t.TempDir()).connect(), t}
			u.create(client.QueueConfig{Name: "q"}, "t", nil)
			u.confirmNumbers(client.Message{Topic: "t"}, 0, messages)
			config, began := u.show("q").Config, time.Now()
			config.PushEndpoint, config.AckDeadline = endpoint.URL, time.Minute
			u.expect(u.UpdateQueue(t.Context(), config), nil)
			u.awaitQueue("q", func(q client.QueueInfo) bool { return q.Totals.Acked == messages })
			if took := (<-recovered).Sub(began); took < c.least {
				t.Errorf("%d rounds of posts took only %v", c.rounds, took)
			}
		})
	}
}
