package topic

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type member struct {
	filter Filter
	value  int
}

func mustAdd(t rapid.TB, trie *Trie[int], filter Filter, value int) {
	t.Helper()
	if err := trie.Add(filter, value); err != nil {
		t.Fatal(err)
	}
}

func checkMatch(t rapid.TB, trie *Trie[int], members []member, topic string) {
	t.Helper()
	want := []int{}
	for _, m := range members {
		if naiveMatch(m.filter, topic) {
			want = append(want, m.value)
		}
	}
	slices.Sort(want)
	// What into held stays, and does not hide an equal value.
	want = append([]int{0}, slices.Compact(want)...)
	got := trie.Match(topic, []int{0})
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("Match(%q) = %v, want %v", topic, got, want)
	}
}

func checkFreed(t rapid.TB, trie *Trie[int]) {
	t.Helper()
	fresh := NewTrie[int](trie.limits)
	fresh.frontier, fresh.found = trie.frontier, trie.found
	if !reflect.DeepEqual(trie, fresh) {
		t.Fatalf("an emptied trie still holds %+v", *trie)
	}
}

func TestTrieAgreesWithNaiveMatcher(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		trie := NewTrie[int](DefaultLimits())
		var members []member
		remove := func(m member) {
			at := slices.Index(members, m)
			if got := trie.Remove(m.filter, m.value); got != (at >= 0) {
				t.Fatalf("Remove(%v) = %v", m, got)
			}
			members = slices.DeleteFunc(members, func(other member) bool { return other == m })
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				filter := filters.Draw(t, "filter")
				for _, value := range rapid.SliceOfN(rapid.IntRange(0, 60), 1, 40).Draw(t, "values") {
					mustAdd(t, trie, filter, value)
					if m := (member{filter, value}); !slices.Contains(members, m) {
						members = append(members, m)
					}
				}
			},
			"remove present": func(t *rapid.T) {
				for n := rapid.IntRange(1, 10).Draw(t, "count"); n > 0 && len(members) > 0; n-- {
					remove(rapid.SampledFrom(members).Draw(t, "member"))
				}
			},
			"remove any": func(t *rapid.T) { remove(member{filters.Draw(t, "filter"), 0}) },
			"": func(t *rapid.T) {
				if trie.Len() != len(members) {
					t.Fatalf("Len = %d, want %d", trie.Len(), len(members))
				}
				for range 4 {
					checkMatch(t, trie, members, topics.Draw(t, "topic"))
				}
			},
		})
		for len(members) > 0 {
			remove(members[0])
		}
		checkFreed(t, trie)
	})
}

// crowded returns a trie with wide levels, and with large sets that overlap on
// the topic "a/7".
func crowded(t *testing.T) (*Trie[int], []member) {
	t.Helper()
	var members []member
	for value := range 300 {
		members = append(members, member{Filter{MQTT, fmt.Sprint("a/", value)}, value})
		for i, filter := range []Filter{{MQTT, "#"}, {MQTT, "a/+"}, {AMQP, "#.*"}, {Prefix, "a"}} {
			if value%(i+2) == 0 {
				members = append(members, member{filter, value})
			}
		}
	}
	trie := NewTrie[int](DefaultLimits())
	for _, m := range members {
		mustAdd(t, trie, m.filter, m.value)
	}
	return trie, members
}

func TestCrowdedTrieShrinksToNothing(t *testing.T) {
	trie, members := crowded(t)
	for i, m := range members {
		checkMatch(t, trie, members[i:], fmt.Sprint("a/", 299-m.value))
		trie.Remove(m.filter, m.value)
	}
	checkFreed(t, trie)
}

func TestMatchOrderIsRepeatable(t *testing.T) {
	first, _ := crowded(t)
	second, _ := crowded(t)
	second.Match("a/8", nil)
	if a, b := first.Match("a/7", nil), second.Match("a/7", nil); !slices.Equal(a, b) {
		t.Fatalf("equal tries gave %v and %v", a, b)
	}
}

func TestMatchingAllocatesNothing(t *testing.T) {
	trie, members := crowded(t)
	var into []int
	allocations := testing.AllocsPerRun(20, func() {
		into = trie.Match("a/7", into[:0])
		for _, m := range members[:5] {
			m.filter.Matches("a/7")
		}
	})
	if allocations != 0 {
		t.Fatalf("%v allocations per match", allocations)
	}
}

func TestRefusedAddChangesNothing(t *testing.T) {
	trie := NewTrie[int](Limits{MembersPerFilter: 2})
	filter := Filter{MQTT, "a/+"}
	for _, value := range []int{1, 2, 2} {
		mustAdd(t, trie, filter, value)
	}
	if err := trie.Add(filter, 3); !errors.Is(err, ErrLimit) {
		t.Errorf("a third member gave %v", err)
	}
	if err := trie.Add(Filter{MQTT, "b/#/c"}, 3); !errors.Is(err, ErrInvalid) {
		t.Errorf("a malformed filter gave %v", err)
	}
	trie.Remove(filter, 1)
	trie.Remove(filter, 2)
	checkFreed(t, trie)
}
