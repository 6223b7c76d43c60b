package access

import "slices"

// KeyedBit is set in every client ID that is the hash of a key. A secured broker
// takes such an ID only with proof, so a client that has no key, such as a stock
// DEALER, picks one without the bit and cannot pose as a client that has.
const KeyedBit = 1 << 63

// Bounds is the topics that are in every one of some scopes. The zero value
// bounds nothing, so a broker with no rules pays nothing for them.
type Bounds []Scope

// Within returns the bounds that the scopes set together.
func Within(scopes ...Scope) Bounds {
	if scopes = slices.DeleteFunc(scopes, Scope.IsAll); len(scopes) == 0 {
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
