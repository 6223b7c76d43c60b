package permissions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
)

// Name is the property's name in a violation.
const Name = "permissions"

// Suite runs random rules against honest clients, forgers and an intruder, and changes
// rules under running clients.
var Suite = suite.New(suite.Definition[plan]{Name: Name, Draw: drawPlan, Check: plan.check, Run: judge})

func judge(p plan, trial *suite.Trial) *guarantee.Violation {
	if p.Reload != nil {
		return judgeReloads(p, trial)
	}
	r := play(p, trial)
	violated := func(process string, err error) *guarantee.Violation {
		return guarantee.Violated(Name, r.Now(), process, "%v", err)
	}
	if err := checkWire(r.captures[r.intruder.process], access.Grant{}); err != nil {
		return violated(r.intruder.process.Name(), err)
	}
	for _, a := range r.actors {
		if err := cmp.Or(checkWire(r.captures[a.Process], r.grants[a.user]), r.checkSenders(a), r.checkRevoked(a), r.checkComplete(a)); err != nil {
			return violated(a.Name(), err)
		}
	}
	return nil
}

// permits is the checker's own reading of a scope, so that a fault in the
// model's cannot hide itself.
func permits(scope access.Scope, name string) bool {
	return matches(scope.Allow, name) && !matches(scope.Deny, name)
}

func matches(filters []topic.Filter, name string) bool {
	return slices.ContainsFunc(filters, func(f topic.Filter) bool { return f.Matches(name) })
}

func checkWire(captured capture, grant access.Grant) error {
	for _, name := range topics {
		switch {
		case permits(grant.Subscribe, name):
		case captured.saw(payloadFor(name)):
			return fmt.Errorf("it was sent a message on %s", name)
		// A refusal repeats, in quotes, the topic that its receiver asked for.
		case !permits(grant.Publish, name) && captured.saw(string(rune(len(name)))+name):
			return fmt.Errorf("it was told of %s", name)
		}
	}
	return nil
}

func (r *run) checkSenders(a *actor) error {
	for _, m := range a.received {
		_, author, _ := strings.Cut(m.Text(), " from ")
		switch {
		case m.Sender != author:
			return fmt.Errorf("a message from %q names %q as its sender", author, m.Sender)
		case !permits(r.grants[author].Publish, m.Topic):
			return fmt.Errorf("%q got a message through on %s", author, m.Topic)
		case !permits(r.grants[a.user].Subscribe, m.Topic):
			return fmt.Errorf("%q was given a message on %s", a.user, m.Topic)
		}
	}
	return nil
}

// checkRevoked has a link end once the broker no longer vouches for one side. A
// second fault could keep the other side from hearing of that.
func (r *run) checkRevoked(a *actor) error {
	if len(r.Faults) != 1 || r.Faults[0].Kind%faultKinds != revoke {
		return nil
	}
	revoked, end := pick(r.actors, r.Faults[0].Victim), r.Faults[0].at()+lease+max(resume, lease)+lease/2
	for _, m := range a.received {
		if sent := time.Duration(m.Time.UnixNano()); sent > end && (a == revoked) != (m.ID.Publisher == revoked.Model.ID()) {
			return fmt.Errorf("a message of %v crossed a link of %s, which should have ended by %v", sent, revoked.Name(), end)
		}
	}
	return nil
}

// checkComplete keeps the rules from being met by delivering nothing. An
// intrusion is no fault: it must cost its victims nothing.
func (r *run) checkComplete(a *actor) error {
	if len(r.Faults) > 0 {
		return nil
	}
	readable := r.grants[a.user].Subscribe
	if a.refused {
		if !slices.ContainsFunc(a.filters, func(f topic.Filter) bool { return isUseless(f, readable) }) {
			return fmt.Errorf("%q was refused %v, which it may read", a.user, a.filters)
		}
		return nil
	}
	for _, source := range r.actors {
		want, got := 0, 0
		for _, name := range source.topics {
			if permits(r.grants[source.user].Publish, name) && permits(readable, name) && matches(a.filters, name) {
				want += rounds
			}
		}
		for _, m := range a.received {
			if m.ID.Publisher == source.Model.ID() {
				got++
			}
		}
		if got != want && !source.forges {
			return fmt.Errorf("%s got %d messages from %s, not %d", a.Name(), got, source.Name(), want)
		}
	}
	return nil
}

func isUseless(filter topic.Filter, readable access.Scope) bool {
	return !slices.ContainsFunc(topics, func(name string) bool { return filter.Matches(name) && permits(readable, name) })
}
