package access

import (
	"cmp"

	"example.com/tandem/model/machine"
)

// Limits bound what all the clients of one user may hold together. Anonymous
// clients count as one user.
//
// In a Policy, zero stands for the policy's default and a negative value for no
// limit. Policy.User resolves both, so in the grant that it returns, a limit is
// either positive or zero for none.
type Limits struct {
	// Connections bounds the user's clients and stock sockets that are connected at once.
	Connections int
	// Queues bounds the durable queues that the user has created.
	Queues int
	// StoredBytes bounds the bytes that the broker stores on the user's account.
	StoredBytes int64
}

// resolve fills in the defaults, and gives "no limit" its one spelling.
func (l Limits) resolve(defaults Limits) Limits {
	return Limits{
		Connections: max(0, cmp.Or(l.Connections, defaults.Connections)),
		Queues:      max(0, cmp.Or(l.Queues, defaults.Queues)),
		StoredBytes: max(0, cmp.Or(l.StoredBytes, defaults.StoredBytes)),
	}
}

// reservedShare is the part of a shared limit that no one holder can use up: an eighth.
const reservedShare = 8

// LeavesTooFew reports whether a holder that has some of a limit's places must be refused
// another, to leave room for other holders. Once only the reserved share is free, a place goes
// to a holder that has fewer than are free. Each holder that floods the broker can
// thus take half of what is left, and one that has nothing is refused only at the limit itself.
func (p *Policy) LeavesTooFew(held, taken, limit int) bool {
	free := limit - taken
	return free <= limit/reservedShare && held >= free && p.hasSeveralHolders()
}

func (p *Policy) hasSeveralHolders() bool {
	if !p.HasRules() {
		return false
	}
	holders := len(p.Users)
	for port := machine.XSub; port <= machine.Tap; port++ {
		if !p.Ports[port].SameRights(Grant{}) {
			holders++
		}
	}
	return holders > 1 || !p.Others.SameRights(Grant{})
}
