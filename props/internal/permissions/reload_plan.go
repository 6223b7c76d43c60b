package permissions

import (
	"math/rand/v2"
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
)

// reloading makes a plan's run one in which the rules change under running clients.
type reloading struct {
	Changes []change `json:"changes,omitempty"`
	// Habits has one for each client, in turn.
	Habits []habit `json:"habits,omitempty"`
	// Cluster has three members. Open has no rules until the first change.
	Cluster bool `json:"cluster,omitempty"`
	Open    bool `json:"open,omitempty"`
	// Flood has one user start more clients than the broker takes. Limit, if set, is that user's.
	Flood bool  `json:"flood,omitempty"`
	Limit uint8 `json:"limit,omitempty"`
}

// change is how one reload's rules differ from the plan's, so the next reload undoes it.
type change struct {
	Milliseconds uint8  `json:"late_ms,omitempty"`
	Add          []rule `json:"add,omitempty"`
	// The rest are lists of users, who lose their right to subscribe, their right to
	// publish, the second of their two tokens, or their place among the users.
	Blind   []uint `json:"no_subscribe,omitempty"`
	Mute    []uint `json:"no_publish,omitempty"`
	Rotate  []uint `json:"one_token,omitempty"`
	Removed []uint `json:"removed,omitempty"`
}

type habit struct {
	// Released does not know Revoke. Deaf ignores the broker from the first change on.
	Released bool `json:"released,omitempty"`
	Deaf     bool `json:"deaf,omitempty"`
	// Slow reads nothing until after the last change.
	Slow        bool `json:"slow,omitempty"`
	SecondToken bool `json:"second_token,omitempty"`
	// Consumes counts from 1 among the topics, for a client that has a queue.
	Consumes uint `json:"consumes,omitempty"`
}

// The users beside the plan's. Members log in as root. The stock ports have the rights of
// portUser, and ops administers everything until the first change.
const (
	root       = "root"
	ops        = "ops"
	flooder    = "flooder"
	pushUser   = "hook"
	portUser   = "cy"
	firstToken = 1
	// secondToken is the credential that a change can withdraw.
	secondToken = 2
)

const (
	maxChanges  = 2
	firstChange = 4500 * time.Millisecond
	changePause = 1500 * time.Millisecond
)

// era is the time for which one policy is in force. A nil policy has no rules.
type era struct {
	from, until time.Duration
	policy      *access.Policy
}

func (p plan) eras() []era {
	eras := []era{{until: time.Hour, policy: p.policy(change{})}}
	eras[0].policy.Users[ops] = access.Unrestricted()
	if p.Reload.Open {
		eras[0].policy = nil
	}
	for i, c := range p.Reload.Changes[:min(len(p.Reload.Changes), maxChanges)] {
		at := firstChange + time.Duration(i)*changePause + time.Duration(c.Milliseconds)*time.Millisecond
		eras[i].until = at
		eras = append(eras, era{from: at, until: time.Hour, policy: p.policy(c)})
	}
	return eras
}

func (p plan) policy(c change) *access.Policy {
	p.Rules = slices.Concat(p.Rules, c.Add)
	policy := &access.Policy{Users: p.grants(), Credentials: map[string][]uint64{root: {0}, ops: {0}, flooder: {0}, pushUser: {0}}}
	policy.Users[root] = access.Unrestricted()
	policy.Users[flooder] = access.Grant{Limits: access.Limits{Connections: int(p.Reload.Limit)}}
	for _, user := range users {
		grant, among := policy.Users[user], func(list []uint) bool { return slices.Contains(pickEach(users, list), user) }
		if among(c.Blind) {
			grant.Subscribe = access.Scope{}
		}
		if among(c.Mute) {
			grant.Publish = access.Scope{}
		}
		policy.Users[user] = grant
		switch {
		case among(c.Removed):
			delete(policy.Users, user)
		case among(c.Rotate):
			policy.Credentials[user] = []uint64{firstToken}
		default:
			policy.Credentials[user] = []uint64{firstToken, secondToken}
		}
	}
	stock := policy.Users[portUser]
	policy.Users[pushUser] = access.Grant{Subscribe: stock.Subscribe, Admin: access.All()}
	policy.Ports = map[machine.Port]access.Grant{machine.Pull: {Publish: stock.Publish}, machine.XPub: {Subscribe: stock.Subscribe}}
	return policy
}

func drawReloading(dice *rand.Rand, clients int) *reloading {
	oneIn := func(n int) bool { return dice.IntN(n) == 0 }
	perhapsAUser := func() []uint {
		if oneIn(3) {
			return []uint{dice.UintN(uint(len(users)))}
		}
		return nil
	}
	r := &reloading{Cluster: oneIn(4), Open: oneIn(10), Flood: oneIn(8), Limit: uint8(dice.IntN(3))}
	for range 1 + dice.IntN(maxChanges) {
		c := change{Milliseconds: uint8(dice.IntN(256)), Blind: perhapsAUser(), Mute: perhapsAUser(), Rotate: perhapsAUser(), Removed: perhapsAUser()}
		for range dice.IntN(5) {
			c.Add = append(c.Add, rule{User: dice.UintN(uint(len(users))), Filter: dice.UintN(uint(len(filters))), Publish: oneIn(2), Deny: !oneIn(4)})
		}
		r.Changes = append(r.Changes, c)
	}
	for range clients {
		h := habit{Released: oneIn(4), Deaf: oneIn(5), Slow: oneIn(5), SecondToken: oneIn(2)}
		if oneIn(3) {
			h.Consumes = 1 + dice.UintN(uint(len(topics)))
		}
		r.Habits = append(r.Habits, h)
	}
	return r
}
