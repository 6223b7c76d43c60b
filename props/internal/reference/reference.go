// Package reference says which filters match which topics, and what a scope permits,
// in the plainest code that follows the manual. Checkers use it in place of the
// model's own answers, so that a fault in those cannot hide itself.
package reference

import (
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/tandem/model/access"
	"example.com/tandem/model/topic"
)

// IsNative reports whether a name is one that a native client may publish on.
func IsNative(name string) bool {
	return name != "" && utf8.ValidString(name) && !strings.ContainsAny(name, "+#\x00")
}

// Matches reports whether a valid filter matches a topic.
func Matches(f topic.Filter, name string) bool {
	switch {
	case f.Dialect == topic.Prefix:
		return strings.HasPrefix(name, f.Pattern)
	case !IsNative(name) || f.Pattern == "":
		return false
	case f.Dialect == topic.AMQP:
		return matchLevels(strings.Split(f.Pattern, "."), strings.Split(name, "."), "*")
	case name[0] == '$' && (f.Pattern[0] == '+' || f.Pattern[0] == '#'):
		return false
	default:
		return matchLevels(strings.Split(f.Pattern, "/"), strings.Split(name, "/"), "+")
	}
}

func matchLevels(pattern, levels []string, one string) bool {
	switch {
	case len(pattern) == 0:
		return len(levels) == 0
	case pattern[0] == "#":
		return matchLevels(pattern[1:], levels, one) || len(levels) > 0 && matchLevels(pattern, levels[1:], one)
	default:
		return len(levels) > 0 && (pattern[0] == one || pattern[0] == levels[0]) && matchLevels(pattern[1:], levels[1:], one)
	}
}

// MatchesAny reports whether one of the filters matches a topic.
func MatchesAny(filters []topic.Filter, name string) bool {
	return slices.ContainsFunc(filters, func(f topic.Filter) bool { return Matches(f, name) })
}

// Permits reports whether a topic is in a scope.
func Permits(scope access.Scope, name string) bool {
	return MatchesAny(scope.Allow, name) && !MatchesAny(scope.Deny, name)
}

// Sees reports whether a grant's holder may learn that a topic exists.
func Sees(grant access.Grant, name string) bool {
	return Permits(grant.Publish, name) || Permits(grant.Subscribe, name) || Permits(grant.Admin, name)
}
