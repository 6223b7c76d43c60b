package topic

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// checkEverywhere asks a filter, a trie and an index the same question.
func checkEverywhere(t rapid.TB, filter Filter, topic string, want bool) {
	t.Helper()
	trie, index := NewTrie[int](DefaultLimits()), NewIndex[int]()
	mustAdd(t, trie, filter, 1)
	index.Put(topic, 1)
	alone, inTrie, inIndex := filter.Matches(topic), len(trie.Match(topic, nil)) == 1, false
	for range index.Matching(filter) {
		inIndex = true
	}
	if alone != want || inTrie != want || inIndex != want {
		t.Errorf("%.40q against %.40q: filter %v, trie %v, index %v; want %v", filter, topic, alone, inTrie, inIndex, want)
	}
}

func TestFiltersAgreeWithNaiveMatcher(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 100 {
			filter, topic := filters.Draw(t, "filter"), topics.Draw(t, "topic")
			checkEverywhere(t, filter, topic, naiveMatch(filter, topic))
		}
	})
}

func TestCasesThatSurprise(t *testing.T) {
	for _, c := range []struct {
		filter Filter
		topic  string
		want   bool
	}{
		{Filter{MQTT, "a/#"}, "a", true},
		{Filter{MQTT, "a/+/c"}, "a//c", true},
		{Filter{MQTT, "+/#"}, "$SYS/x", false},
		{Filter{MQTT, "$SYS/#"}, "$SYS/x", true},
		{Filter{MQTT, "tx"}, "tx_raw", false},
		{Filter{Prefix, "tx"}, "tx_raw", true},
		{Filter{AMQP, "a.#.b"}, "a.b", true},
		{Filter{AMQP, "#"}, "$SYS/x", true},
		{Filter{AMQP, "a*"}, "ab", false},
		{Filter{MQTT, "#"}, "\xff", false},
		{Filter{MQTT, "a/+"}, "a/+", false},
		{Filter{AMQP, "#"}, "", false},
		{Filter{Prefix, ""}, "", true},
		{Filter{Prefix, "\xff"}, "\xff\x00#", true},
	} {
		checkEverywhere(t, c.filter, c.topic, c.want)
	}
}

// A matcher that tried every way to share these words out would never finish.
func TestManyHashesAgainstALongKey(t *testing.T) {
	key := strings.Repeat("a.", 2000)
	for _, unit := range []string{"#.", "#.a.", "#.*."} {
		filter := Filter{AMQP, strings.Repeat(unit, 200) + "b"}
		checkEverywhere(t, filter, key+"b", true)
		checkEverywhere(t, filter, key+"c", false)
	}
}

func TestEvaluateNamesWhatIsWrong(t *testing.T) {
	limits := Limits{TopicBytes: 8, Levels: 3}
	for _, c := range []struct {
		filter Filter
		topic  string
		kind   error
		cause  string
	}{
		{Filter{MQTT, ""}, "a", ErrInvalid, "empty"},
		{Filter{MQTT, "#/a"}, "a", ErrInvalid, "last level"},
		{Filter{MQTT, "a+"}, "a", ErrInvalid, "whole level"},
		{Filter{AMQP, "\xff"}, "a", ErrInvalid, "UTF-8"},
		{Filter{7, "a"}, "a", ErrInvalid, "dialect number 7"},
		{Filter{AMQP, "..."}, "a", ErrLimit, "4 levels"},
		{Filter{Prefix, "123456789"}, "a", ErrLimit, "9 bytes"},
		{Filter{MQTT, "#"}, "", ErrInvalid, "empty"},
		{Filter{AMQP, "#"}, "a+", ErrInvalid, "wildcards"},
		{Filter{MQTT, "#"}, "a\x00", ErrInvalid, "NUL"},
		{Filter{MQTT, "#"}, "///", ErrLimit, "4 levels"},
		{Filter{Prefix, ""}, "123456789", ErrLimit, "9 bytes"},
	} {
		matched, err := limits.Evaluate(c.filter, c.topic)
		if matched || !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%q against %q: %v, %v; want %q", c.filter, c.topic, matched, err, c.cause)
		}
	}
	if matched, err := limits.Evaluate(Filter{MQTT, "12/45/78"}, "12/45/78"); !matched {
		t.Errorf("a topic exactly at the limits gave %v", err)
	}
}

func TestEmptyKeyHasNoWords(t *testing.T) {
	for pattern, want := range map[string]bool{"": true, "#": true, "#.#.#": true, "*": false, ".": false} {
		if got, err := DefaultLimits().Evaluate(Filter{AMQP, pattern}, ""); got != want || err != nil {
			t.Errorf("%q against the empty key: %v, %v", pattern, got, err)
		}
	}
}

func TestDialectText(t *testing.T) {
	for _, want := range []Dialect{MQTT, AMQP, Prefix} {
		text, err := want.MarshalText()
		var got Dialect
		if err := errors.Join(err, got.UnmarshalText([]byte(strings.ToUpper(string(text))))); err != nil || got != want {
			t.Errorf("%v came back as %v, %v", want, got, err)
		}
	}
	if _, err := ParseDialect("regex"); !errors.Is(err, ErrInvalid) {
		t.Errorf("an unknown dialect gave %v", err)
	}
}
