package access

import (
	"strings"

	"example.com/tandem/model/topic"
)

// Comparing two filters is approximate across dialects, and each function's name
// says which way it may be wrong. No delivery depends on these functions, since
// deliveries are checked topic by topic.

// mayOverlap returns false only if no topic matches both filters.
func mayOverlap(a, b topic.Filter) bool {
	switch {
	case isExact(a):
		return b.Matches(a.Pattern)
	case isExact(b):
		return a.Matches(b.Pattern)
	case skipsReserved(a) && isReserved(b), skipsReserved(b) && isReserved(a):
		return false
	case a.Dialect != b.Dialect || a.Dialect == topic.Prefix:
		return strings.HasPrefix(LiteralPrefix(a), LiteralPrefix(b)) || strings.HasPrefix(LiteralPrefix(b), LiteralPrefix(a))
	}
	left, one := levels(a)
	right, _ := levels(b)
	for ; len(left) > 0 && len(right) > 0; left, right = left[1:], right[1:] {
		if left[0] == "#" || right[0] == "#" {
			return true
		}
		if left[0] != right[0] && left[0] != one && right[0] != one {
			return false
		}
	}
	rest := append(left, right...)
	return len(rest) == 0 || rest[0] == "#"
}

// surelyCovers returns true only if outer matches every topic that inner does.
func surelyCovers(outer, inner topic.Filter) bool {
	switch {
	case isExact(inner):
		return outer.Matches(inner.Pattern)
	case outer.Dialect == topic.Prefix:
		return strings.HasPrefix(LiteralPrefix(inner), outer.Pattern)
	case outer.Dialect != inner.Dialect, skipsReserved(outer) && isReserved(inner):
		return false
	}
	wide, one := levels(outer)
	narrow, _ := levels(inner)
	for ; len(wide) > 0; wide, narrow = wide[1:], narrow[1:] {
		if len(wide) == 1 && wide[0] == "#" {
			return true
		}
		if len(narrow) == 0 || wide[0] != narrow[0] && (wide[0] != one || narrow[0] == "#") {
			return false
		}
	}
	return len(narrow) == 0
}

// levels splits a pattern, and names its dialect's wildcard for one level.
func levels(f topic.Filter) (parts []string, one string) {
	if f.Dialect == topic.AMQP {
		return strings.Split(f.Pattern, "."), "*"
	}
	return strings.Split(f.Pattern, "/"), "+"
}

func firstWildcard(f topic.Filter) int {
	if f.Dialect == topic.AMQP {
		return strings.IndexAny(f.Pattern, "*#")
	}
	return strings.IndexAny(f.Pattern, "+#")
}

func isExact(f topic.Filter) bool { return f.Dialect != topic.Prefix && firstWildcard(f) < 0 }

func isReserved(f topic.Filter) bool { return strings.HasPrefix(f.Pattern, "$") }

func skipsReserved(f topic.Filter) bool { return f.Dialect == topic.MQTT && !isReserved(f) }

// LiteralPrefix returns text that begins every topic that a filter matches.
func LiteralPrefix(f topic.Filter) string {
	if f.Dialect == topic.Prefix || isExact(f) {
		return f.Pattern
	}
	at := firstWildcard(f)
	if f.Pattern[at] == '#' {
		at = max(at-1, 0) // "#" can match no level, and then there is no separator either.
	}
	return f.Pattern[:at]
}
