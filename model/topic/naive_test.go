package topic

import (
	"slices"
	"strings"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// naiveMatch restates each dialect's definition with no care for speed, and
// shares no code with the package.
func naiveMatch(filter Filter, topic string) bool {
	if filter.Dialect == Prefix {
		return strings.HasPrefix(topic, filter.Pattern)
	}
	if topic == "" || !utf8.ValidString(topic) || strings.ContainsAny(topic, "+#\x00") {
		return false
	}
	if filter.Dialect == AMQP {
		return filter.Pattern != "" && naiveLevels(strings.Split(filter.Pattern, "."), strings.Split(topic, "."), "*")
	}
	if topic[0] == '$' && strings.ContainsAny(filter.Pattern[:1], "+#") {
		return false
	}
	return naiveLevels(strings.Split(filter.Pattern, "/"), strings.Split(topic, "/"), "+")
}

func naiveLevels(pattern, topic []string, one string) bool {
	switch {
	case len(pattern) == 0:
		return len(topic) == 0
	case pattern[0] == "#":
		return naiveLevels(pattern[1:], topic, one) || len(topic) > 0 && naiveLevels(pattern, topic[1:], one)
	default:
		return len(topic) > 0 && (pattern[0] == one || pattern[0] == topic[0]) && naiveLevels(pattern[1:], topic[1:], one)
	}
}

// Few words, so that filters and topics often meet.
var words = []string{"a", "b", "a", "ab", "", "$a", "é", "*", "a*"}

func joined(separator string, choices ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(choices), 0, 5), func(levels []string) string {
		return strings.Join(levels, separator)
	})
}

var (
	topics = rapid.OneOf(
		joined("/", words...),
		joined(".", words...),
		joined("", "a", "b", "/", ".", "$", "+", "#", "\x00", "\xff"),
	)
	filters = rapid.Custom(func(t *rapid.T) Filter {
		switch dialect := Dialect(rapid.IntRange(0, 2).Draw(t, "dialect")); dialect {
		case MQTT:
			pattern := joined("/", slices.Concat([]string{"+", "+"}, words)...).Draw(t, "pattern")
			if pattern == "" {
				pattern = "#"
			} else if rapid.Bool().Draw(t, "rest") {
				pattern += "/#"
			}
			return Filter{dialect, pattern}
		case AMQP:
			return Filter{dialect, joined(".", slices.Concat([]string{"#", "*", "#"}, words)...).Draw(t, "pattern")}
		default:
			return Filter{dialect, topics.Draw(t, "pattern")}
		}
	})
)
