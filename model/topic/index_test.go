package topic

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func sortedKeys(known map[string]int, keep func(string) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(topic string) bool { return !keep(topic) })
}

func drawIndex(t *rapid.T) (*Index[int], map[string]int) {
	index, known := NewIndex[int](), map[string]int{}
	for step, topic := range rapid.SliceOfN(topics, 20, 80).Draw(t, "topics") {
		index.Put(topic, step)
		known[topic] = step
		if step%3 == 0 {
			gone := topics.Draw(t, "gone")
			index.Delete(gone)
			delete(known, gone)
		}
	}
	return index, known
}

func TestIndexAgreesWithNaiveMatcher(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		index, known := drawIndex(t)
		if index.Len() != len(known) {
			t.Fatalf("Len = %d, want %d", index.Len(), len(known))
		}
		for range 30 {
			filter := filters.Draw(t, "filter")
			var got []string
			for topic, value := range index.Matching(filter) {
				got = append(got, topic)
				if value != known[topic] {
					t.Fatalf("%q has %d, want %d", topic, value, known[topic])
				}
			}
			want := sortedKeys(known, func(topic string) bool { return naiveMatch(filter, topic) })
			if !slices.Equal(got, want) {
				t.Fatalf("Matching(%q) = %q, want %q", filter, got, want)
			}
		}
	})
}

func TestIndexGet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		index, known := drawIndex(t)
		text := topics.Draw(t, "text")
		wantValue, wantKnown := known[text]
		if value, found := index.Get(text); value != wantValue || found != wantKnown {
			t.Fatalf("Get(%q) = %d, %v", text, value, found)
		}
	})
}

func TestDeletingWhileMatchingVisitsTheRestAndFreesAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		index, known := drawIndex(t)
		for topic := range index.Matching(Filter{Dialect: Prefix}) {
			left := slices.Sorted(maps.Keys(known))
			if len(left) == 0 || topic != left[0] {
				t.Fatalf("got %q with %q left", topic, left)
			}
			for _, gone := range []string{topic, rapid.SampledFrom(left).Draw(t, "other")} {
				index.Delete(gone)
				delete(known, gone)
			}
		}
		if !reflect.DeepEqual(index, NewIndex[int]()) {
			t.Fatalf("an emptied index still holds %+v", *index)
		}
	})
}

func TestWalkSkipsBranchesThatCannotMatch(t *testing.T) {
	for start, filter := range map[string]Filter{
		"b": {MQTT, "a/#"}, "a/x/d": {MQTT, "a/+/c"}, "a/x/": {MQTT, "a/+"}, "$": {MQTT, "#"},
		"x.c": {AMQP, "*.b.#"}, "ac": {Prefix, "ab"},
	} {
		if filter.mayMatchFrom(start) {
			t.Errorf("%q would walk the topics that begin with %q", filter, start)
		}
	}
}

func TestIndexTakesUpAWalkAtAnyName(t *testing.T) {
	names := []string{"", "a", "a/", "a/b", "a/bc", "a/c", "ab", "b", "b/a"}
	index := NewIndex[int]()
	for _, name := range names {
		index.Put(name, 0)
	}
	for _, from := range append([]string{"a/a", "a/b\x00", "aa", "c"}, names...) {
		var got []string
		for name := range index.MatchingFrom(Filter{Dialect: Prefix}, from) {
			got = append(got, name)
		}
		if first, _ := slices.BinarySearch(names, from); !slices.Equal(got, names[first:]) {
			t.Errorf("from %q: got %q, want %q", from, got, names[first:])
		}
	}
}
