package ledger

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
)

// applyNext applies a gateway's command, and returns its refusal.
func applyNext(t *testing.T, l *Ledger, command Command) error {
	t.Helper()
	command.Extras.Present = true
	outcome, err := l.Apply(l.Applied()+1, command.Encode())
	if err != nil {
		t.Fatal(err)
	}
	return durable.Err(outcome.Refusal)
}

func TestRecordsAreRestoredAndGoWithTheirQueue(t *testing.T) {
	l := New()
	changes := []durable.Change{{Key: "a/tied", Value: []byte("1"), Queue: "q"}, {Key: "a/free", Value: []byte("2")}, {Key: "a/lost", Value: []byte("3"), Queue: "none"}}
	create := durable.Manage{Operation: durable.CreateQueue, Queue: durable.QueueConfig{Name: "q"}}
	if err := applyNext(t, l, Command{Kind: Manage, Request: create, Extras: Extras{Changes: changes}}); err != nil {
		t.Fatal(err)
	}
	stored := map[string][]byte{}
	for writes := l.TakeWrites(); len(writes) > 0; {
		change, _ := writes.Next()
		stored[string(change.Key)] = change.Value
	}
	restored := New()
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if err := restored.Restore([]byte(key), stored[key]); err != nil {
			t.Fatal(err)
		}
	}
	if keys := restored.RecordKeys("a/"); !slices.Equal(keys, []string{"a/free", "a/tied"}) {
		t.Errorf("the records are %q", keys)
	}
	if err := applyNext(t, restored, Command{Kind: Manage, Request: durable.Manage{Operation: durable.DeleteQueue, Name: "q"}}); err != nil {
		t.Fatal(err)
	}
	if keys := restored.RecordKeys(""); !slices.Equal(keys, []string{"a/free"}) {
		t.Errorf("without the queue, the records are %q", keys)
	}
}

func TestOneUserCannotTakeAllTheRoomForRecords(t *testing.T) {
	const size = 4 << 20
	l, large := New(), make([]byte, size)
	write := func(user, key string, value []byte) error {
		defer l.TakeWrites()
		return applyNext(t, l, Command{Kind: Transact, Extras: Extras{Writer: Creator{true, user}, Changes: []durable.Change{{Key: key, Value: value}}}})
	}
	var err error
	for i := 0; err == nil && i <= maxRecordBytes/size; i++ {
		err = write("greedy", fmt.Sprint(i), large)
	}
	if !errors.Is(err, message.ErrLimit) {
		t.Fatalf("filling the records ends with %v", err)
	}
	if err := errors.Join(write("other", "x", large), write("greedy", "0", large), write("greedy", "1", nil)); err != nil {
		t.Errorf("another user's record, a replacement and a deletion give %v", err)
	}
}
