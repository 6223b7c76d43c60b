package broker

import (
	"fmt"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// usage is what all the clients of one user hold.
type usage struct{ sessions, connected int }

func (b *Broker) addUsage(user string, more usage) {
	total := usage{b.users[user].sessions + more.sessions, b.users[user].connected + more.connected}
	if total == (usage{}) {
		delete(b.users, user)
	} else {
		b.users[user] = total
	}
}

// checkRoom refuses a client for which the broker, or its user, has no room. s is the
// client's session, if it has one. A connection that replaces another needs no room.
func (b *Broker) checkRoom(s *Session, user string) error {
	policy, held, most := b.config.Access, b.users[user], b.config.Clients
	switch grant, crowded := policy.User(user), b.CheckConnections(user, b.Connections(user)); {
	case s != nil && s.conn != nil:
	case crowded != nil:
		b.Cover("broker.user-at-limit")
		return crowded
	case s != nil:
	case b.sessions.Len() >= most:
		return fmt.Errorf("%w: the broker has its limit of %d clients", message.ErrLimit, most)
	case policy.LeavesTooFew(held.sessions, b.sessions.Len(), most):
		return fmt.Errorf("%w: %s has %d clients, and the rest of the broker's limit of %d is kept for others", message.ErrLimit, grant.Holder, held.sessions, most)
	}
	b.mostClients = max(b.mostClients, most)
	return nil
}

func (b *Broker) auditUsers(a *machine.Audit) {
	counted := map[string]usage{}
	for _, s := range b.sessions.All() {
		held := counted[s.Identity]
		held.sessions++
		if s.conn != nil {
			held.connected++
		}
		counted[s.Identity] = held
	}
	for _, s := range b.sessions.All() {
		a.Require(b.users[s.Identity] == counted[s.Identity], "the broker counts each user's clients")
	}
	a.Require(len(b.users) == len(counted), "the broker forgets a user who has no clients")
}
