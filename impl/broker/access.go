package broker

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
)

// Access says who may connect and what they may do. Whatever it does not permit
// is refused. With mutual TLS, and neither Users nor Anonymous, every client with
// a valid certificate may do everything.
type Access struct {
	// Users are the names that clients can log in under.
	Users []User
	// Anonymous, if set, lets in clients that prove no name.
	Anonymous *Permissions

	// A stock socket that proves no user's name has the permissions of its port.
	// XSub, Pull and Tap are what may be published through those ports, and XPub
	// is what may be read. HTTP is what a request with no token may administer.
	XSub, XPub, Pull, Tap, HTTP Topics
}

// User is a name that clients can prove. It becomes their messages' Sender.
type User struct {
	Name string
	// Tokens each prove the name, also as a stock socket's PLAIN password. A user with
	// neither tokens nor keys is proved by a TLS client certificate in that name.
	Tokens []string
	Permissions
	// CurveKeys are public keys, in Z85, each of which proves the name for a stock socket.
	CurveKeys []string
}

// Permissions are the topics on which somebody may act. None implies another.
type Permissions struct {
	Publish, Subscribe, Admin Topics
	// Limits replace those of Config.Limits.PerUser, field by field.
	Limits UserLimits
}

// UserLimits bound what all the clients of one user may hold together. Anonymous
// clients count as one user. Zero leaves a limit at its default, and a negative
// value lifts it.
type UserLimits struct {
	// Connections bounds the clients and stock sockets that are connected at once.
	Connections int
	// Queues bounds the durable subscriptions that the user has created.
	Queues int
	// StoredBytes bounds the bytes that the broker stores on the user's account.
	StoredBytes int64
}

// Topics is those that match a filter in Allow and none in Deny.
type Topics struct {
	Allow, Deny []Filter
}

// Filter is a Pattern for topics in some Dialect, the same type as a client's.
type Filter = topic.Filter

// The dialects of a Filter.
const (
	// MQTT has levels between slashes, + for one and # for the rest. It is the default.
	MQTT = topic.MQTT
	// AMQP has words between dots, * for one and # for any number.
	AMQP = topic.AMQP
	// Prefix is ZeroMQ's byte prefix.
	Prefix = topic.Prefix
)

// AllTopics returns every topic. That is more than the filter "#", which leaves
// out those that begin with $ and the binary ones of stock sockets.
func AllTopics() Topics { return Topics{Allow: []Filter{access.Everything}} }

// scope copies the rules, so that a caller may edit its Access and reload it.
func (t Topics) scope() access.Scope {
	return access.Scope{Allow: slices.Clone(t.Allow), Deny: slices.Clone(t.Deny)}
}

func (p Permissions) grant() access.Grant {
	return access.Grant{
		Publish: p.Publish.scope(), Subscribe: p.Subscribe.scope(), Admin: p.Admin.scope(), Limits: access.Limits(p.Limits),
	}
}

// compile separates the secrets, which stay with the driver, from the rules.
func (a *Access) compile(mutualTLS bool) (*trust.Users, *access.Policy, error) {
	policy := &access.Policy{
		Users: map[string]access.Grant{},
		Ports: map[machine.Port]access.Grant{
			machine.XSub: {Publish: a.XSub.scope()},
			machine.Pull: {Publish: a.Pull.scope()},
			machine.Tap:  {Publish: a.Tap.scope()},
			machine.XPub: {Subscribe: a.XPub.scope()},
		},
		Web: access.Grant{Admin: a.HTTP.scope()},
	}
	if len(a.Users) == 0 && a.Anonymous == nil {
		if !mutualTLS {
			return nil, nil, errors.New("the rules let no client in; add users, or permissions for anonymous clients")
		}
		policy.Others = access.Unrestricted()
		return nil, policy, nil
	}
	roster := &trust.Users{Anonymous: a.Anonymous != nil}
	if a.Anonymous != nil {
		policy.Users[""] = a.Anonymous.grant()
	}
	for _, user := range a.Users {
		tokens := make([]trust.Token, len(user.Tokens))
		for i, token := range user.Tokens {
			tokens[i] = trust.Token(token)
		}
		if err := roster.Add(user.Name, tokens...); err != nil {
			return nil, nil, err
		}
		for _, key := range user.CurveKeys {
			if err := roster.AddKey(user.Name, key); err != nil {
				return nil, nil, err
			}
		}
		policy.Users[user.Name] = user.grant()
	}
	return roster, policy, nil
}

// needCertificates names a user who could never log in.
func (a *Access) needCertificates() error {
	for _, user := range a.Users {
		if len(user.Tokens)+len(user.CurveKeys) == 0 {
			return fmt.Errorf("user %q has no token, and the broker takes no client certificates", user.Name)
		}
	}
	return nil
}
