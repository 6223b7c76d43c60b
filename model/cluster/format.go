package cluster

import (
	"fmt"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

// No member is ever sent a command or a snapshot that it could not read. The log puts
// changes of format and of roster in one order, and the leader proposes neither while the
// other may be on its way:
//
//   - The queues change format only once every member with an ID knows the new one.
//   - A member is given an ID only if it knows the format of all that is in the log.

// CommandFormat returns the first ledger format that has a command.
func CommandFormat(command []byte) uint64 { return ledger.CommandFormat(command) }

// knownFormat returns the newest ledger format that the sender of a greeting knows.
func (f *Greeting) knownFormat() uint64 { return max(f.Format, 1) }

// Format implements queue.Log. A member that has not been heard from counts as format 1, and
// so does one that an entry which is not yet applied may be adding.
func (s *Service) Format() uint64 {
	n := s.node
	if n == nil || n.applied < n.changing || s.TermAt(n.applied) != n.term {
		return 1
	}
	lowest := s.self.knownFormat()
	for _, m := range n.roster.Members {
		if m.ID != 0 {
			lowest = min(lowest, max(s.formatOf(m), 1))
		}
	}
	return lowest
}

// formatOf returns the newest format that a member has said it knows, or zero if it has not
// been heard from in this incarnation.
func (s *Service) formatOf(m Member) uint64 {
	switch c, d := s.route(m.ID), s.dialers.Get(m.Name); {
	case m.ID == s.self.ID:
		return s.self.knownFormat()
	case c != nil:
		return c.peer.knownFormat()
	case d != nil && (d.greetedID == m.ID || m.ID == 0):
		return d.greetedFormat
	}
	return 0
}

// checkFormat notes which format a peer knows, and refuses one that could not read this
// member's ledger.
func (s *Service) checkFormat(peer *Greeting) error {
	if d := s.dialers.Get(peer.Name); d != nil {
		d.greetedID, d.greetedFormat = peer.ID, peer.knownFormat()
	}
	if used := s.queues.Format(); peer.knownFormat() < used {
		return fmt.Errorf("%w: the cluster's data is in format %d, and member %s knows only format %d; upgrade Tandem on that member",
			message.ErrVersion, used, peer.Name, peer.knownFormat())
	}
	return nil
}

// followFormat closes the links that a change of the ledger's format has made useless.
func (s *Service) followFormat() {
	if s.format == s.queues.Format() {
		return
	}
	s.format = s.queues.Format()
	for _, c := range s.links.All() {
		if c.peer != nil && c.peer.knownFormat() < s.format {
			c.conn.Close(s.checkFormat(c.peer))
		}
	}
}

// canFollow reports whether a peer could read the ledger, and all that has been proposed since.
func (n *node) canFollow(peer *Greeting) bool {
	known := peer.knownFormat()
	if known >= ledger.Format {
		return true
	}
	tooNew := func(e *pb.Entry) bool { return e.GetType() == pb.EntryNormal && CommandFormat(e.GetData()) > known }
	return known >= n.service.queues.Format() && !slices.ContainsFunc(n.entries[n.applied-n.base:], tooNew) && !slices.ContainsFunc(n.gathered, tooNew)
}
