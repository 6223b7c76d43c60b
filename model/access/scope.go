// Package access decides who may publish, read and administer which topics. It
// knows users by name only: proving a name is the driver's job.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package access

import (
	"slices"

	"example.com/tandem/model/topic"
)

// Everything is the filter that matches any topic, even a reserved or binary one.
var Everything = topic.Filter{Dialect: topic.Prefix}

// Scope is a set of topics: those that match a filter in Allow and none in Deny.
// The zero value is empty. A scope is shared, and so is never changed.
type Scope struct {
	Allow, Deny []topic.Filter
}

var everywhere = Scope{Allow: []topic.Filter{Everything}}

// All returns the scope that holds every topic.
func All() Scope { return everywhere }

// IsEmpty reports whether the scope allows nothing.
func (s Scope) IsEmpty() bool { return len(s.Allow) == 0 }

// IsAll reports whether the scope holds every topic.
func (s Scope) IsAll() bool { return len(s.Deny) == 0 && slices.Contains(s.Allow, Everything) }

// Permits reports whether a topic is in the scope.
func (s Scope) Permits(name string) bool {
	matches := func(rule topic.Filter) bool { return rule.Matches(name) }
	return slices.ContainsFunc(s.Allow, matches) && !slices.ContainsFunc(s.Deny, matches)
}

// Touches returns false only if no topic that filter matches is in the scope.
func (s Scope) Touches(filter topic.Filter) bool {
	return anyRule(s.Allow, mayOverlap, filter) && !anyRule(s.Deny, surelyCovers, filter)
}

// Covers returns true only if every topic that filter matches is in the scope.
// It returns false if the topics are covered only by several rules together.
func (s Scope) Covers(filter topic.Filter) bool {
	return anyRule(s.Allow, surelyCovers, filter) && !anyRule(s.Deny, mayOverlap, filter)
}

// Toward returns a scope that agrees with s on every topic in other, without the
// rules that have no bearing on those topics. The holder of other may be shown the
// result, since it reveals nothing about topics outside that scope.
func (s Scope) Toward(other Scope) Scope {
	if s.IsAll() {
		return s
	}
	apart := func(rule topic.Filter) bool { return !other.Touches(rule) }
	return Scope{
		Allow: slices.DeleteFunc(slices.Clone(s.Allow), apart),
		Deny:  slices.DeleteFunc(slices.Clone(s.Deny), apart),
	}
}

// Equal reports whether two scopes have the same rules.
func (s Scope) Equal(other Scope) bool {
	return slices.Equal(s.Allow, other.Allow) && slices.Equal(s.Deny, other.Deny)
}

func anyRule(rules []topic.Filter, relation func(rule, filter topic.Filter) bool, filter topic.Filter) bool {
	return slices.ContainsFunc(rules, func(rule topic.Filter) bool { return relation(rule, filter) })
}
