package store

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// verify opens the database without writing to it and looks for damage. If it
// finds none, it removes the tables that a failure left half made.
func verify(files vfs.FS, dir string, log *slog.Logger) error {
	options := pebbleOptions(newFailStop(files, 0), largestMemTable, log)
	options.ReadOnly = true
	synced := readSyncPoint(dir)
	var db *pebble.DB
	err := synced.Manifest.verify(dir)
	if err == nil {
		db, err = pebble.Open(filepath.Join(dir, pebbleDir), options)
	}
	if err == nil {
		err = verifyContents(db, synced.Commit)
		if err == nil {
			removeStrayTables(files, filepath.Join(dir, pebbleDir), db)
		}
		err = errors.Join(err, db.Close())
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("cannot be read: %w", err)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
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

// removeStrayTables does early what Pebble does only after it has flushed its
// log, for which a full disk may have no room until they are gone.
func removeStrayTables(files vfs.FS, dir string, db *pebble.DB) {
	levels, err := db.SSTables()
	names, listErr := files.List(dir)
	if err != nil || listErr != nil {
		return
	}
	live := map[string]bool{}
	for _, table := range slices.Concat(levels...) {
		live[table.BackingSSTNum.String()+".sst"] = true
	}
	for _, name := range names {
		if filepath.Ext(name) == ".sst" && !live[name] {
			_ = files.Remove(filepath.Join(dir, name)) // Pebble will try again.
		}
	}
}
