package access

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// spellings returns every concatenation of up to most parts.
func spellings(most int, parts ...string) []string {
	all := []string{""}
	for from := 0; most > 0; most-- {
		shorter := all[from:]
		from = len(all)
		for _, start := range shorter {
			for _, part := range parts {
				all = append(all, start+part)
			}
		}
	}
	return all
}

var smallTopics = spellings(4, "a", "$", "/", ".", "+")

func smallFilters() (filters []topic.Filter) {
	for _, pattern := range spellings(3, "a", "$", "/", ".", "+", "*", "#") {
		for _, dialect := range []topic.Dialect{topic.MQTT, topic.AMQP, topic.Prefix} {
			f := topic.Filter{Dialect: dialect, Pattern: pattern}
			if (topic.Limits{}).CheckFilter(f) == nil && (dialect != topic.Prefix || !strings.ContainsAny(pattern, "*#")) {
				filters = append(filters, f)
			}
		}
	}
	return filters
}

func TestComparisonsErrOnlyOnTheSafeSide(t *testing.T) {
	filters := smallFilters()
	for _, a := range filters {
		var matched []string
		for _, name := range smallTopics {
			if a.Matches(name) {
				matched = append(matched, name)
			}
		}
		for _, b := range filters {
			apart, covered := !mayOverlap(a, b), surelyCovers(b, a)
			for _, name := range matched {
				if apart && b.Matches(name) || covered && !b.Matches(name) {
					t.Fatalf("%q and %q (apart %t, covered %t) are wrong about %q", a, b, apart, covered, name)
				}
			}
		}
	}
}

func TestTowardKeepsEveryAnswerThatMatters(t *testing.T) {
	rules := rapid.SliceOfN(rapid.SampledFrom(smallFilters()), 0, 6)
	rapid.Check(t, func(t *rapid.T) {
		s := Scope{Allow: append(rules.Draw(t, "allow"), mqtt("+/#")...), Deny: rules.Draw(t, "deny")}
		other := Scope{Allow: rules.Draw(t, "other allow"), Deny: rules.Draw(t, "other deny")}
		told := s.Toward(other)
		for _, name := range smallTopics {
			if other.Permits(name) && told.Permits(name) != s.Permits(name) {
				t.Fatalf("%v differs on %q", told, name)
			}
		}
	})
}

func mqtt(patterns ...string) (filters []topic.Filter) {
	for _, pattern := range patterns {
		filters = append(filters, topic.Filter{Pattern: pattern})
	}
	return filters
}

func TestScopeAgainstFilters(t *testing.T) {
	s := Scope{Allow: mqtt("prices/#", "rooms/+/heat"), Deny: mqtt("prices/internal/#")}
	for pattern, want := range map[string][2]bool{
		"#": {true, false}, "prices/#": {true, false}, "prices/eur/+": {true, true},
		"prices/internal/+": {false, false}, "orders/#": {false, false}, "$SYS/#": {false, false},
		"rooms/1/heat": {true, true}, "rooms/+/heat": {true, true}, "rooms/+/light": {false, false},
	} {
		f := topic.Filter{Pattern: pattern}
		if got := [2]bool{s.Touches(f), s.Covers(f)}; got != want {
			t.Errorf("%s: touches and covers are %v, want %v", pattern, got, want)
		}
	}
	if told := s.Toward(Scope{Allow: mqtt("prices/eur")}); !told.Equal(Scope{Allow: mqtt("prices/#")}) {
		t.Errorf("a reader of prices/eur is told %v", told)
	}
}

func TestWhoeverIsNotListedMayDoNothing(t *testing.T) {
	var open *Policy
	closed := &Policy{Users: map[string]Grant{"ann": Unrestricted()}}
	for _, g := range []Grant{open.User(""), open.Port(machine.XPub), open.HTTP(), closed.User("ann")} {
		if err := errors.Join(g.CheckPublish("\x00"), g.CheckRead(Everything), g.CheckAdmin(Everything)); err != nil {
			t.Error(err)
		}
	}
	for _, g := range []Grant{closed.User(""), closed.User("bob"), closed.Port(machine.XPub), closed.HTTP()} {
		if g.Sees("a") || !errors.Is(g.CheckSubscribe(Everything), message.ErrDenied) {
			t.Errorf("%s has permissions", g.Holder)
		}
	}
}
