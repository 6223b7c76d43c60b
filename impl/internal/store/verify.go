package store

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// verifiedBytes is how much of a database is read, and so checksummed, before it is
// opened. Damage further in is found when it is first read.
const verifiedBytes = 32 << 20

// verify opens the database without writing to it, looks for damage, and returns what it found.
func verify(files vfs.FS, dir string, log *slog.Logger) (found survey, err error) {
	synced := readSyncPoint(dir)
	var db *pebble.DB
	err = synced.Manifest.verify(dir)
	if err == nil {
		db, err = pebble.Open(filepath.Join(dir, pebbleDir), pebbleOptions(newFailStop(files, 0), largestMemTable, reading, log))
	}
	if err == nil {
		err = verifyContents(db, synced.Commit)
		if err == nil {
			found, err = takeSurvey(files, filepath.Join(dir, pebbleDir), db)
		}
		err = errors.Join(err, db.Close())
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return found, fmt.Errorf("cannot be read: %w", err)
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
