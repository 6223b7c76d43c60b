package readers

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/tandem/model/topic"
	"example.com/tandem/props/internal/reference"
)

var (
	plainWords = []string{"a", "a", "b", "ab", "$s", "", "é"}
	oddWords   = []string{"+", "#", "*", "a+", "#b", "a*", "\x00", "\xff", " "}
)

func separatorOf(dialect topic.Dialect) string {
	if dialect == topic.AMQP {
		return "."
	}
	return "/"
}

// levels joins a few words. One in oddity is a wildcard or is not allowed in a topic.
func (t *trial) levels(separator string, oddity int, wildcards ...string) string {
	words := make([]string, 1+t.Dice(4))
	for i := range words {
		switch {
		case t.OneIn(oddity):
			words[i] = pick(t, oddWords...)
		case len(wildcards) > 0 && t.OneIn(2):
			words[i] = pick(t, wildcards...)
		default:
			words[i] = pick(t, plainWords...)
		}
	}
	return strings.Join(words, separator)
}

func (t *trial) topic() string { return t.levels(pick(t, "/", "."), 20) }

// filter returns a filter that may be malformed.
func (t *trial) filter() topic.Filter {
	switch dialect := topic.Dialect(t.Dice(3)); dialect {
	case topic.MQTT:
		return topic.Filter{Pattern: t.levels("/", 15, "+") + pick(t, "", "", "/#")}
	case topic.AMQP:
		return topic.Filter{Dialect: dialect, Pattern: t.levels(".", 15, "*", "#")}
	default:
		name := t.topic()
		return topic.Filter{Dialect: dialect, Pattern: name[:t.Dice(len(name)+1)]}
	}
}

func (t *trial) validFilter() topic.Filter {
	for {
		if f := t.filter(); filterFault(f, topic.Limits{}) == nil {
			return f
		}
	}
}

// sizeFault returns ErrLimit if text is beyond the limits. Texts here are far below the defaults.
func sizeFault(text string, dialect topic.Dialect, limits topic.Limits) error {
	tooDeep := dialect != topic.Prefix && limits.Levels > 0 && len(strings.Split(text, separatorOf(dialect))) > limits.Levels
	if tooDeep || limits.TopicBytes > 0 && len(text) > limits.TopicBytes {
		return topic.ErrLimit
	}
	return nil
}

func invalidIf(malformed bool) error {
	if malformed {
		return topic.ErrInvalid
	}
	return nil
}

func topicFault(name string, limits topic.Limits) error {
	return cmp.Or(sizeFault(name, topic.MQTT, limits), invalidIf(!reference.IsNative(name)))
}

func filterFault(f topic.Filter, limits topic.Limits) error {
	malformed := f.Dialect != topic.Prefix && (!utf8.ValidString(f.Pattern) || strings.Contains(f.Pattern, "\x00"))
	if f.Dialect == topic.MQTT {
		levels := strings.Split(f.Pattern, "/")
		for i, level := range levels {
			isWildcard := level == "+" || level == "#" && i == len(levels)-1
			malformed = malformed || f.Pattern == "" || !isWildcard && strings.ContainsAny(level, "+#")
		}
	}
	return cmp.Or(invalidIf(f.Dialect > topic.Prefix), sizeFault(f.Pattern, f.Dialect, limits), invalidIf(malformed))
}

func tryFilters(t *trial) {
	f, name := t.filter(), t.topic()
	limits := topic.Limits{TopicBytes: pick(t, 0, 0, 1+t.Dice(10)), Levels: pick(t, 0, 0, 1+t.Dice(4))}
	switch t.Dice(30) {
	case 0:
		f.Dialect = topic.Prefix + 1
		t.require(!f.Matches(name), "a filter of an unknown dialect matches %q", name)
	case 1:
		name = strings.Repeat(name, 100)
		t.require(len(fmt.Sprint(limits.CheckTopic(name))) < 500, "the refusal of a long topic repeats all of it")
	}
	fault := filterFault(f, limits)
	t.require(errors.Is(limits.CheckFilter(f), fault), "under %+v the filter %q should give %v, not %v", limits, f, fault, limits.CheckFilter(f))
	t.require(errors.Is(limits.CheckTopic(name), topicFault(name, limits)), "under %+v the topic %q gives %v", limits, name, limits.CheckTopic(name))
	want := fault == nil && len(name) < 100 && reference.Matches(f, name)
	if len(name) >= 100 {
		return
	}
	if fault == nil {
		t.equal(f.Matches(name), want, "whether %q matches %q", f, name)
	}
	switch {
	case fault != nil:
	case f.Dialect == topic.Prefix:
		fault = sizeFault(name, topic.Prefix, limits)
	case f.Dialect == topic.AMQP && name == "":
		want = f.Pattern == "" || !slices.ContainsFunc(strings.Split(f.Pattern, "."), func(word string) bool { return word != "#" })
	default:
		fault = topicFault(name, limits)
	}
	got, err := limits.Evaluate(f, name)
	t.require(errors.Is(err, fault) && got == (want && fault == nil), "under %+v, evaluating %q on %q gives %v and %v", limits, f, name, got, err)
}

// tryTrie fills a trie and then empties it, so that its tables grow and shrink.
func tryTrie(t *trial) {
	limits := topic.Limits{MembersPerFilter: pick(t, 0, 0, 1, 3)}
	trie, filters := topic.NewTrie[int](limits), make([]topic.Filter, pick(t, 4, 12, 30))
	members := map[topic.Filter]map[int]bool{}
	for i := range filters {
		filters[i] = t.filter()
		if t.OneIn(3) { // Sets of members overlap only if their filters are wide.
			filters[i] = pick(t, topic.Filter{Pattern: "#"}, topic.Filter{Pattern: "+/#"}, topic.Filter{Dialect: topic.AMQP, Pattern: "#"}, topic.Filter{Dialect: topic.Prefix})
		}
		members[filters[i]] = map[int]bool{}
	}
	steps, values, pairs := pick(t, 30, 30, 400), pick(t, 3, 12, 80), 0
	for step := range 2 * steps {
		f, value := pick(t, filters...), t.Dice(values)
		if had := members[f][value]; step >= steps != t.OneIn(8) {
			t.equal(trie.Remove(f, value), had, "whether %d was removed from %q", value, f)
			pairs -= len(members[f])
			delete(members[f], value)
			pairs += len(members[f])
		} else {
			fault := filterFault(f, limits)
			if !had && limits.MembersPerFilter > 0 && len(members[f]) == limits.MembersPerFilter {
				fault = topic.ErrLimit
			}
			err := trie.Add(f, value)
			t.require(errors.Is(err, fault), "adding %d to %q gives %v, not %v", value, f, err, fault)
			if fault == nil && !had {
				members[f][value], pairs = true, pairs+1
			}
		}
		if step%(steps/10) == 0 {
			t.equal(trie.Len(), pairs, "the trie's size")
			t.matchInTrie(trie, members)
		}
	}
}

func (t *trial) matchInTrie(trie *topic.Trie[int], members map[topic.Filter]map[int]bool) {
	const earlier = -1 // Match appends to what it is given.
	name, want := t.topic(), map[int]bool{earlier: true}
	for f, values := range members {
		if len(values) > 0 && reference.Matches(f, name) {
			maps.Copy(want, values)
		}
	}
	got := trie.Match(name, []int{earlier})
	slices.Sort(got)
	t.equal(got, slices.Sorted(maps.Keys(want)), "the trie's match for %q", name)
}

func tryIndex(t *trial) {
	index, want := topic.NewIndex[int](), map[string]int{}
	names := make([]string, pick(t, 3, 20))
	for i := range names {
		names[i] = t.topic()
	}
	for step := range 40 {
		name := pick(t, names...)
		if t.OneIn(3) {
			index.Delete(name)
			delete(want, name)
		} else {
			index.Put(name, step)
			want[name] = step
		}
		name = pick(t, names...)
		value, known := index.Get(name)
		_, wanted := want[name]
		t.require(value == want[name] && known == wanted && index.Len() == len(want), "the index of %v is wrong about %q or about its size", want, name)
	}
	for range 5 {
		f := t.validFilter()
		matching := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(name string) bool { return !reference.Matches(f, name) })
		var got []string
		deletes, limit := t.OneIn(4), 1+t.Dice(len(names))
		for name, value := range index.Matching(f) {
			t.equal(value, want[name], "the value of %q", name)
			got = append(got, name)
			if deletes {
				index.Delete(name)
				delete(want, name)
			}
			if len(got) == limit {
				break
			}
		}
		t.require(slices.Equal(got, matching[:min(limit, len(matching))]), "%q finds %q in the index, and should find %d of %q", f, got, limit, matching)
	}
}
