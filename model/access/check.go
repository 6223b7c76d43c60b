package access

import (
	"fmt"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
)

// maxScopeBytes bounds one scope's rules, so that two of them fit a frame beside
// a subscription's filters.
const maxScopeBytes = 128 << 10

// Check returns an error that names the first unusable rule and its holder.
func (p *Policy) Check(limits topic.Limits) error {
	if p == nil {
		return nil
	}
	grants := []Grant{p.Others.heldBy("unlisted users"), p.HTTP()}
	for _, name := range ordered.SortedKeys(p.Users) {
		grants = append(grants, p.User(name))
	}
	for port := machine.XSub; port <= machine.Tap; port++ {
		grants = append(grants, p.Port(port))
	}
	for _, g := range grants {
		for _, scope := range []Scope{g.Publish, g.Subscribe, g.Admin} {
			if err := scope.check(limits); err != nil {
				return fmt.Errorf("the permissions of %s: %w", g.Holder, err)
			}
		}
	}
	return nil
}

func (s Scope) check(limits topic.Limits) error {
	const ruleOverheadBytes = 8
	total := 0
	for _, rules := range [][]topic.Filter{s.Allow, s.Deny} {
		for _, rule := range rules {
			if err := limits.CheckFilter(rule); err != nil {
				return err
			}
			total += len(rule.Pattern) + ruleOverheadBytes
		}
	}
	if total > maxScopeBytes {
		return fmt.Errorf("%w: the rules take %d bytes; the limit is %d", topic.ErrLimit, total, maxScopeBytes)
	}
	return nil
}
