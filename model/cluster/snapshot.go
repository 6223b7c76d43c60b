package cluster

import (
	"cmp"
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// A snapshot is the ledger's keys, and neither end holds more than a page.
//
//  1. The leader pins a view of its disk and sends it.
//  2. The follower stages the pages, beside a ledger that is still whole.
//  3. Raft accepts the snapshot, and one synced write records that.
//  4. The follower copies the stage over the ledger, again if it is interrupted.

// transfer is a snapshot on its way out.
type transfer struct {
	to     uint64
	link   *peerLink
	cursor *machine.Cursor
	page   Page
	// awaitsStored says that the page has been sent, and its Stored has not come.
	awaitsStored bool
}

// advanceTransfers starts new transfers and ends those whose link has gone. Everything
// that has been applied must have been handed to the disk first.
func (n *node) advanceTransfers() {
	s := n.service
	for _, t := range n.transfers.All() {
		switch {
		case t.link == nil || t.link.conn.Closed():
			n.finish(t, raft.SnapshotFailure)
		case t.cursor == nil && n.applied >= n.roster.Index:
			logTerm, _ := n.Term(n.applied) // Nothing beyond what is applied is compacted.
			view := s.NewToken()
			t.cursor = machine.NewCursor(ledger.First, ledger.End, view)
			t.page = Page{Transfer: view, Term: n.term, Index: n.applied, LogTerm: logTerm, Roster: n.roster}
			s.Log(machine.Info, "sending a snapshot", "member", t.link.peer.Name)
			s.ask(&machine.DiskRequest{Op: machine.DiskPin, View: view}, nil)
			s.ask(t.cursor.Read(s.config.PageBytes), t)
		}
	}
}

func (t *transfer) diskDone(s *Service, result *machine.DiskResult) {
	if s.node.transfers.Get(t.to) != t {
		return // The transfer has ended.
	}
	t.cursor.Advance(result.Pairs)
	t.page.Pairs, t.page.More, t.awaitsStored = result.Pairs, result.More, true
	if !t.link.send(&t.page) {
		s.node.finish(t, raft.SnapshotFailure)
	}
	t.page.Pairs = nil
}

func (c *peerLink) stored(frame *Stored) error {
	s, n := c.service, c.service.node
	if n == nil {
		return nil
	}
	switch t := n.transfers.Get(c.peer.ID); {
	case t == nil || t.page.Transfer != frame.Transfer:
	case frame.Refused:
		n.finish(t, raft.SnapshotFailure)
	case !t.awaitsStored:
	case t.page.More:
		t.page.Number, t.awaitsStored = t.page.Number+1, false
		s.ask(t.cursor.Read(s.config.PageBytes), t)
	default:
		n.finish(t, raft.SnapshotFinish)
	}
	return nil
}

func (n *node) finish(t *transfer, outcome raft.SnapshotStatus) {
	n.endTransfer(t.to)
	n.raft.ReportSnapshot(t.to, outcome)
}

func (n *node) endTransfer(to uint64) {
	if t := n.transfers.Get(to); t != nil {
		n.transfers.Delete(to)
		if t.cursor != nil {
			n.service.ask(&machine.DiskRequest{Op: machine.DiskUnpin, View: t.cursor.View}, nil)
		}
	}
}

func (n *node) endTransfers() {
	for to := range n.transfers.All() {
		n.endTransfer(to)
	}
	if a := n.incoming; a != nil {
		n.incoming = nil
		a.link.conn.Send(&Stored{Transfer: a.page.Transfer, Refused: true})
	}
}

// incoming is a snapshot on its way in, as of its latest page.
type incoming struct {
	link *peerLink
	page Page
}

func (c *peerLink) page(page *Page) error {
	s, n := c.service, c.service.node
	pairs := machine.Changes(page.Pairs)
	if !ledger.IsPage(pairs) {
		return fmt.Errorf("%w: a snapshot's page holds more than a ledger's pairs", wire.ErrMalformed)
	}
	if n == nil || !n.expects(c, page) {
		c.conn.Send(&Stored{Transfer: page.Transfer, Refused: true})
		return nil
	}
	var changes machine.Changes
	if page.Number == 0 {
		changes.Add(machine.DeleteRange, []byte(stagePrefix), []byte(stageEnd))
	}
	for pair, ok := pairs.Next(); ok; pair, ok = pairs.Next() {
		changes.Add(machine.Put, append([]byte(stagePrefix), pair.Key...), pair.Value)
	}
	page.Pairs = nil
	n.incoming = &incoming{link: c, page: *page}
	n.postponeElection()
	s.write(changes, false, n.incoming)
	return nil
}

func (n *node) expects(c *peerLink, page *Page) bool {
	n.handleReady()
	if n.installing || page.Term != n.term || c.peer.ID != n.leader {
		return false
	}
	a := n.incoming
	return page.Number == 0 || a != nil && a.link == c && a.page.Transfer == page.Transfer && a.page.Number+1 == page.Number
}

func (a *incoming) diskDone(s *Service, _ *machine.DiskResult) {
	n, page := s.node, &a.page
	if n.incoming != a {
		a.link.conn.Send(&Stored{Transfer: page.Transfer, Refused: true})
		return
	}
	a.link.conn.Send(&Stored{Transfer: page.Transfer})
	if page.More {
		return
	}
	_ = n.raft.Step(&pb.Message{
		Type: new(pb.MsgSnap), From: new(a.link.peer.ID), To: new(n.id), Term: new(page.Term),
		Snapshot: snapshotAt(page.Index, page.LogTerm, &page.Roster),
	})
	n.handleReady()
	n.incoming = nil
	if !n.installing {
		var changes machine.Changes
		changes.Add(machine.Reclaim, []byte(stagePrefix), []byte(stageEnd))
		s.write(changes, false, nil)
	}
}

// accept puts the staged snapshot in the place of the log.
func (n *node) accept(snapshot *pb.Snapshot, changes *machine.Changes) {
	n.base, n.baseTerm = snapshot.GetMetadata().GetIndex(), snapshot.GetMetadata().GetTerm()
	n.roster, n.installing = n.incoming.page.Roster, true
	n.origin = cmp.Or(n.incoming.link.peer.Origin, n.origin) // The leader may have been blank when it sent its greeting.
	n.entries, n.bytes = nil, 0
	changes.Add(machine.DeleteRange, []byte(logPrefix), []byte(logEnd))
}

// installer copies the stage over the ledger.
type installer struct {
	record record
	cursor *machine.Cursor
}

func (s *Service) install(r record) {
	s.Cover("cluster.installing")
	s.Log(machine.Info, "installing a snapshot")
	s.queues.Unload()
	var changes machine.Changes
	changes.Add(machine.Reclaim, []byte(ledger.First), []byte(ledger.End))
	s.write(changes, false, nil)
	i := &installer{record: r, cursor: machine.NewCursor(stagePrefix, stageEnd, 0)}
	s.ask(i.cursor.Read(s.config.PageBytes), i)
}

func (i *installer) diskDone(s *Service, result *machine.DiskResult) {
	i.cursor.Advance(result.Pairs)
	var changes machine.Changes
	for pair, ok := result.Pairs.Next(); ok; pair, ok = result.Pairs.Next() {
		changes.Add(machine.Put, pair.Key[len(stagePrefix):], pair.Value)
	}
	if result.More {
		s.write(changes, false, nil)
		s.ask(i.cursor.Read(s.config.PageBytes), i)
		return
	}
	i.record.installing = false
	i.record.put(&changes)
	changes.Add(machine.Reclaim, []byte(stagePrefix), []byte(stageEnd))
	s.write(changes, true, nil)
	s.queues.Load()
}
