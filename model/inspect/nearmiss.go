package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"example.com/tandem/model/access"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
)

// The search for near misses runs within one input, so its work is bounded.
const (
	maxCompared      = 20_000
	maxComparedBytes = 200
)

// findNearMisses names the filters, much like the asker's, that would match.
func (s *Service) findNearMisses(d *diagnosis) {
	if len(d.filter.Pattern) > maxComparedBytes {
		return
	}
	limits := s.broker.Config().Terms.Names()
	valid := limits.CheckFilter(d.filter) == nil
	var names []string
	for name := range s.topics(access.Everything) {
		if len(names) == maxCompared {
			break
		}
		// A topic that the filter matches is kept back by a permission, and is no near miss.
		if len(name) <= maxComparedBytes && d.grant.Sees(name) && (!valid || !d.filter.Matches(name)) {
			names = append(names, name)
		}
	}
	for _, other := range translations(d.filter) {
		if i := slices.IndexFunc(names, other.Matches); i >= 0 && limits.CheckFilter(other) == nil {
			d.find(status.Dialect, "as %s it does not match %q, but %q in the %s dialect does",
				d.filter.Dialect, names[i], other.Pattern, other.Dialect)
		}
	}
	hidden := func(name string) bool { return strings.HasPrefix(name, "$") && d.filter.Matches("_"+name[1:]) }
	if i := slices.IndexFunc(names, hidden); i >= 0 && d.filter.Dialect == topic.MQTT && strings.IndexAny(d.filter.Pattern, "+#") == 0 {
		d.find(status.Dialect, "in the mqtt dialect a leading wildcard skips topics that begin with $, such as %q", names[i])
	}
	for _, miss := range misspellings(d.filter, names) {
		if miss.pattern == miss.name {
			d.find(status.Spelling, "did you mean %q?", miss.name)
		} else {
			d.find(status.Spelling, "did you mean %q? It matches %q", miss.pattern, miss.name)
		}
	}
}

// translations returns what somebody may have meant who thinks in another
// dialect, or in shell patterns, or in NATS's. The likeliest come first.
func translations(f topic.Filter) (others []topic.Filter) {
	add := func(dialect topic.Dialect, pattern string) {
		if other := (topic.Filter{Dialect: dialect, Pattern: pattern}); other != f && !slices.Contains(others, other) {
			others = append(others, other)
		}
	}
	add(topic.MQTT, f.Pattern)
	add(topic.AMQP, f.Pattern)
	add(topic.MQTT, strings.NewReplacer("*", "+", ">", "#").Replace(f.Pattern))
	add(topic.MQTT, strings.NewReplacer(".", "/", "*", "+", ">", "#").Replace(f.Pattern))
	add(topic.AMQP, strings.NewReplacer("/", ".", "+", "*", ">", "#").Replace(f.Pattern))
	if stem := strings.TrimRight(f.Pattern, "/."); stem != "" {
		add(topic.MQTT, stem+"/#")
	}
	// A prefix also reaches reserved and binary topics. A pattern with a space was written
	// for a single frame, whose topic ends at the space.
	beforeSpace, _, _ := strings.Cut(f.Pattern, " ")
	add(topic.Prefix, strings.TrimRight(beforeSpace, "*#+>"))
	return others
}

type misspelling struct {
	pattern, name string
	edits         int
}

// misspellings returns the nearest repairs of a filter that match one of names.
func misspellings(f topic.Filter, names []string) (found []misspelling) {
	const lettersPerEdit, mostEdits = 4, 3
	allowed := min(1+len(strings.Trim(f.Pattern, "+*#/."))/lettersPerEdit, mostEdits)
	typed, seen := strings.ToLower(f.Pattern), map[string]bool{}
	for _, name := range names {
		repaired := topic.Filter{Dialect: f.Dialect, Pattern: repair(f, name)}
		if seen[repaired.Pattern] || max(len(repaired.Pattern)-len(typed), len(typed)-len(repaired.Pattern)) > allowed || !repaired.Matches(name) {
			continue
		}
		seen[repaired.Pattern] = true
		if edits := levenshtein.ComputeDistance(typed, strings.ToLower(repaired.Pattern)); edits <= allowed {
			found = append(found, misspelling{repaired.Pattern, name, edits})
		}
	}
	slices.SortStableFunc(found, func(x, y misspelling) int { return cmp.Compare(x.edits, y.edits) })
	return found[:min(len(found), maxPerReason)]
}

// repair keeps a filter's wildcards, and takes all else from name.
func repair(f topic.Filter, name string) string {
	separator, oneLevel := "/", "+"
	switch f.Dialect {
	case topic.Prefix:
		return name[:min(len(name), len(f.Pattern))]
	case topic.AMQP:
		separator, oneLevel = ".", "*"
	case topic.MQTT:
	}
	if !strings.ContainsAny(f.Pattern, oneLevel+"#") {
		return name
	}
	// A stray separator in front is a slip of its own, and not a level.
	pattern := strings.TrimPrefix(f.Pattern, separator)
	if strings.HasPrefix(name, separator) {
		pattern = separator + pattern
	}
	wanted, levels := strings.Split(pattern, separator), strings.Split(name, separator)
	at := 0
	for i, level := range wanted {
		switch {
		case level == "#":
			at = len(levels) - (len(wanted) - 1 - i)
			continue
		case level != oneLevel && at >= 0 && at < len(levels):
			wanted[i] = levels[at]
		}
		at++
	}
	return strings.Join(wanted, separator)
}
