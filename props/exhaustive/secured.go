package exhaustive

import (
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/explore"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/permissions"
)

// The users of the secured casts. The writer may publish on any topic, the reader may read
// only the topic "a", and the intruder may do nothing.
const writer, reader, intruder = "writer", "reader", "intruder"

// secret is a topic of which only the writer and the broker may know.
const secret = "top-secret"

func securedTargets() (targets []*explore.Target) {
	rules := &access.Policy{Users: map[string]access.Grant{
		writer: {Publish: access.All()},
		reader: {Subscribe: access.Scope{Allow: subscribe.Filters}},
	}}
	as := func(user string, a actor) actor {
		a.user = user
		return a
	}
	var (
		publishSecret = client.Call{Op: opPublish, Topic: secret}
		honest        = as(writer, publisher(register, publishSecret, publish, leave))
		curious       = as(reader, subscriber(client.Call{Op: client.OpSubscribe, Filters: []topic.Filter{{Pattern: "#"}}}))
	)
	for _, mode := range []message.Mode{message.Direct, message.Routing} {
		targets = append(targets,
			target("secured-fault", "a publisher sends on two topics and closes; a subscriber to both may read only one; one reset or broker restart at any point",
				setup{mode: mode, cast: []actor{honest, curious}, faults: 1, rules: rules}),
			target("secured-intruder", "the same two with no fault, and a client with no rights that registers and publishes",
				setup{mode: mode, cast: []actor{honest, curious, as(intruder, publisher(register, publish))}, rules: rules}))
	}
	return targets
}

// users returns the name that each process proves, or nil.
func (s *setup) users() (users []string) {
	if s.rules != nil {
		users = append(users, "")
		for _, a := range s.cast {
			users = append(users, a.user)
		}
	}
	return users
}

// permitted narrows a call to what its user may have. The live checkers, which know
// nothing of permissions, then demand those messages and forbid all others.
func (a *actor) permitted(call client.Call) client.Call {
	if a.user == reader && call.Op == client.OpSubscribe {
		call.Filters = subscribe.Filters
	}
	return call
}

// checkSecrecy runs at every step of the search, since a client that discards what it
// should never have been sent ends in the same state as one that was sent nothing.
func (s *system) checkSecrecy(from int, m *interned) {
	if s.setup.rules != nil && m.to != 0 && s.setup.cast[m.to-1].user != writer && strings.Contains(m.data, secret) {
		panic(guarantee.Violated(permissions.Name, 0, s.name(from), "%s is told of the topic %q", s.name(m.to), secret))
	}
}

func (s *system) checkSender(index int, d *client.Delivery) {
	if s.setup.rules != nil && d.Event.Kind == 0 && d.Message.Sender != writer {
		panic(guarantee.Violated(permissions.Name, 0, s.name(index), "a message names %q as its sender", d.Message.Sender))
	}
}
