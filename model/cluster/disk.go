package cluster

import (
	"encoding/binary"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// request is a disk request in progress.
type request struct {
	token uint64
	next  continuation
	// responses is what Raft may send once this request and all before it have succeeded.
	responses []*pb.Message
}

// continuation is what follows a request that has succeeded.
type continuation interface {
	diskDone(s *Service, result *machine.DiskResult)
}

func (s *Service) ask(r *machine.DiskRequest, next continuation) {
	s.awaited.Push(request{token: s.AskDisk(r, s), next: next})
}

func (s *Service) write(changes machine.Changes, sync bool, next continuation) {
	s.ask(&machine.DiskRequest{Op: machine.DiskWrite, Changes: changes, Sync: sync}, next)
}

// Done implements machine.Waiter. It leaves recovery from a failure to the queues,
// which have seen the result already and will call Start again.
func (s *Service) Done(event machine.Event) {
	result := event.Disk
	if s.awaited.Len() == 0 || s.awaited.At(0).token != result.Token {
		return // The request was made before the last Stop.
	}
	done := s.awaited.Pop()
	if result.Failure != "" {
		s.Stop()
		return
	}
	if done.next != nil {
		done.next.diskDone(s, result)
	}
	if s.node != nil {
		s.node.send(done.responses...)
	}
}

// Stop implements queue.Log. The member is as good as down until it has read
// its disk again, and says nothing that rested on an unfinished write.
func (s *Service) Stop() {
	n := s.node
	s.node, s.awaited, s.space.restUntil = nil, ordered.Ring[request]{}, machine.Never
	if n != nil {
		n.endTransfers()
	}
}

// Start implements queue.Log.
func (s *Service) Start(applied uint64) {
	if !s.stopped {
		l := &loader{applied: applied, cursor: machine.NewCursor(RecordKey, logEnd, 0)}
		s.ask(l.cursor.Read(s.config.PageBytes), l)
	}
}

// reload starts again from what has been handed to the disk.
func (s *Service) reload() {
	s.queues.Unload()
	s.queues.Load()
}

// loader reads the record and the log.
type loader struct {
	storage
	applied uint64
	cursor  *machine.Cursor
}

func (l *loader) diskDone(s *Service, result *machine.DiskResult) {
	l.cursor.Advance(result.Pairs)
	var err error
	for pair, ok := result.Pairs.Next(); ok && err == nil; pair, ok = result.Pairs.Next() {
		err = l.take(pair.Key, pair.Value)
	}
	switch {
	case err != nil:
	case result.More:
		s.ask(l.cursor.Read(s.config.PageBytes), l)
		return
	case l.id == 0:
		err = s.create(l.applied)
	default:
		err = s.resume(&l.storage, l.applied)
	}
	s.err = err
	if err != nil {
		s.Log(machine.Warn, "this member takes no part in the cluster", "cause", err.Error())
	}
	s.started = s.started || err != nil || l.id != 0
}

func (l *loader) take(key, value []byte) error {
	if string(key) == RecordKey {
		if format, _ := binary.Uvarint(value); format != recordFormat {
			return fmt.Errorf("%w: the member's record has format %d, and this broker reads %d", message.ErrVersion, format, recordFormat)
		}
		return wire.DecodeFields(value, &l.record, recordFields)
	}
	if l.id == 0 || string(key) != string(logKey(l.last()+1)) {
		return fmt.Errorf("the log is damaged: entry %d is missing", l.last()+1)
	}
	var e Entry
	err := wire.DecodeFields(value, &e, entryFields)
	l.push(e.at(l.last() + 1))
	return err
}

// create writes the record of a member that has none.
func (s *Service) create(applied uint64) error {
	r := record{format: recordFormat, name: s.config.Name, id: s.newID()}
	switch {
	case s.config.Bootstrap:
		s.found(&r, applied)
	case !s.queues.Empty():
		return fmt.Errorf("%w: the data directory holds a single broker's data; give --bootstrap to grow a cluster from it, "+
			"or join with an empty directory", message.ErrInvalid)
	}
	s.created = true
	var changes machine.Changes
	if applied > 0 && s.queues.Empty() {
		changes.Add(machine.DeleteRange, []byte(ledger.First), []byte(ledger.End))
	}
	s.replaceRecord(&r, changes)
	return nil
}

// replaceRecord syncs a record along with other changes, and starts again from it.
func (s *Service) replaceRecord(r *record, changes machine.Changes) {
	r.put(&changes)
	s.write(changes, true, nil)
	s.reload()
}

// newID returns a random ID that is above every founder's.
func (s *Service) newID() uint64 { return s.Random()>>2 | 1<<62 }

// found begins the log after a snapshot, so that whoever joins is sent one. A
// founder with data is the only voter until the others have a copy.
func (s *Service) found(r *record, applied uint64) {
	r.roster, r.origin.Founders = founding(s.config.Members)
	r.term, r.baseTerm, r.base = 1, 1, 1
	if !s.queues.Empty() {
		s.Cover("cluster.grown")
		r.base, r.origin.Seed = applied, s.newID()
		for i := range r.roster.Members {
			m := &r.roster.Members[i]
			m.ID, m.Voter = 0, m.Name == r.name
			if m.Voter {
				m.ID = r.id
			}
		}
	}
	r.id, r.commit, r.roster.Index = r.roster.named(r.name).ID, r.base, r.base
}

func (s *Service) resume(stored *storage, applied uint64) error {
	switch {
	case stored.name != s.config.Name:
		return fmt.Errorf("%w: the data directory belongs to member %s, not %s", message.ErrInvalid, stored.name, s.config.Name)
	case s.config.Bootstrap && !s.created:
		return fmt.Errorf("%w: the data directory belongs to a cluster, and --bootstrap is for the first start only; "+
			"start without it", message.ErrInvalid)
	case stored.installing:
	case stored.blank():
		applied = 0 // Whatever the ledger holds will be replaced.
	case applied > stored.last() || applied < stored.base && stored.base > 1:
		return fmt.Errorf("the log is damaged: it runs from entry %d to %d, and the state is at %d", stored.base, stored.last(), applied)
	}
	switch {
	case s.space.full:
		s.rest(stored, applied)
		return nil
	case stored.installing:
		s.install(stored.record)
		return nil
	}
	n, err := newNode(s, stored, max(applied, stored.base))
	if err == nil {
		s.node = n
		s.adopt(&n.record)
	}
	return err
}

// rejoin discards this member's ID and log, and waits for a leader to add it as a new
// member.
func (s *Service) rejoin(origin Origin, cause string) {
	s.Log(machine.Warn, "this member has no vote until the cluster has rebuilt it", "cause", cause)
	r := record{format: recordFormat, name: s.config.Name, id: s.newID(), origin: origin}
	var changes machine.Changes
	changes.Add(machine.DeleteRange, []byte(logPrefix), []byte(logEnd))
	s.replaceRecord(&r, changes)
}

// appended is a write of the log or the vote, and what Raft may send once it is safe.
type appended struct {
	term      uint64
	responses []*pb.Message
}

func (a *appended) diskDone(s *Service, _ *machine.DiskResult) {
	n, held := s.node, s.node.held
	n.appending--
	n.syncedTerm, n.held = a.term, nil
	n.send(held...)
	n.send(a.responses...)
}
