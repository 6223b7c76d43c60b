package replay

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/internal/tape"
	core "example.com/tandem/model/client"
	"example.com/tandem/model/machine"
)

const token = "a-token-that-must-stay-secret"

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// recordSession runs live and durable traffic, and returns the recordings of the
// broker, the publisher and the subscriber.
func recordSession(t *testing.T, mode broker.Mode, limit int) (recordings [][]byte) {
	ctx, dir := t.Context(), t.TempDir()
	paths := []string{filepath.Join(dir, "broker"), filepath.Join(dir, "pub"), filepath.Join(dir, "sub")}
	all := broker.AllTopics()
	user := broker.User{Name: "user", Tokens: []string{token}, Permissions: broker.Permissions{Publish: all, Subscribe: all, Admin: all}}
	b := must(broker.Start(ctx, broker.Config{
		Listen: "127.0.0.1:0", Mode: mode, Grace: -1, Logger: quiet, Data: filepath.Join(dir, "data"),
		Access: &broker.Access{Users: []broker.User{user}}, Record: paths[0], RecordBytes: limit,
	}))
	connect := func(path string) *client.Client {
		return must(client.Connect(ctx, b.Address(), client.WithToken(token), client.WithLogger(quiet), client.WithRecording(path, limit)))
	}
	pub, sub := connect(paths[1]), connect(paths[2])
	exchange(ctx, t, pub, sub)
	must(b.Status(ctx, 10))
	check(t, pub.Close(ctx))
	check(t, sub.Close(ctx))
	check(t, b.Close(ctx))
	for _, path := range paths {
		recordings = append(recordings, must(os.ReadFile(path)))
	}
	return recordings
}

func exchange(ctx context.Context, t *testing.T, pub, sub *client.Client) {
	live := must(sub.Subscribe(ctx, "live/#"))
	for range 200 {
		must(pub.PublishMessage(ctx, client.Message{Topic: "live/a", Payload: []byte("the payload"), Attributes: map[string]string{"a": "1", "b": "2"}}))
		must(live.Receive(ctx))
	}
	batch := slices.Repeat([]client.Message{{Topic: "live/a"}, {Topic: "live/b"}}, 20)
	for left := must(pub.PublishBatch(ctx, batch)); left > 0; {
		left -= must(live.ReceiveBatch(ctx, batch))
	}
	must(sub.SubscribeFunc(ctx, "echo", func(request client.Message) {
		if err := sub.Reply(ctx, request, request.Payload); err != nil {
			t.Error(err)
		}
	}))
	must(pub.Request(ctx, "echo", []byte("a request")))
	must(sub.Status(ctx, 10))
	must(sub.Why(ctx, client.Filter{Pattern: "live/c"}))
	if sub.Mode() == broker.Overlay {
		must(sub.Ring(ctx))
	}
	must(sub.CreateQueue(ctx, client.QueueConfig{Name: "q", Bindings: []client.Binding{{Filter: client.Filter{Pattern: "kept"}}}}))
	must(pub.PublishConfirmed(ctx, client.Message{Topic: "kept"}))
	consumer := must(sub.Consume(ctx, "q"))
	check(t, must(consumer.Receive(ctx)).Ack(ctx))
	must(pub.PublishConfirmed(ctx, client.Message{Topic: "kept"}))
	check(t, must(consumer.Receive(ctx)).AckAsync())
	check(t, consumer.Close(ctx))

	must(pub.PublishConfirmed(ctx, client.Message{Topic: "kept"}))
	tx := sub.Begin()
	tx.AckLoans(must(must(sub.Take(ctx, "q")).SetDeadline(ctx, time.Minute)))
	check(t, tx.Publish(client.Message{Topic: "kept", Delay: time.Hour}))
	must(tx.Commit(ctx))
	must(sub.SeekQueue(ctx, "q", client.AtTime(time.Now())))
}

func run(t *testing.T, recording []byte) (Result, error) {
	return Run(t.Context(), NewReader(bytes.NewReader(recording)), func(Step) {})
}

func TestRealRunsReplayWithTheSameOutputs(t *testing.T) {
	t.Parallel()
	for mode := broker.Routing; mode.Valid(); mode++ {
		t.Run(mode.String(), func(t *testing.T) {
			for _, recording := range recordSession(t, mode, 0) {
				result, err := run(t, recording)
				if err != nil || !result.Whole || result.Difference != "" || result.Panic != "" || result.Outputs < 20 {
					t.Errorf("%+v, %v", result, err)
				}
				if bytes.Contains(recording, []byte(token)) {
					t.Errorf("the recording of the %s holds the token", result.Of)
				}
			}
		})
	}
}

func TestChangedInputGivesOtherOutputs(t *testing.T) {
	t.Parallel()
	for _, recording := range recordSession(t, broker.Routing, 0) {
		result, err := run(t, bytes.ReplaceAll(recording, []byte("the payload"), []byte("not payload")))
		if err != nil || result.Difference == "" {
			t.Errorf("%+v, %v", result, err)
		}
	}
}

func TestRecordingStopsAtItsLimitAndStillReplays(t *testing.T) {
	t.Parallel()
	const limit = 8 << 10
	for _, recording := range recordSession(t, broker.Routing, limit) {
		result, err := run(t, recording)
		if err != nil || result.Whole || result.Difference != "" || result.Inputs == 0 || len(recording) > limit {
			t.Errorf("%d bytes: %+v, %v", len(recording), result, err)
		}
	}
}

func TestBadRecordingsAreRefused(t *testing.T) {
	for recording, want := range map[string]string{
		tape.Family + "9\n":                      "this build reads",
		tape.Magic:                               "before its first input",
		tape.Magic + strings.Repeat("\x03x", 40): "after 0 inputs",
	} {
		if _, err := run(t, []byte(recording)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", recording, err, want)
		}
	}
}

func TestRecordingReplacesOnlyRecordings(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(tape.Create(tape.Options{Path: path}, quiet)).Close()
	must(tape.Create(tape.Options{Path: path}, quiet)).Close()
	must(os.Stat(path + ".previous"))
	check(t, os.WriteFile(path, []byte("somebody's work"), 0o600))
	if _, err := tape.Create(tape.Options{Path: path}, quiet); err == nil || string(must(os.ReadFile(path))) != "somebody's work" {
		t.Errorf("got %v", err)
	}
}

// A method that takes the time is an input. One that the wrapper merely inherits
// would go unrecorded.
func TestEveryInputOfAClientIsRecorded(t *testing.T) {
	source := string(must(os.ReadFile("../internal/tape/client.go")))
	client := reflect.TypeFor[*core.Client]()
	for i := range client.NumMethod() {
		method := client.Method(i)
		input := method.Type.NumIn() > 1 && method.Type.In(1) == reflect.TypeFor[machine.Time]() || strings.HasPrefix(method.Name, "Poll")
		driven := slices.Contains([]string{"Handle", "PollSend", "PollEffect", "Due", "Armed", "WakeAt"}, method.Name)
		if input && !driven && !strings.Contains(source, " Client) "+method.Name+"(") {
			t.Errorf("impl/internal/tape/client.go does not record %s", method.Name)
		}
	}
}
