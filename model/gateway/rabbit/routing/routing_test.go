package routing

import (
	"strconv"
	"testing"

	"example.com/tandem/model/gateway/amqp/codec"
)

func takes(t *testing.T, kind string, rule Rule, key string, headers codec.Table) bool {
	t.Helper()
	m, _ := New[int](kind, nil)
	if err := m.Add(rule, 1); err != nil {
		t.Fatal(err)
	}
	properties := &codec.Properties{Headers: headers}
	taken := len(m.Match(key, properties, nil)) > 0
	m.Remove(rule, 1)
	if len(m.Match(key, properties, nil)) > 0 {
		t.Errorf("%+v still matches after its removal", rule)
	}
	return taken
}

func TestTopicPatternsTakeAnyKey(t *testing.T) {
	for _, c := range []struct {
		pattern, key string
		want         bool
	}{
		{"a.#.c", "a.c", true}, {"a.#.c", "a.x.y.c", true}, {"a.*", "a", false}, {"a.*", "a.", true},
		{"", "", true}, {"#", "", true}, {"#.#", "", true}, {"*", "", false}, {"", "a", false}, {"##..", "", false},
		{"#", "c++.#1", true}, {"c++.*", "c++.#", true}, {"a#", "a#", true}, {"a#", "ab", false}, {"%2B", "+", false},
		{"é.*", "é.\xff\x00", true}, {"#", "$SYS.x", true}, {"a.b", "a.*", false},
	} {
		if got := takes(t, Topic, Rule{Key: c.pattern}, c.key, nil); got != c.want {
			t.Errorf("pattern %q, key %q: %v", c.pattern, c.key, got)
		}
	}
}

func table(pairs ...any) (t codec.Table) {
	for i := 0; i < len(pairs); i += 2 {
		t = append(t, codec.Field{Name: pairs[i].(string), Value: pairs[i+1]})
	}
	return t
}

func TestHeadersMatchAllOrAny(t *testing.T) {
	headers := table("a", int8(1), "b", "two", "x-c", true, "list", []any{"z"})
	for _, c := range []struct {
		arguments codec.Table
		want      bool
	}{
		{nil, true}, {table("x-match", "any"), false},
		{table("a", int64(1), "b", []byte("two")), true}, {table("a", "1"), false}, {table("a", 1, "d", 1), false},
		{table("x-match", "any", "a", 2, "b", "two"), true}, {table("b", nil), true}, {table("d", nil), false},
		{table("x-c", false), true}, {table("x-match", "all-with-x", "x-c", false), false},
		{table("x-match", "any-with-x", "x-c", true), true}, {table("list", []any{"z"}), true}, {table("list", "z"), false},
	} {
		if got := takes(t, Headers, Rule{Arguments: c.arguments}, "", headers); got != c.want {
			t.Errorf("%v: %v", c.arguments, got)
		}
	}
}

func TestAConsistentHashFollowsWeightsAndMovesFewKeys(t *testing.T) {
	const keys = 8000
	m, _ := New[string](ConsistentHash, nil)
	rules := []Rule{{Key: "1", Destination: "a"}, {Key: "1", Destination: "b"}, {Key: "2", Destination: "c"}}
	for _, rule := range rules {
		if err := m.Add(rule, rule.Destination); err != nil {
			t.Fatal(err)
		}
	}
	owner := func(key int) string { return m.Match(strconv.Itoa(key), new(codec.Properties), nil)[0] }
	before, counts := make([]string, keys), map[string]int{}
	for key := range keys {
		before[key] = owner(key)
		counts[before[key]]++
	}
	for name, want := range map[string]int{"a": keys / 4, "b": keys / 4, "c": keys / 2} {
		if got := counts[name]; got < want*9/10 || got > want*11/10 {
			t.Errorf("%s has %d keys, not about %d", name, got, want)
		}
	}
	m.Remove(rules[0], "a")
	for key := range keys {
		if before[key] != "a" && owner(key) != before[key] {
			t.Fatalf("key %d moved from %s to %s", key, before[key], owner(key))
		}
	}
}
