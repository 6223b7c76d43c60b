//go:build compat

package compat

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// numbered returns count distinct payloads of varied sizes. The one in the
// middle is larger than a batch, and than a piece on the ring.
func numbered(count int) []string {
	payloads := make([]string, count)
	for i := range payloads {
		repeats := i % 50
		if i == count/2 {
			repeats = 40_000
		}
		payloads[i] = fmt.Sprint(i+1, strings.Repeat(" é-x", repeats))
	}
	return payloads
}

// A message is the main fields of a line from "tandem sub --json".
type message struct{ Topic, Payload, ID string }

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v, in %.200q", err, text)
	}
	return value
}

// onTopic returns the payloads and the IDs of those lines that have this topic.
func onTopic(t *testing.T, lines []string, topic string) (payloads, ids []string) {
	t.Helper()
	for _, line := range lines {
		if m := decode[message](t, line); m.Topic == topic {
			payloads, ids = append(payloads, m.Payload), append(ids, m.ID)
		}
	}
	return payloads, ids
}

// expectMessages checks that the lines on a topic have exactly these payloads
// and IDs, in order.
func expectMessages(t *testing.T, lines []string, topic string, payloads, ids []string) {
	t.Helper()
	gotPayloads, gotIDs := onTopic(t, lines, topic)
	expectSame(t, "the payloads on "+topic, gotPayloads, payloads)
	expectSame(t, "the IDs on "+topic, gotIDs, ids)
}

func expectSame(t *testing.T, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: number %d is %.80q (%d bytes), want %.80q (%d bytes)", what, i+1, got[i], len(got[i]), want[i], len(want[i]))
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: there are %d, want %d", what, len(got), len(want))
	}
}

// expectJSON checks that got has everything in want. Its objects may have
// further fields, because a later build may add some.
func expectJSON(t *testing.T, what, got, want string) {
	t.Helper()
	if found := difference("", decode[any](t, got), decode[any](t, want)); found != "" {
		t.Fatalf("%s: %s, in %.2000s", what, found, got)
	}
}

// difference describes a place where got lacks what want has, or returns "".
func difference(path string, got, want any) string {
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for key, wanted := range want {
			value, ok := object[key]
			if !ok {
				return path + "." + key + " is missing"
			}
			if found := difference(path+"."+key, value, wanted); found != "" {
				return found
			}
		}
	case []any:
		list, ok := got.([]any)
		if !ok || len(list) != len(want) {
			return fmt.Sprintf("%s is not a list of %d", path, len(want))
		}
		for i := range want {
			if found := difference(fmt.Sprintf("%s[%d]", path, i), list[i], want[i]); found != "" {
				return found
			}
		}
	default:
		if got != want {
			return fmt.Sprintf("%s is %.80v, want %.80v", path, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
	return ""
}

func TestJSONComparisonCanFail(t *testing.T) {
	const want = `{"a": [{"b": 1}], "c": null}`
	for got, found := range map[string]string{
		`{"a": [{"b": 1, "new": 2}], "c": null}`: "",
		`{"a": [{"b": 2}], "c": null}`:           ".a[0].b is 2, want 1",
		`{"a": [{"b": 1}, {}], "c": null}`:       ".a is not a list of 1",
		`{"a": [{"b": 1}]}`:                      ".c is missing",
	} {
		if d := difference("", decode[any](t, got), decode[any](t, want)); d != found {
			t.Errorf("%s: found %q, want %q", got, d, found)
		}
	}
}
