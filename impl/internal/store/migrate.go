package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// A migration moves the keys of format 1 into partition 0.
//
//  1. The format file is changed to say 2, so that a build which knows only format 1
//     refuses the directory from then on.
//  2. A page of the first old keys is written, under their new names, as a table.
//  3. One edit of Pebble's manifest takes that table in and cuts the old keys out. Pebble
//     deletes each old table once nothing is left of it, and needs no compaction for that.
//
// The last two steps are repeated until no old key is left. Each key is always in exactly
// one of its two places, so a migration that was interrupted needs no record to go on from.

const (
	// progressInterval is the time between two lines in the log.
	progressInterval = 2 * time.Second
	// After each page, a migration looks this often and this many times for Pebble to have
	// deleted the tables that are no longer needed.
	deletionInterval = time.Millisecond
	maxDeletionLooks = 2000
)

// migration is the state of one attempt.
type migration struct {
	*Store
	db *database
	// table is the path at which each page is written.
	table string
	// largestValue is the size of the largest in the last page.
	largestValue int
}

// beginMigration marks a directory of format 1 as being in format 2, if there is room to
// move its keys. Otherwise it changes nothing.
func (s *Store) beginMigration(found survey) error {
	needed := found.migrationBytes(s.space.memTable)
	if free := s.space.free(); free < needed-min(needed, found.strayBytes) {
		return fmt.Errorf("%w to be upgraded to format %d: that needs %s free, and the disk has %s; "+
			"nothing was changed, so free some space or go on with the earlier version", ErrNoRoom, Format, mebibytes(needed), mebibytes(free))
	}
	found.removeStrays(s.files)
	err := replaceFormat(s.dir)
	if err == nil {
		err = s.syncDir(s.dir)
	}
	if err != nil {
		return fmt.Errorf("cannot be written: %w", err)
	}
	return nil
}

// migrate moves all the keys that are still in format 1.
func (s *Store) migrate(ctx context.Context) error {
	s.space.giveUp(ballastFile, reserveFile) // They are made again afterwards.
	db, err := openDatabase(s.files, s.dir, s.space, migrating, s.log)
	if err == nil {
		m := &migration{Store: s, db: db, table: filepath.Join(s.dir, pageFile)}
		err = errors.Join(m.run(ctx), db.close())
		_ = s.files.Remove(m.table) // Only a failure leaves one.
	}
	if err == nil || errors.Is(err, ErrDamaged) {
		return err
	}
	return fmt.Errorf("is partly upgraded to format %d, and the next start goes on from there: %w", Format, err)
}

func (m *migration) run(ctx context.Context) error {
	began := time.Now()
	m.logProgress("upgrading the data directory")
	for logged, more := began, true; more; {
		m.awaitDeletions()
		err := ctx.Err()
		if err == nil {
			more, err = m.movePage(ctx)
		}
		if cause := m.db.failStop.failure(); cause != nil {
			return cause
		}
		if err != nil {
			return err
		}
		m.db.writeSyncPoint()
		if time.Since(logged) >= progressInterval {
			logged = time.Now()
			m.logProgress("still upgrading the data directory")
		}
	}
	m.log.Info("upgraded the data directory", "directory", m.dir, "format", Format, "took", time.Since(began).Round(time.Millisecond).String())
	return nil
}

// movePage reports whether old keys are left.
func (m *migration) movePage(ctx context.Context) (more bool, err error) {
	old, err := m.db.pebble.NewIter(&pebble.IterOptions{LowerBound: []byte(firstFormat1Key)})
	if err != nil {
		return false, err
	}
	if !old.First() {
		return false, old.Close()
	}
	moved := pebble.KeyRange{Start: []byte(firstFormat1Key)}
	moved.End, err = m.writeTable(old)
	defer dropCopies(m.largestValue)
	more = old.Valid()
	if err := errors.Join(err, old.Close()); err != nil {
		return false, err
	}
	if !more {
		// The tables beyond the last key hold only what has been deleted.
		moved.End = []byte(max(string(moved.End), "\xff"))
	}
	dropCopies(m.largestValue)
	_, err = m.db.pebble.IngestAndExcise(ctx, []string{m.table}, nil, nil, moved)
	return more, err
}

// writeTable copies pairs from old, a block at a time, until it has a memory table's worth or
// comes to where a table must end. It returns the first old key that could follow them.
func (m *migration) writeTable(old *pebble.Iterator) (next []byte, err error) {
	table, err := m.db.createTable(m.table)
	if err != nil {
		return nil, err
	}
	key := m.db.stored(nil, old.Key())
	end := tableEnd(key)
	m.largestValue = 0
	for size := uint64(0); err == nil && old.Valid() && size < m.space.memTable; old.Next() {
		key = m.db.stored(key, old.Key())
		if bytes.Compare(key, end) >= 0 {
			break
		}
		var value []byte
		value, err = old.ValueAndErr()
		err = errors.Join(err, table.Set(key, value))
		m.largestValue = max(m.largestValue, len(value))
		size, next = size+uint64(len(key)+len(value)), append(append(next[:0], old.Key()...), 0)
	}
	return next, errors.Join(err, table.Close())
}

// awaitDeletions keeps the migration from getting ahead of the space that it gives back.
func (m *migration) awaitDeletions() {
	for range maxDeletionLooks {
		if tables := m.db.pebble.Metrics().Table; tables.ObsoleteCount+tables.ZombieCount == 0 {
			return
		}
		time.Sleep(deletionInterval)
	}
}

func (m *migration) logProgress(text string) {
	levels, _ := m.db.pebble.SSTables() // It fails only in reading properties, which are not asked for.
	var moved, total uint64
	for _, table := range slices.Concat(levels...) {
		total += table.Size
		if isMoved(table) {
			moved += table.Size
		}
	}
	m.log.Info(text, "directory", m.dir, "format", Format, "done", fmt.Sprint(100*moved/max(total, 1), "%"), "size", mebibytes(total))
}

func isMoved(table pebble.SSTableInfo) bool { return string(table.Largest.UserKey) < firstFormat1Key }

func mebibytes(size uint64) string { return fmt.Sprintf("%.1f MiB", float64(size)/(1<<20)) }
