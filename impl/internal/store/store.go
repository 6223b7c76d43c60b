// Package store is the real disk behind machine.DiskOp: a versioned data
// directory with a Pebble database in it.
package store

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"

	"example.com/tandem/model/machine"
)

// maxGroupBytes is the size at which a group commit takes in no more writes.
const maxGroupBytes = 4 << 20

// Store is an open data directory.
type Store struct {
	dir   string
	files vfs.FS
	log   *slog.Logger
	lock  *flock.Flock

	// These belong to whoever calls Do.
	space   *space
	db      *database // nil after a failure
	failure error

	mu      sync.Mutex
	arrived sync.Cond
	waiting []*machine.DiskRequest // bounded by what the machine has in flight
	closed  bool
	worker  sync.WaitGroup
	closing sync.Mutex // lets Close be called twice
}

// Open opens a data directory, or makes one. Its errors name the directory.
func Open(dir string, log *slog.Logger) (*Store, error) { return open(vfs.Default, dir, log) }

func open(files vfs.FS, dir string, log *slog.Logger) (*Store, error) {
	s := &Store{dir: dir, files: files, log: log}
	s.arrived.L = &s.mu
	lock, fresh, err := lockDirectory(dir)
	if err != nil {
		return nil, s.named(err)
	}
	s.lock, s.space = lock, newSpace(files, dir)
	if fresh {
		err = s.create()
	} else {
		err = s.reopen()
	}
	if err != nil {
		return nil, errors.Join(s.named(err), s.Close())
	}
	return s, nil
}

func (s *Store) named(err error) error { return fmt.Errorf("data directory %s %w", s.dir, err) }

func (s *Store) create() (err error) {
	err = beginFormat(s.dir)
	if err == nil {
		s.db, err = openDatabase(s.files, s.dir, s.space, s.log)
	}
	if err == nil {
		err = finishFormat(s.dir)
	}
	if err == nil {
		err = errors.Join(s.syncDir(s.dir), s.syncDir(s.files.PathDir(s.dir)))
	}
	if err != nil {
		return fmt.Errorf("cannot be made: %w", err)
	}
	s.space.measure()
	return nil
}

func (s *Store) syncDir(path string) error {
	dir, err := s.files.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (s *Store) reopen() (err error) {
	if err := verify(s.files, s.dir, s.log); err != nil {
		return err
	}
	s.space.measure()
	s.db, err = openDatabase(s.files, s.dir, s.space, s.log)
	if err != nil {
		return fmt.Errorf("cannot be written: %w", err)
	}
	return nil
}

// Serve starts carrying out submitted requests. It calls done with their
// results, in order, from one goroutine.
func (s *Store) Serve(done func([]*machine.DiskResult)) {
	s.worker.Go(func() {
		for requests := s.take(); len(requests) > 0; requests = s.take() {
			for len(requests) > 0 {
				count := groupLength(requests)
				done(s.do(requests[:count]))
				clear(requests[:count])
				requests = requests[count:]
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

func (s *Store) do(group []*machine.DiskRequest) []*machine.DiskResult {
	if group[0].Op == machine.DiskWrite && s.db != nil {
		err := s.space.admit(group)
		if err == nil {
			err = s.db.write(group)
		}
		s.fail(err)
	}
	s.space.measure()
	results := make([]*machine.DiskResult, len(group))
	for i, request := range group {
		result := &machine.DiskResult{Token: request.Token, Low: s.space.low, Room: 1 << 40}
		s.doOther(request, result)
		if s.db == nil {
			*result = machine.DiskResult{Token: request.Token, Low: s.space.low, Failure: s.failure.Error()}
		}
		results[i] = result
	}
	return results
}

// doOther carries out a request that is not a write.
func (s *Store) doOther(request *machine.DiskRequest, result *machine.DiskResult) {
	switch {
	case request.Op == machine.DiskReopen:
		// Damage does not heal, and more writes could make a repair harder.
		if !errors.Is(s.failure, ErrDamaged) {
			s.fail(errors.New("reopening"))
			s.failure = s.reopen()
			if s.failure != nil {
				s.failure = s.named(s.failure)
			}
		}
	case s.db == nil:
	case request.Op == machine.DiskRead:
		s.fail(s.db.read(request, result))
	case request.Op == machine.DiskPin:
		err := s.db.unpin(request.View)
		s.db.views[request.View] = s.db.pebble.NewSnapshot()
		s.fail(err)
	case request.Op == machine.DiskUnpin:
		s.fail(s.db.unpin(request.View))
	}
}

// fail gives up the database if err is not nil.
func (s *Store) fail(err error) {
	if err == nil || s.db == nil {
		return
	}
	if !errors.Is(err, ErrDamaged) {
		err = fmt.Errorf("failed: %w", err)
	}
	s.failure = s.named(err)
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
	return errors.Join(err, s.lock.Unlock())
}
