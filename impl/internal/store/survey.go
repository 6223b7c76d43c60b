package store

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// survey is what a database holds before it is opened for writing.
type survey struct {
	// unmigrated says that some keys are in format 1.
	unmigrated bool
	tables     []pebble.SSTableInfo
	// logBytes is no less than what opening the database will flush from its logs.
	logBytes uint64
	// strays is the paths of the tables that a failure left half made, and of the logs that
	// Pebble kept only to write over, which it does not read.
	strays     []string
	strayBytes uint64
}

func takeSurvey(files *failStop, dir string, db *pebble.DB) (survey, error) {
	levels, tablesErr := db.SSTables()
	names, listErr := files.List(dir)
	if err := errors.Join(tablesErr, listErr); err != nil {
		return survey{}, err
	}
	found := survey{tables: slices.Concat(levels...)}
	live := map[string]bool{}
	for _, table := range found.tables {
		live[table.BackingSSTNum.String()+".sst"] = true
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		switch _, read := files.opened.Load(path); {
		case filepath.Ext(name) == logSuffix && read:
			found.logBytes += fileBytes(files, path)
		case filepath.Ext(name) == logSuffix, filepath.Ext(name) == ".sst" && !live[name]:
			found.strays, found.strayBytes = append(found.strays, path), found.strayBytes+fileBytes(files, path)
		}
	}
	// A log that was written over may be longer than what Pebble has read from it into memory.
	found.logBytes = min(found.logBytes, db.Metrics().MemTable.Size)
	old, err := db.NewIter(&pebble.IterOptions{LowerBound: []byte(firstFormat1Key)})
	if err != nil {
		return survey{}, err
	}
	found.unmigrated = old.First()
	return found, old.Close()
}

func fileBytes(files vfs.FS, path string) uint64 {
	info, err := files.Stat(path)
	if err != nil {
		return 0
	}
	return uint64(info.Size())
}

// removeStrays does early what Pebble does only after it has flushed its
// log, for which a full disk may have no room until they are gone.
func (s *survey) removeStrays(files vfs.FS) {
	for _, path := range s.strays {
		_ = files.Remove(path) // Pebble will try again.
	}
}

// keyGrowth is the share of the tables' size, one in so many, that is allowed for their longer keys.
const keyGrowth = 256

// migrationBytes returns the free space that a migration may need at once. An old table
// stays until its last key has been moved, so what counts is the most that the tables around
// any one key hold. The page in hand may end in a value as large as any table, and a file
// system without links has to copy it.
func (s *survey) migrationBytes(pageBytes uint64) uint64 {
	type edge struct {
		key   []byte
		bytes int64
	}
	var edges []edge
	var total, largest uint64
	for _, table := range s.tables {
		afterLast := append(slices.Clone(table.Largest.UserKey), 0)
		edges = append(edges, edge{table.Smallest.UserKey, int64(table.Size)}, edge{afterLast, -int64(table.Size)})
		total, largest = total+table.Size, max(largest, table.Size)
	}
	slices.SortStableFunc(edges, func(a, b edge) int { return bytes.Compare(a.key, b.key) })
	var around, most int64
	for _, e := range edges {
		around += e.bytes
		most = max(most, around)
	}
	return uint64(most) + s.logBytes + max(largest, s.logBytes) + 2*pageBytes + total/keyGrowth
}
