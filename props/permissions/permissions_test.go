package permissions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/tandem/model/access"
	"example.com/tandem/model/topic"
)

func TestPermissions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := play(drawPlan(t))
		err := checkWire("the intruder", r.intruder.wiretap, access.Grant{})
		for _, a := range r.actors {
			err = cmp.Or(err, checkWire(a.process.Name(), a.wiretap, r.Grants[a.User]), r.checkSenders(a), r.checkComplete(a))
		}
		if err != nil {
			t.Fatalf("permissions: %v\n%+v", err, r.plan)
		}
	})
}

// permits is the checker's own reading of a scope, so that a fault in the
// model's cannot hide itself.
func permits(scope access.Scope, name string) bool {
	return matches(scope.Allow, name) && !matches(scope.Deny, name)
}

func matches(filters []topic.Filter, name string) bool {
	return slices.ContainsFunc(filters, func(f topic.Filter) bool { return f.Matches(name) })
}

func checkWire(who string, tap wiretap, grant access.Grant) error {
	for _, name := range topics {
		switch {
		case permits(grant.Subscribe, name):
		case tap.saw(payloadFor(name)):
			return fmt.Errorf("%s was sent a message on %s", who, name)
		// A refusal repeats, in quotes, the topic that its receiver asked for.
		case !permits(grant.Publish, name) && tap.saw(string(rune(len(name)))+name):
			return fmt.Errorf("%s was told of %s", who, name)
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
		case !permits(r.Grants[author].Publish, m.Topic):
			return fmt.Errorf("%q got a message through on %s", author, m.Topic)
		case !permits(r.Grants[a.User].Subscribe, m.Topic):
			return fmt.Errorf("%q was given a message on %s", a.User, m.Topic)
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
	readable := r.Grants[a.User].Subscribe
	if a.refused {
		if !slices.ContainsFunc(a.Filters, func(f topic.Filter) bool { return isUseless(f, readable) }) {
			return fmt.Errorf("%q was refused %v, which it may read", a.User, a.Filters)
		}
		return nil
	}
	for _, source := range r.actors {
		want, got := 0, 0
		for _, name := range source.Topics {
			if permits(r.Grants[source.User].Publish, name) && permits(readable, name) && matches(a.Filters, name) {
				want += rounds
			}
		}
		for _, m := range a.received {
			if m.ID.Publisher == source.ID() {
				got++
			}
		}
		if got != want && source.Forges == "" {
			return fmt.Errorf("%s got %d messages from %s, not %d", a.process.Name(), got, source.process.Name(), want)
		}
	}
	return nil
}

func isUseless(filter topic.Filter, readable access.Scope) bool {
	return !slices.ContainsFunc(topics, func(name string) bool { return filter.Matches(name) && permits(readable, name) })
}
