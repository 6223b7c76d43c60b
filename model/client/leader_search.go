package client

import (
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/wire"
)

// maxMembers bounds the addresses that a search takes from a cluster.
const maxMembers = 16

// leaderSearch chooses which broker to dial next, for a session or an Admin. It
// goes to the leader if a member has named one, and otherwise to each address in
// turn. A single broker is a search with one address.
type leaderSearch struct {
	// given is the caller's addresses, and members those that the cluster gave.
	given, members []string
	turn           int

	term   uint64
	leader string
	// hint is a leader that has yet to be dialled, and redirectedIn the last term
	// in which a hint was followed without a pause.
	hint         string
	redirectedIn uint64

	// misses counts the connections and dials that have ended since found.
	misses int
	// refusal is a member's reason for having no leader, and refusedAt the count of
	// misses when it was given.
	refusal   string
	refusedAt int
}

// addresses returns those that were given, and then those that were learnt.
func (s *leaderSearch) addresses() []string {
	all := slices.Clip(s.given)
	for _, address := range s.members {
		if !slices.Contains(all, address) {
			all = append(all, address)
		}
	}
	return all
}

// next returns the address to dial after a miss.
func (s *leaderSearch) next() string {
	if hint := s.hint; hint != "" {
		s.hint = ""
		return hint
	}
	all := s.addresses()
	s.turn = (s.turn + 1) % len(all)
	return all[s.turn]
}

// hear takes what a member says, on a connection that was dialled to from.
func (s *leaderSearch) hear(frame *wire.Members, from string) {
	s.term, s.leader, s.hint = frame.Term, frame.Leader, ""
	if frame.Leader != from {
		s.hint = frame.Leader
	}
	if len(frame.Addresses) > 0 {
		s.members = frame.Addresses[:min(len(frame.Addresses), maxMembers)]
	}
	if frame.Leader != "" {
		s.refusal = ""
	} else if frame.Refusal != "" && s.refusal == "" {
		s.refusal, s.refusedAt = frame.Refusal, s.misses
	}
}

// found ends the search, at a broker that serves.
func (s *leaderSearch) found() { s.misses, s.refusal, s.hint = 0, "", "" }

// miss counts a failure, and reports whether to dial again without a pause. That
// is allowed once a term, so that members who disagree cannot make a client spin.
func (s *leaderSearch) miss() (redirected bool) {
	s.misses++
	if s.hint == "" || s.redirectedIn == s.term {
		return false
	}
	s.redirectedIn = s.term
	return true
}

// leaderless returns an error once a member has refused, and every other member
// has been tried since.
func (s *leaderSearch) leaderless() error {
	if s.refusal == "" || s.misses-s.refusedAt < len(s.addresses()) {
		return nil
	}
	return s.unavailable()
}

func (s *leaderSearch) unavailable() error {
	return fmt.Errorf("%w: %s", durable.ErrUnavailable, s.refusal)
}
