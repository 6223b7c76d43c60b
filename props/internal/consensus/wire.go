package consensus

import (
	"math"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/piece"
	"example.com/tandem/model/wire"
	"example.com/tandem/sim/world"
)

// streamKey names a broker's end of a connection.
type streamKey struct {
	process *world.Process
	conn    machine.ConnID
}

// stream is a broker's end of a connection on which Tandem's own frames travel.
type stream struct {
	*member
	in, out wire.Splitter
	pieces  piece.Joiner
	// id and peer are from the greetings, and are zero unless it joins two members.
	id, peer uint64
	// asked holds the last committed entry at the arrival of each unanswered request.
	asked map[request]uint64
	// relays says that the rest of it is a gateway's client's bytes, which are not frames.
	relays bool
}

// request is a Manage, by its number, or a backup.
type request struct {
	call   uint64
	backup bool
}

// Observe checks the frames that a broker sends.
func (w *Watcher) Observe(record world.Record) {
	key := streamKey{record.Process, record.Conn}
	switch event, effect := &record.Event, &record.Effect; {
	case event.Kind == machine.Accepted && event.Port == machine.Native, effect.Kind == machine.Dial && effect.Port == machine.Native:
		if m := w.memberOf(record.Process); m != nil && m.Member() != nil {
			w.streams[key] = &stream{member: m, asked: map[request]uint64{}}
		}
	case event.Kind == machine.Received:
		if s := w.streams[key]; s != nil && s.peer == 0 && !s.relays {
			split(&s.in, event.Data, s.received)
		}
	case record.Kind == world.Sent:
		if s := w.streams[key]; s != nil && !s.relays {
			split(&s.out, record.Data, s.sent)
		}
	}
}

// split passes on whole frames. A broker hangs up on one that is malformed, so errors are left to it.
func split(splitter *wire.Splitter, data []byte, take func(wire.Kind, []byte) error) {
	for frame, ok, _ := splitter.Next(&data, math.MaxInt32); ok; frame, ok, _ = splitter.Next(&data, math.MaxInt32) {
		if frame.Flags&wire.FlagCommand == 0 && len(frame.Body) > 0 {
			_ = take(wire.Kind(frame.Body[0]), frame.Body[1:])
		}
	}
}

func (s *stream) received(kind wire.Kind, fields []byte) error {
	switch kind {
	case gateway.KindRelay:
		s.relays = true
	case cluster.KindGreeting:
		return wire.Apply(fields, func(f *cluster.Greeting) { s.peer = f.ID })
	case durable.KindManage:
		return wire.Apply(fields, func(f *durable.Manage) { s.ask(request{call: f.Call}) })
	case wire.KindFetch:
		s.ask(request{backup: true})
	}
	return nil
}

func (s *stream) sent(kind wire.Kind, fields []byte) error {
	switch kind {
	case gateway.KindRelay:
		s.relays = true
	case cluster.KindGreeting:
		return wire.Apply(fields, func(f *cluster.Greeting) { s.id = f.ID })
	case piece.Kind:
		if s.id != 0 { // A trunk has several streams of pieces, and none is Raft's.
			return s.pieces.Add(fields, math.MaxInt32, s.sent)
		}
	case cluster.KindRaft:
		return wire.Apply(fields, s.sentRaft)
	case cluster.KindPage:
		return wire.Apply(fields, func(f *cluster.Page) { s.offer(f.Term, f.Index, f.LogTerm) })
	case durable.KindManaged:
		return wire.Apply(fields, func(f *durable.Managed) { s.answer(request{call: f.Call}) })
	case wire.KindFetched:
		s.answer(request{backup: true})
	}
	return nil
}

func (s *stream) ask(r request) {
	if _, repeated := s.asked[r]; !repeated {
		s.asked[r] = s.watcher.lastCommitted()
	}
}

func (s *stream) answer(r request) {
	if owed := s.asked[r]; s.applied < owed {
		s.failf(FreshReads, "answers from its state at entry %d, though entry %d was committed before it was asked", s.applied, owed)
	}
}

func (s *stream) sentRaft(f *cluster.Raft) {
	kind, p := pb.MessageType(f.Type), s.watcher.promises[s.id]
	switch {
	case kind == pb.MsgPreVote || kind == pb.MsgPreVoteResp && !f.Reject:
		// The term in these is one that nobody has entered.
	case p == nil || p.term < f.Term:
		s.failf(VoteSynced, "sends %v in term %d, which a power loss would make it forget", kind, f.Term)
	case kind == pb.MsgVote:
		s.vote(p, f.Term, s.id)
	case kind == pb.MsgVoteResp && !f.Reject:
		s.vote(p, f.Term, s.peer)
	case kind == pb.MsgAppResp && !f.Reject && f.Index > 0 && p.term == f.Term:
		// Once a later term is synced, its leader may have replaced the entries before
		// they were written. If the old leader commits on this word, commitNext judges that.
		s.acknowledge(p, f)
	case kind == pb.MsgApp:
		previous := f.LogTerm
		s.offer(f.Term, f.Index, previous)
		for i, e := range f.Entries {
			index := f.Index + 1 + uint64(i)
			s.saw(index, previous, e)
			s.offer(f.Term, index, e.Term)
			previous = e.Term
		}
	}
}

// vote checks a vote as it leaves. A later term on the disk serves as well as the vote
// itself, since the member can then never vote in this one again.
func (s *stream) vote(p *promises, term, candidate uint64) {
	switch known := p.votes[term]; {
	case known == 0 && p.term == term:
		s.failf(VoteSynced, "sends its vote in term %d, which a power loss would make it forget", term)
	case known != 0 && known != candidate:
		s.failf(OneVote, "votes for %d and for %d in term %d", known, candidate, term)
	}
	p.votes[term] = candidate
}

// offer notes an entry that the sender shows as the leader of a term.
func (s *stream) offer(term, index, entryTerm uint64) {
	w, key := s.watcher, position{index, term}
	if _, known := w.leaders[term]; !known {
		s.elected(term, s.id) // One read can hold both the winning vote and news of a later term.
	}
	if w.leaders[term].id != s.id {
		s.failf(OneLeader, "sends its log in term %d, which it has not won", term)
	}
	if known := w.offered[key]; known != 0 && known != entryTerm {
		s.failf(LogsMatch, "replaces its own entry %d while it leads in term %d", index, term)
	}
	w.offered[key] = entryTerm
}

// acknowledge checks a follower's word that it has the leader's log up to an index. That
// is one that the leader offered, or else the last that the follower knows to be committed.
func (s *stream) acknowledge(p *promises, f *cluster.Raft) {
	w := s.watcher
	at := position{f.Index, w.offered[position{f.Index, f.Term}]}
	if at.term == 0 && w.founded(f.Index) && f.Index <= w.lastCommitted() {
		at.term = w.commitment(f.Index).term
	}
	if !p.held(at) {
		s.failf(AppendSynced, "acknowledges entry %d in term %d, which a power loss would take from it", f.Index, f.Term)
	}
}
