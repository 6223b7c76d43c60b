package access

import "slices"

// Bounds is the topics that are in every one of some scopes. The zero value
// permits every topic, so a broker with no rules has nothing to check.
type Bounds []Scope

// Within returns the bounds that the scopes set together.
func Within(scopes ...Scope) Bounds {
	scopes = slices.DeleteFunc(scopes, Scope.IsAll)
	if len(scopes) == 0 {
		return nil
	}
	return scopes
}

// Permits reports whether a topic is within the bounds.
func (b Bounds) Permits(name string) bool {
	return !slices.ContainsFunc(b, func(s Scope) bool { return !s.Permits(name) })
}

// Equal reports whether two bounds have the same rules.
func (b Bounds) Equal(other Bounds) bool { return slices.EqualFunc(b, other, Scope.Equal) }
