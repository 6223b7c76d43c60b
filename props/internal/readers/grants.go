package readers

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/internal/reference"
)

func (t *trial) filters(most int) (list []topic.Filter) {
	for range t.Dice(most + 1) {
		list = append(list, pick(t, t.validFilter(), t.validFilter(), t.validFilter(), access.Everything))
	}
	return list
}

func (t *trial) scope() access.Scope { return access.Scope{Allow: t.filters(3), Deny: t.filters(1)} }

// narrowed returns a filter that plainly matches nothing more than f does. With exact
// set, it has no wildcard left, and so is also a topic.
func (t *trial) narrowed(f topic.Filter, exact bool) topic.Filter {
	if f.Dialect == topic.Prefix {
		f.Pattern += pick(t, "", "a", "/b", ".a")
		return f
	}
	one := map[topic.Dialect]string{topic.MQTT: "+", topic.AMQP: "*"}[f.Dialect]
	var narrow []string
	levels := strings.Split(f.Pattern, separatorOf(f.Dialect))
	for i, level := range levels {
		switch {
		case !exact && t.OneIn(2):
			narrow = append(narrow, level)
		case level == one:
			narrow = append(narrow, pick(t, "a", "b", "ab", "é"))
		case level == "#" && (exact || i == len(levels)-1):
			for range max(t.Dice(3), 1-i) {
				narrow = append(narrow, pick(t, "a", "b", "é"))
			}
		default:
			narrow = append(narrow, level)
		}
	}
	f.Pattern = cmp.Or(strings.Join(narrow, separatorOf(f.Dialect)), f.Pattern)
	return f
}

// samples returns topics that are near the filters, where a wrong comparison would show.
func (t *trial) samples(filters ...topic.Filter) (names []string) {
	for _, f := range filters {
		name := t.narrowed(f, true).Pattern
		names = append(names, name, t.narrowed(f, true).Pattern, "$"+name, t.topic())
	}
	return names
}

func tryScopes(t *trial) {
	scope, other, f := t.scope(), t.scope(), t.validFilter()
	if len(scope.Allow) > 0 && t.OneIn(2) {
		f = t.nearby(pick(t, scope.Allow...))
	}
	touches, covers, toward := scope.Touches(f), scope.Covers(f), scope.Toward(other)
	bounds := access.Within(scope, other)
	for _, name := range t.samples(slices.Concat(scope.Allow, scope.Deny, other.Allow, []topic.Filter{f, f})...) {
		permitted, matched, inOther := reference.Permits(scope, name), reference.Matches(f, name), reference.Permits(other, name)
		t.equal(scope.Permits(name), permitted, "whether %q permits %q", scope, name)
		t.equal(bounds.Permits(name), permitted && inOther, "whether %q and %q together permit %q", scope, other, name)
		t.require(touches || !matched || !permitted, "%q is said not to touch %q, but both have %q", scope, f, name)
		t.require(!covers || !matched || permitted, "%q is said to cover %q, but lacks %q", scope, f, name)
		t.require(!scope.IsAll() || permitted, "%q is said to hold every topic, but lacks %q", scope, name)
		t.require(!inOther || reference.Permits(toward, name) == permitted, "%q toward %q differs from itself on %q", scope, other, name)
	}
	for _, rule := range slices.Concat(toward.Allow, toward.Deny) {
		t.require(scope.IsAll() || other.Touches(rule), "%q toward %q reveals the rule %q", scope, other, rule)
	}
	sameRules := slices.Equal(scope.Allow, other.Allow) && slices.Equal(scope.Deny, other.Deny)
	t.require(scope.Equal(scope) && scope.Equal(other) == sameRules, "%q and %q are compared wrongly", scope, other)
	t.require(access.Bounds{scope}.Equal(access.Bounds{other}) == sameRules, "the bounds %q and %q are compared wrongly", scope, other)
	t.plainComparisons()
}

// nearby returns a valid filter that differs from f in one level, or in its dialect.
func (t *trial) nearby(f topic.Filter) topic.Filter {
	for {
		near, levels := f, strings.Split(f.Pattern, separatorOf(f.Dialect))
		at := t.Dice(len(levels))
		switch word := pick(t, "a", "b", "$s", "+", "*", "#"); t.Dice(4) {
		case 0:
			near.Dialect = topic.Dialect(t.Dice(3))
		case 1:
			levels[at] = word
		case 2:
			levels = append(levels, word)
		default:
			levels = levels[:at+1]
		}
		near.Pattern = strings.Join(levels, separatorOf(f.Dialect))
		if filterFault(near, topic.Limits{}) == nil {
			return near
		}
	}
}

// plainComparisons holds the comparisons to the answers that need no subtlety. Without
// them, one that always said "perhaps" would pass.
func (t *trial) plainComparisons() {
	wide := t.validFilter()
	if wide.Pattern == "" || strings.ContainsAny(wide.Pattern, "+#") && wide.Dialect == topic.AMQP || wide.Dialect == topic.AMQP && strings.Contains(wide.Pattern, "a*") {
		wide = pick(t, topic.Filter{Dialect: topic.AMQP, Pattern: "a.*.#"}, access.Everything)
	}
	narrow, allowed := t.narrowed(wide, false), access.Scope{Allow: []topic.Filter{wide}}
	t.require(allowed.Covers(narrow) && allowed.Touches(narrow), "%q does not cover %q", wide, narrow)
	denied := access.Scope{Allow: []topic.Filter{access.Everything}, Deny: allowed.Allow}
	t.require(!denied.Touches(narrow), "with %q denied, %q is still touched", wide, narrow)

	pair := pick(t, apart...)
	x, y := pair[0], pair[1]
	if t.OneIn(2) {
		x, y = y, x
	}
	t.require(!access.Scope{Allow: []topic.Filter{x}}.Touches(y), "%q touches %q", x, y)
	t.require(access.Scope{Allow: []topic.Filter{access.Everything}, Deny: []topic.Filter{x}}.Covers(y), "denying %q takes from %q", x, y)
}

func mqtt(pattern string) topic.Filter { return topic.Filter{Pattern: pattern} }
func amqp(pattern string) topic.Filter { return topic.Filter{Dialect: topic.AMQP, Pattern: pattern} }
func prefix(pattern string) topic.Filter {
	return topic.Filter{Dialect: topic.Prefix, Pattern: pattern}
}

// apart is pairs of filters that plainly share no topic.
var apart = [][2]topic.Filter{
	{mqtt("a/#"), mqtt("b/#")}, {mqtt("+/a"), mqtt("+/b")}, {mqtt("a/+"), mqtt("a/+/+")}, {mqtt("+/a/#"), mqtt("+/b/#")},
	{mqtt("a/b"), mqtt("+/a")}, {mqtt("#"), mqtt("$s/#")}, {mqtt("+/a"), prefix("$")}, {mqtt("a/#"), prefix("b")},
	{mqtt("a/+"), prefix("ab")}, {mqtt("ab/#"), amqp("aa.#")}, {amqp("*.a"), amqp("*.b")}, {amqp("a.*"), prefix("a/")},
	{prefix("ab"), prefix("aa")}, {amqp("a.b"), mqtt("+/+")},
}

func (t *trial) grant() access.Grant {
	return access.Grant{Publish: t.scope(), Subscribe: t.scope(), Admin: t.scope()}
}

func tryPolicy(t *trial) {
	port := pick(t, machine.XSub, machine.XPub, machine.Pull, machine.Tap)
	written := map[string]*access.Grant{}
	holders := []string{"user ann", "an anonymous client", "unlisted users", "a stock socket", "a request with no token"}
	for _, holder := range holders {
		written[holder] = new(t.grant())
	}
	var fault error
	culprit := pick(t, holders...)
	switch scope := pick(t, &written[culprit].Publish, &written[culprit].Subscribe, &written[culprit].Admin); t.Dice(6) {
	case 0:
		scope.Allow, fault = append(scope.Allow, mqtt("a#")), message.ErrInvalid
	case 1:
		scope.Deny, fault = append(scope.Deny, mqtt("")), message.ErrInvalid
	case 2:
		scope.Allow, scope.Deny = t.filtersOf(128<<10, &fault), nil
	}
	policy := &access.Policy{
		Users:  map[string]access.Grant{"ann": *written["user ann"], "": *written["an anonymous client"]},
		Others: *written["unlisted users"], Web: *written["a request with no token"], Ports: map[machine.Port]access.Grant{port: *written["a stock socket"]},
	}
	err := policy.Check(topic.Limits{})
	t.require(errors.Is(err, fault) && (err == nil || strings.Contains(err.Error(), culprit)), "the rules of %s should give %v, not %v", culprit, fault, err)
	if fault != nil {
		return
	}
	written["user bob"] = written["unlisted users"]
	for _, got := range []access.Grant{policy.User("ann"), policy.User(""), policy.User("bob"), policy.Port(port), policy.HTTP()} {
		t.require(written[got.Holder] != nil, "a grant is held by %q", got.Holder)
		want := *written[got.Holder]
		want.Holder = got.Holder
		t.equal(got, want, "the grant of %s", got.Holder)
	}
	t.verdicts(policy.User("ann"))
	var none *access.Policy
	open := pick(t, none.User("ann"), none.Port(port), none.HTTP())
	t.require(open.Publish.IsAll() && open.Subscribe.IsAll() && open.Admin.IsAll() && none.Check(topic.Limits{}) == nil, "with no rules, a grant is %v", open)
}

var longPattern = strings.Repeat("x", 32<<10)

// filtersOf returns filters that take just the limit on their bytes, each with eight of
// overhead, or else one byte more, for which it sets fault.
func (t *trial) filtersOf(limit int, fault *error) []topic.Filter {
	const overheadBytes = 8
	list := slices.Repeat([]topic.Filter{prefix(longPattern[overheadBytes:])}, limit/len(longPattern))
	if t.OneIn(2) {
		list[0], *fault = prefix(longPattern[overheadBytes-1:]), message.ErrLimit
	}
	return list
}

func (t *trial) verdicts(g access.Grant) {
	name, f := t.topic(), pick(t, t.validFilter(), access.Everything)
	t.equal(g.Sees(name), reference.Sees(g, name), "whether %.100v sees %q", g, name)
	for _, v := range []struct {
		err       error
		permitted bool
	}{
		{g.CheckPublish(name), reference.Permits(g.Publish, name)},
		{g.CheckSubscribe(f), g.Subscribe.Touches(f)},
		{g.CheckRead(f), g.Subscribe.Covers(f)},
		{g.CheckAdmin(f), g.Admin.Covers(f)},
	} {
		named := errors.Is(v.err, message.ErrDenied) && strings.Contains(v.err.Error(), g.Holder)
		t.require(v.permitted && v.err == nil || !v.permitted && named, "for %q or %q, the verdict is %v", name, f, v.err)
	}
}
