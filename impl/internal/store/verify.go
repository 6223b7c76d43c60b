package store

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// verifiedBytes is how much of a database is read, and so checksummed, before it is
// opened. Damage further in is found when it is first read.
const verifiedBytes = 32 << 20

// verify opens the database without writing to it, looks for damage, and returns what it found.
func verify(disk vfs.FS, dir string, log *slog.Logger) (found survey, err error) {
	files, inner := newFailStop(disk, newSpace(disk, dir)), filepath.Join(dir, pebbleDir)
	files.opened = new(sync.Map)
	synced := readSyncPoint(files, dir)
	var db *pebble.DB
	err = synced.Manifest.verify(files, dir)
	if err == nil {
		db, err = pebble.Open(inner, pebbleOptions(files, largestMemTable, reading, log))
	}
	if err == nil {
		err = verifyContents(db, synced.Commit)
		if err == nil {
			found, err = takeSurvey(files, inner, db)
		}
		err = errors.Join(err, db.Close())
	}
	switch cause := files.failure(); {
	case cause != nil && !errors.Is(cause, ErrDamaged):
		return found, fmt.Errorf("cannot be read: %w", cause)
	case err != nil:
		return found, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return found, nil
}

func verifyContents(db *pebble.DB, synced uint64) error {
	commit, err := lastCommit(db)
	if err != nil {
		return err
	}
	if commit < synced {
		return fmt.Errorf("it ends at commit %d, but commit %d was synced", commit, synced)
	}
	iterator, err := db.NewIter(nil)
	if err != nil {
		return err
	}
	read := 0
	for ok := iterator.First(); ok && read < verifiedBytes; ok = iterator.Next() {
		read += len(iterator.Key()) + len(iterator.Value())
	}
	return iterator.Close()
}
