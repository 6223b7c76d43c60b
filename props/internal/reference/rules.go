package reference

import (
	"example.com/tandem/model/access"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/suite"
)

// Rule adds a filter to one list of a grant. Its numbers are positions in a suite's
// own lists, modulo their lengths, so that whatever a plan shrinks to makes sense.
type Rule struct {
	Holder uint `json:"holder,omitempty"`
	// Scope is 0 for subscribe, 1 for publish and 2 for admin.
	Scope  uint `json:"scope,omitempty"`
	Filter uint `json:"filter,omitempty"`
	Deny   bool `json:"deny,omitempty"`
}

// DrawRules returns about count rules. They mostly allow, so that most runs have traffic.
func DrawRules(d suite.Dice, count, holders, filters int) (rules []Rule) {
	for range count/2 + d(count) {
		rules = append(rules, Rule{Holder: uint(d(holders)), Scope: suite.Pick[uint](d, 0, 0, 1, 1, 2), Filter: uint(d(filters)), Deny: d.OneIn(6)})
	}
	return rules
}

// Grants returns what the rules grant to each of a number of holders.
func Grants(rules []Rule, holders int, filters []topic.Filter) []access.Grant {
	grants := make([]access.Grant, holders)
	for _, r := range rules {
		grant := &grants[r.Holder%uint(holders)]
		scope := suite.At([]*access.Scope{&grant.Subscribe, &grant.Publish, &grant.Admin}, r.Scope)
		if r.Deny {
			scope.Deny = append(scope.Deny, suite.At(filters, r.Filter))
		} else {
			scope.Allow = append(scope.Allow, suite.At(filters, r.Filter))
		}
	}
	return grants
}
