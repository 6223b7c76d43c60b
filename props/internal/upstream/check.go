package upstream

import (
	"maps"
	"slices"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/suite"
)

// expectation is what a step lets a publisher that stays connected hear.
type expectation struct {
	// subscriptions is exactly those that it must hear, unless repeats lets it hear more.
	subscriptions []string
	repeats       bool
	// unsteady, if set, picks the holders whose prefixes may lapse within the step. It is given
	// nil for the native client and its queues.
	unsteady func(holder *socket) bool
}

// claim is one holder's want of one prefix.
type claim struct {
	holder *socket
	prefix string
}

func (r *run) realmOf(user string) string {
	if r.rules == nil || user == root {
		return ""
	}
	return suite.At(realms, r.rules.Realms[slices.Index(users[:], user)])
}

func (r *run) permits(user, name string) bool { return strings.HasPrefix(name, r.realmOf(user)) }

// touches reports whether a message that matches a prefix may have a topic in the user's realm.
func (r *run) touches(user, prefix string) bool {
	realm := r.realmOf(user)
	return realm != nowhere && (strings.HasPrefix(prefix, realm) || strings.HasPrefix(realm, prefix))
}

func (r *run) isValid(login access.Login) bool {
	return login.Credential < 2 || !r.rules.OneKey[slices.Index(users[:], login.User)]
}

func (r *run) hasRoom(user string) bool {
	held := 0
	for _, k := range r.dialled {
		if k.connected && k.login.User == user {
			held++
		}
	}
	return user == "" || r.plan.Limit == 0 || r.rules == nil || held < int(r.plan.Limit)
}

func (r *run) claims() (all []claim) {
	for _, k := range r.sinks {
		for _, prefix := range prefixes {
			if k.prefixes[prefix] && r.touches(k.login.User, prefix) {
				all = append(all, claim{k, prefix})
			}
		}
	}
	for i, filter := range filters {
		if _, subscribed := r.subscriptions[i]; subscribed || r.queues[i] {
			all = append(all, claim{nil, filter.prefix})
		}
	}
	return all
}

// take plays a step, and then checks every socket.
func (r *run) take(step func() expectation) {
	before, everybody := r.claims(), slices.Concat(r.publishers, r.sinks)
	for _, k := range everybody {
		k.conn, k.seen = k.Conn, len(k.Received)
	}
	expected := step()
	r.Run(promptly)
	for _, k := range everybody {
		if k.connected != (k.Conn != 0) {
			r.trial.Failf(LoggedIn, k.Process.Name(), "that it is connected as %+v is %t, and should not be", k.login, k.Conn != 0)
		}
	}
	steady := slices.DeleteFunc(r.claims(), func(c claim) bool {
		return !slices.Contains(before, c) || expected.unsteady != nil && expected.unsteady(c.holder)
	})
	for _, p := range r.publishers {
		if p.connected {
			r.checkAskedFor(p)
		}
		if p.connected && p.Conn == p.conn {
			r.checkHeard(p, expected, steady)
		}
	}
}

func changeOf(frames [][]byte) (prefix string, wanted bool) {
	return string(frames[0][1:]), frames[0][0] == 1
}

// checkAskedFor goes through all that a publisher has heard, as its socket would.
func (r *run) checkAskedFor(p *socket) {
	asked, wanted := map[string]bool{}, map[string]bool{}
	for _, frames := range p.Received {
		switch prefix, on := changeOf(frames); {
		case on:
			asked[prefix] = true
		case !asked[prefix]:
			r.trial.Failf(Forwarded, p.Process.Name(), "it got a cancel for %q, which it had not been asked for", prefix)
		default:
			delete(asked, prefix)
		}
	}
	for _, c := range r.claims() {
		if r.touches(p.login.User, c.prefix) {
			wanted[c.prefix] = true
		}
	}
	if !maps.Equal(asked, wanted) {
		r.trial.Failf(Forwarded, p.Process.Name(), "it is asked for %q, and should be for %q", slices.Sorted(maps.Keys(asked)), slices.Sorted(maps.Keys(wanted)))
	}
}

// checkHeard looks at what a publisher has heard in this step.
func (r *run) checkHeard(p *socket, expected expectation, steady []claim) {
	var heard []string
	for _, frames := range p.Received[p.seen:] {
		prefix, on := changeOf(frames)
		if on {
			heard = append(heard, prefix)
		} else if r.touches(p.login.User, prefix) && slices.ContainsFunc(steady, func(c claim) bool { return c.prefix == prefix }) {
			r.trial.Failf(Forwarded, p.Process.Name(), "it got a cancel for %q, which was wanted throughout", prefix)
		}
	}
	due := slices.DeleteFunc(slices.Clone(expected.subscriptions), func(prefix string) bool { return !r.touches(p.login.User, prefix) })
	if !expected.repeats && !slices.Equal(heard, due) {
		r.trial.Failf(Forwarded, p.Process.Name(), "it heard the subscriptions %q, and should have heard %q", heard, due)
	}
}

// checkLastValues has a new subscriber get each publisher's answers, as far as both have the rights.
func (r *run) checkLastValues(who, user string, filter topic.Filter, got []message.Message) {
	for _, p := range r.publishers {
		for _, name := range cached {
			arrived := slices.ContainsFunc(got, func(m message.Message) bool { return m.Topic == name && string(m.Payload) == p.Process.Name() })
			permitted := r.permits(user, name) && r.permits(p.login.User, name)
			if arrived && !permitted {
				r.trial.Failf(LoggedIn, who, "it got %q from %s, which the rules forbid", name, p.Process.Name())
			} else if !arrived && permitted && p.connected && filter.Matches(name) {
				r.trial.Failf(Forwarded, who, "it subscribed to %v, and did not get the last value of %q from %s", filter, name, p.Process.Name())
			}
		}
	}
}

func (r *run) checkSenders(got []message.Message) {
	for _, m := range got {
		if !slices.ContainsFunc(r.publishers, func(p *socket) bool { return p.Process.Name() == string(m.Payload) && p.login.User == m.Sender }) {
			r.trial.Failf(LoggedIn, "native", "a message from %s has the sender %q", m.Payload, m.Sender)
		}
	}
}
