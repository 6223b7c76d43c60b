package broker

import (
	"fmt"

	"example.com/tandem/model/message"
)

// CheckConnections refuses another connection to a user who has that many already.
func (b *Broker) CheckConnections(user string, held int) error {
	if grant := b.config.Access.User(user); grant.Limits.Connections > 0 && held >= grant.Limits.Connections {
		return fmt.Errorf("%w: %s has its limit of %d connections", message.ErrLimit, grant.Holder, grant.Limits.Connections)
	}
	return nil
}

// Connections counts a user's connected clients, and its stock sockets on every member.
func (b *Broker) Connections(user string) int { return b.users[user].connected + b.sockets[user] }

// CountSocket follows the arrival or the departure of a stock socket that has logged in.
func (b *Broker) CountSocket(user string, change int) {
	if b.sockets == nil {
		b.sockets = map[string]int{}
	}
	b.sockets[user] += change
	if b.sockets[user] == 0 {
		delete(b.sockets, user)
	}
}
