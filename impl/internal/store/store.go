// Package store is the real disk behind machine.DiskOp: a versioned data
// directory with a Pebble database in it.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"

	"example.com/tandem/model/machine"
)

// maxGroupBytes is the size at which a group commit takes in no more writes, and at which
// the pages that have been read are delivered before another is read.
const maxGroupBytes = 4 << 20

// Store is an open data directory.
type Store struct {
	dir   string
	files vfs.FS
	log   *slog.Logger
	lock  *flock.Flock
	// locked is the lock's file. It is nil in a store that is open for reading.
	locked *knownFile
	// format is below Format only in a store that is open for reading.
	format uint64

	// These belong to whoever calls Do.
	space *space
	// db is nil after a failure. While there is a db, a failure is the reason why it is only read.
	db      *database
	failure error

	mu      sync.Mutex
	arrived sync.Cond
	waiting []*machine.DiskRequest // bounded by what the machine has in flight
	closed  bool
	worker  sync.WaitGroup
	closing sync.Mutex // lets Close be called twice
}

func (s *Store) named(err error) error { return fmt.Errorf("data directory %s %w", s.dir, err) }

// Serve starts carrying out submitted requests. It calls done with their
// results, in order, from one goroutine.
func (s *Store) Serve(done func([]*machine.DiskResult)) {
	if s.db != nil && s.failure != nil {
		// What a database shows before it has been opened for writing may not be safe.
		s.closeDatabase()
	}
	s.worker.Go(func() {
		for requests := s.take(); len(requests) > 0; requests = s.take() {
			for len(requests) > 0 {
				results := s.do(requests[:groupLength(requests)])
				clear(requests[:len(results)])
				requests = requests[len(results):]
				done(results)
			}
		}
	})
}

// Submit queues a request for Serve. It never blocks.
func (s *Store) Submit(request *machine.DiskRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, request)
	s.arrived.Signal()
}

// Do carries out one request, for tools that do not call Serve.
func (s *Store) Do(request *machine.DiskRequest) *machine.DiskResult {
	return s.do([]*machine.DiskRequest{request})[0]
}

func (s *Store) take() []*machine.DiskRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.waiting) == 0 && !s.closed {
		s.arrived.Wait()
	}
	requests := s.waiting
	s.waiting = nil
	return requests
}

// groupLength returns how many of the first requests can be answered together:
// consecutive writes, which share a sync, or consecutive requests of other kinds.
func groupLength(requests []*machine.DiskRequest) int {
	writing, size := requests[0].Op == machine.DiskWrite, 0
	for count, request := range requests {
		if (request.Op == machine.DiskWrite) != writing || size >= maxGroupBytes {
			return count
		}
		size += len(request.Changes)
	}
	return len(requests)
}

// do answers a group. It leaves the rest of one once it has read maxGroupBytes.
func (s *Store) do(group []*machine.DiskRequest) []*machine.DiskResult {
	if group[0].Op == machine.DiskWrite && s.db != nil {
		s.fail(s.write(group))
	}
	// Measuring makes and removes files, which must not happen in somebody else's directory.
	if (s.locked != nil || isInMemory(s.files)) && s.format == Format && !errors.Is(s.failure, errRemoved) {
		s.space.measure()
	}
	if s.space.low && s.db != nil {
		s.db.askVacuum()
	}
	var results []*machine.DiskResult
	for read := 0; len(results) < len(group) && read < maxGroupBytes; {
		request := group[len(results)]
		result := &machine.DiskResult{Token: request.Token}
		s.doOther(request, result)
		if s.db == nil {
			*result = machine.DiskResult{Token: request.Token, Failure: s.failure.Error()}
		}
		result.Low, result.Room = s.space.low, s.space.room()
		results, read = append(results, result), read+len(result.Pairs)
	}
	return results
}

func (s *Store) write(group []*machine.DiskRequest) error {
	if s.failure != nil {
		return s.failure
	}
	err := s.space.admit(group)
	if err == nil {
		err = s.db.write(group)
	}
	if gone := cmp.Or(s.checkPresent(), s.db.failStop.checkPresent()); gone != nil {
		s.db.failStop.fail(gone)
		return gone
	}
	return err
}

// doOther carries out a request that is not a write.
func (s *Store) doOther(request *machine.DiskRequest, result *machine.DiskResult) {
	switch {
	case request.Op == machine.DiskReopen:
		s.retry()
	case s.db == nil:
	case request.Op == machine.DiskRead:
		s.fail(s.db.read(request, result))
	case request.Op == machine.DiskPin:
		s.fail(s.db.pin(request.View))
	case request.Op == machine.DiskUnpin:
		s.fail(s.db.unpin(request.View))
	}
}

// retry tries to open the database again, after any failure but damage. That does not heal,
// and more writes could make a repair harder.
func (s *Store) retry() {
	s.fail(errors.New("reopening"))
	err := s.checkPresent()
	if err == nil && errors.Is(s.failure, ErrDamaged) {
		return
	}
	if err == nil {
		err = s.reopen(context.Background())
	}
	s.failure = nil
	if err != nil {
		s.failure = s.named(err)
	}
}

// fail gives up the database if err is not nil.
func (s *Store) fail(err error) {
	if err == nil || s.db == nil {
		return
	}
	if !errors.Is(err, ErrDamaged) && !errors.Is(err, errRemoved) {
		err = fmt.Errorf("failed: %w", err)
	}
	if s.failure == nil {
		s.failure = s.named(err)
	}
	s.closeDatabase()
}

func (s *Store) closeDatabase() {
	if err := s.db.close(); err != nil {
		s.log.Debug("closing failed storage", "cause", err)
	}
	s.db = nil
}

// Close finishes the submitted requests and unlocks the directory.
func (s *Store) Close() error {
	s.closing.Lock()
	defer s.closing.Unlock()
	s.mu.Lock()
	s.closed = true
	s.arrived.Signal()
	s.mu.Unlock()
	s.worker.Wait()
	var err error
	if s.db != nil {
		err = errors.Join(s.db.close(), s.db.failStop.failure())
		s.db, s.failure = nil, s.named(errors.New("is closed"))
	}
	if isInMemory(s.files) {
		return err
	}
	return errors.Join(err, s.lock.Unlock())
}
