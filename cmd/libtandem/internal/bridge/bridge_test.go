package bridge

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

const patience Seconds = 60

func do(t *testing.T, target Handle, name, arguments string) Handle {
	t.Helper()
	result, err := Do(Operation{Target: target, Name: name, Arguments: arguments}, patience)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	t.Cleanup(result.Discard)
	return result.Handle
}

func connected(t *testing.T) Handle {
	t.Helper()
	b, err := broker.Start(t.Context(), broker.Config{Listen: "127.0.0.1:0", Grace: -1, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close(context.Background()) })
	return do(t, 0, "connect", `{"address": "`+b.Address()+`"}`)
}

func publish(t *testing.T, c Handle, messages ...client.Message) {
	t.Helper()
	if err := Publish(c, messages, patience); err != nil {
		t.Fatal(err)
	}
}

func TestReadersThatGiveUpOftenGetEachMessageOnce(t *testing.T) {
	const count = 5000
	c := connected(t)
	sub := do(t, c, "subscribe", `{"filter": "#", "stall": 60}`)
	got := make(chan string, count)
	var readers sync.WaitGroup
	for _, timeout := range []Seconds{1e-6, 1e-4, 0.01, -1} {
		readers.Go(func() {
			for {
				waiting, _ := Start(Operation{Target: sub, Name: "wait"}, -1, 0)
				turn, err := Receive(sub, 3, timeout)
				_ = Close(waiting, 0)
				if err == nil {
					for _, m := range turn.Messages {
						got <- string(m.Payload)
					}
					turn.End()
				} else if !errors.Is(err, context.DeadlineExceeded) {
					return
				}
			}
		})
	}
	for i := range count {
		publish(t, c, client.Message{Topic: "t", Payload: []byte(strconv.Itoa(i))})
	}
	seen := map[string]bool{}
	for range count {
		select {
		case payload := <-got:
			seen[payload] = true
		case <-time.After(patience.Duration()):
			t.Fatalf("only %d messages came", len(seen))
		}
	}
	if err := Close(sub, patience); err != nil {
		t.Error(err)
	}
	readers.Wait()
	if len(seen) != count || len(got) > 0 {
		t.Errorf("%d different messages came, and %d more, want %d and 0", len(seen), len(got), count)
	}
}

func TestAMessageThatAWaitFoundKeepsItsPromises(t *testing.T) {
	c := connected(t)
	held := func(topic string, expiry time.Duration) Handle {
		sub := do(t, c, "subscribe", `{"filter": "`+topic+`", "filters": [{"filter": "other"}], "events": true}`)
		publish(t, c, client.Message{Topic: topic, Expiry: expiry})
		do(t, sub, "wait", "")
		return sub
	}

	sub := held("expired", time.Hour)
	s, _ := find[*subscription](sub)
	s.heldSince = s.heldSince.Add(-time.Hour)
	turn, err := Receive(sub, 1, 0)
	if err != nil || turn.Event.Kind != client.Gap || turn.Event.Count != 1 || len(turn.Messages) > 0 {
		t.Errorf("after its deadline, the message gave %+v and %v, want a gap", turn, err)
	}

	sub = held("unwanted", 0)
	do(t, sub, "remove_filters", `{"filters": [{"filter": "unwanted"}]}`)
	if _, err := Receive(sub, 1, 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("after its filter was removed, the message gave %v, want a timeout", err)
	}

	sub = held("late", 0)
	do(t, c, "close", "")
	if _, err := Receive(sub, 1, 0); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after the client's closing, the message gave %v, want ErrClosed", err)
	}
}

func TestCancellingACallClosesWhatItMade(t *testing.T) {
	c := connected(t)
	before := len(handles.objects)
	h, err := Start(Operation{Target: c, Name: "subscribe", Arguments: `{"filter": "#"}`}, patience, 0)
	if err != nil {
		t.Fatal(err)
	}
	started, _ := find[*call](h)
	<-started.done
	if err := Close(h, 0); err != nil || started.err != nil || len(handles.objects) != before {
		t.Errorf("%d handles are open, want %d (%v, %v)", len(handles.objects), before, err, started.err)
	}
}

func TestFruitlessSpinsBecomeRare(t *testing.T) {
	s := spinner{enabled: true}
	const waits = 4 * maxSkippedSpins
	spins := 0
	for range waits {
		s.published(0)
		if s.skip == 0 {
			spins++
		}
		s.until(func() bool { return false })
	}
	if s.backoff > 0 && spins > 20 { // A system that never spins has no back-off.
		t.Errorf("%d of %d waits began with a spin", spins, waits)
	}
	s.skip = 0
	if s.until(func() bool { return true }) {
		t.Error("a wait that followed no publish began with a spin")
	}
}

func TestEveryQueueSettingCrosses(t *testing.T) {
	config := client.QueueConfig{
		Bindings: []client.Binding{{Filter: client.Filter{Pattern: "a.*", Dialect: client.AMQP}, Attributes: map[string]string{"k": "v"}, MatchAny: true}},
	}
	value := reflect.ValueOf(&config).Elem()
	for i := range value.NumField() {
		switch field := value.Field(i); {
		case field.CanInt():
			field.SetInt(int64(i))
		case field.Kind() == reflect.Bool:
			field.SetBool(true)
		case field.Kind() == reflect.String:
			field.SetString(strconv.Itoa(i))
		}
	}
	config.Retention = client.Forever
	encoded, err := valued(queueConfigOf(&config), nil)
	var decoded queueConfig
	if err := errors.Join(err, decode(encoded.JSON, &decoded)); err != nil {
		t.Fatal(err)
	}
	if got := decoded.native(); !reflect.DeepEqual(got, config) {
		t.Errorf("got %+v, want %+v", got, config)
	}
}

func TestTheManualHasEveryOperation(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/guides/c.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range operations {
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("docs/guides/c.md lacks %s", name)
		}
	}
}
