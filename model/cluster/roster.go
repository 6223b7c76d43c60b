package cluster

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/wire"
)

// Member is one broker of a cluster.
type Member struct {
	Name, Address string
	// ID is Raft's name for the member's disk. A new disk has a new ID, so it
	// can never be held to, or break, the promises of the old one. It is zero
	// until the leader has met the member.
	ID    uint64
	Voter bool
}

// Roster is the members, as of an entry of the log.
type Roster struct {
	Index   uint64
	Members []Member
}

func rosterFields(c *wire.Codec, r *Roster) {
	wire.Uint(c, &r.Index)
	wire.List(c, &r.Members, func(c *wire.Codec, m *Member) {
		c.String(&m.Name)
		c.String(&m.Address)
		wire.Uint(c, &m.ID)
		c.Bool(&m.Voter)
	})
}

func (r *Roster) named(name string) *Member {
	if i := slices.IndexFunc(r.Members, func(m Member) bool { return m.Name == name }); i >= 0 {
		return &r.Members[i]
	}
	return nil
}

func (r *Roster) has(id uint64) bool {
	return slices.ContainsFunc(r.Members, func(m Member) bool { return m.ID == id })
}

// without returns a copy that lacks the named member.
func (r *Roster) without(name string) Roster {
	return Roster{Members: slices.DeleteFunc(slices.Clone(r.Members), func(m Member) bool { return m.Name == name })}
}

// with returns a copy in which m is added, or replaces its namesake.
func (r *Roster) with(m Member) Roster {
	next := r.without(m.Name)
	next.Members = append(next.Members, m)
	slices.SortFunc(next.Members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return next
}

func (r *Roster) confState() *pb.ConfState {
	state := &pb.ConfState{AutoLeave: new(false)}
	for _, m := range r.Members {
		if m.Voter {
			state.Voters = append(state.Voters, m.ID)
		} else if m.ID != 0 {
			state.Learners = append(state.Learners, m.ID)
		}
	}
	return state
}

// Origin tells one cluster from another.
type Origin struct {
	// Founders is a hash of the first members' names and addresses.
	Founders uint64
	// Seed is random if the cluster grew from one broker's data, and else zero.
	Seed uint64
}

func originFields(c *wire.Codec, o *Origin) {
	wire.Uint(c, &o.Founders)
	wire.Uint(c, &o.Seed)
}

// founding returns the roster on which founders agree without a message, and its hash.
func founding(members []Member) (roster Roster, hash uint64) {
	for _, m := range members {
		roster = roster.with(Member{Name: m.Name, Address: m.Address, Voter: true})
	}
	for i := range roster.Members {
		roster.Members[i].ID = uint64(i + 1)
	}
	sum := fnv.New64a()
	_, _ = sum.Write(wire.AppendFields(nil, &roster, rosterFields)) // a hash never fails
	return roster, sum.Sum64() | 1
}

// role names what a member is, when leader is the leader's ID.
func (m Member) role(leader uint64) string {
	switch {
	case m.ID == 0:
		return "expected"
	case !m.Voter:
		return "learner"
	case m.ID == leader:
		return "leader"
	default:
		return "follower"
	}
}

// String lists the members, and marks those that do not vote.
func (r *Roster) String() string {
	names := make([]string, len(r.Members))
	for i, m := range r.Members {
		names[i] = m.Name
		if !m.Voter {
			names[i] += " (" + m.role(0) + ")"
		}
	}
	return strings.Join(names, ", ")
}
