package access

import (
	"fmt"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// KeyedBit is set in every client ID that is the hash of a key. A secured broker
// takes such an ID only with proof, so a client that has no key, such as a stock
// DEALER, picks one without the bit and cannot pose as a keyed client.
const KeyedBit = 1 << 63

// Grant is what one holder may do. The zero value permits nothing.
type Grant struct {
	// Holder names a user or a port in refusals.
	Holder                    string
	Publish, Subscribe, Admin Scope
	// Limits is for users only. Ports have none.
	Limits Limits
}

// Unrestricted returns the grant that permits everything.
func Unrestricted() Grant { return Grant{Publish: All(), Subscribe: All(), Admin: All()} }

// Sees reports whether the holder may learn that a topic exists.
func (g Grant) Sees(name string) bool {
	return g.Subscribe.Permits(name) || g.Publish.Permits(name) || g.Admin.Permits(name)
}

// CheckPublish refuses a topic that the holder may not publish on.
func (g Grant) CheckPublish(name string) error {
	return g.verdict(g.Publish.Permits(name), "publish on", name)
}

// CheckSubscribe refuses a filter that could never bring the holder a message. A
// filter that is wider than the grant passes, and each topic is checked later.
func (g Grant) CheckSubscribe(filter topic.Filter) error {
	return g.verdict(g.Subscribe.Touches(filter), "subscribe to", filter.String())
}

// CheckRead refuses a filter unless the holder may read all that it matches.
func (g Grant) CheckRead(filter topic.Filter) error {
	return g.verdict(g.Subscribe.Covers(filter), "read all of", describe(filter))
}

// CheckAdmin refuses a filter unless the holder administers all that it matches.
func (g Grant) CheckAdmin(filter topic.Filter) error {
	return g.verdict(g.Admin.Covers(filter), "administer", describe(filter))
}

func describe(filter topic.Filter) string {
	if filter == Everything {
		return "every topic"
	}
	return filter.String()
}

func (g Grant) verdict(permitted bool, action, subject string) error {
	if permitted {
		return nil
	}
	return fmt.Errorf("%w: %s may not %s %q", message.ErrDenied, g.Holder, action, subject)
}

// Policy is a broker's rules. The zero value permits nothing. A nil Policy
// has no rules, and permits everything.
type Policy struct {
	// Users is by verified name. The empty name is for clients that have none.
	Users map[string]Grant
	// Others is for clients that are not among Users.
	Others Grant
	// Ports is for stock sockets that have no name.
	Ports map[machine.Port]Grant
	// Web is for HTTP requests that carry no token.
	Web Grant
	// Credentials, unless it is nil, lists by name every Login.Credential that is valid.
	Credentials map[string][]uint64
	// Limits is the default for every user.
	Limits Limits
	// Open says that the policy has no rules, and is there only for its Limits.
	Open bool
}

// HasRules reports whether the policy can refuse anybody a topic.
func (p *Policy) HasRules() bool { return p != nil && !p.Open }

// User returns the grant for an Event's Identity.
func (p *Policy) User(identity string) Grant {
	if p == nil {
		return Unrestricted()
	}
	grant, listed := p.Users[identity]
	if !listed {
		grant = p.Others
	}
	if p.Open {
		grant = Unrestricted()
	}
	grant.Limits = grant.Limits.resolve(p.Limits)
	if identity == "" {
		return grant.heldBy("an anonymous client")
	}
	return grant.heldBy("user " + identity)
}

// Port returns the grant for the stock sockets on one kind of port that have no name.
func (p *Policy) Port(port machine.Port) Grant {
	if !p.HasRules() {
		return Unrestricted()
	}
	return p.Ports[port].heldBy("a stock socket")
}

// HTTP returns the grant for a request with no token.
func (p *Policy) HTTP() Grant {
	if !p.HasRules() {
		return Unrestricted()
	}
	return p.Web.heldBy("a request with no token")
}

func (g Grant) heldBy(holder string) Grant {
	g.Holder = holder
	return g
}
