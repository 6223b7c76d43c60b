package store

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// A compaction needs room for all its output before it frees any of its input, so on a full
// disk it may never succeed, and the request for it does not outlive a restart. While the
// disk is low the database is therefore vacuumed too. That goes by what the tables hold, one
// table at a time: the pairs that are left in its range are copied to a new table, and one
// edit of the manifest puts that in the range's place. A range with none left needs no room.

const (
	// vacuumPause is the least time between two passes. A long pass is followed by a pause
	// of pausesPerPass times its length, so that a large disk is not read without end.
	vacuumPause   = 500 * time.Millisecond
	pausesPerPass = 4
	// smallestVacuumed is the size of pairs below which a table is not worth replacing.
	smallestVacuumed = 16 << 10
	// keyTrailerBytes is what Pebble adds to each key in its count of a table's bytes.
	keyTrailerBytes = 8
	// keptLogs is the most logs that Pebble has, with those that it keeps to write over.
	keptLogs = 4
)

// askVacuum has a pass made soon.
func (d *database) askVacuum() {
	select {
	case d.vacuumWanted <- struct{}{}:
	default:
	}
}

func (d *database) vacuumOnRequest(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.vacuumWanted:
		}
		began := time.Now()
		if err := d.vacuum(ctx); err != nil {
			d.log.Debug("the vacuum will be tried again", "cause", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(vacuumPause, pausesPerPass*time.Since(began))):
		}
	}
}

// vacuum makes one pass over the tables.
func (d *database) vacuum(ctx context.Context) error {
	d.changing.Lock()
	err := d.flush()
	// A log that a large write has stretched is dropped only when its turn comes to be used again.
	for i := 0; i < keptLogs && err == nil && d.pebble.Metrics().WAL.ObsoletePhysicalSize > keptLogs*d.failStop.largestLog; i++ {
		err = d.pebble.Flush()
	}
	d.changing.Unlock()
	if err != nil {
		return err
	}
	levels, err := d.pebble.SSTables(pebble.WithProperties())
	tables := slices.Concat(levels...)
	deleting := slices.DeleteFunc(slices.Clone(tables), func(t pebble.SSTableInfo) bool { return t.Properties.NumDeletions == 0 })
	for _, table := range tables {
		if ctx.Err() != nil || d.failStop.failure() != nil {
			break
		}
		if most := d.worthCopying(table, deleting); most > 0 {
			keys := pebble.KeyRange{Start: table.Smallest.UserKey, End: append(slices.Clone(table.Largest.UserKey), 0)}
			err = errors.Join(err, d.replaceIfSparse(keys, most))
		}
	}
	return err
}

// flush puts all that has been committed into tables. The caller holds changing.
func (d *database) flush() error {
	if d.flushed == d.commit {
		return nil
	}
	d.flushed = d.commit
	return errors.Join(d.pebble.Flush(), d.failStop.failure())
}

// worthCopying returns the most bytes of pairs that it pays to copy in order to be rid of a
// table, or zero if nothing in it can have been deleted.
func (d *database) worthCopying(table pebble.SSTableInfo, deleting []pebble.SSTableInfo) uint64 {
	overlaps := func(other pebble.SSTableInfo) bool {
		return bytes.Compare(other.Smallest.UserKey, table.Largest.UserKey) <= 0 && bytes.Compare(table.Smallest.UserKey, other.Largest.UserKey) <= 0
	}
	size := table.Properties.RawKeySize + table.Properties.RawValueSize
	if table.Virtual {
		// It is what an earlier replacement left of a file, and it keeps that whole file on the disk.
		file := fileBytes(d.failStop, filepath.Join(d.dir, pebbleDir, table.BackingSSTNum.String()+".sst"))
		size = uint64(float64(size) * float64(file) / float64(max(table.Size, 1)))
	}
	if size < smallestVacuumed || !table.Virtual && !slices.ContainsFunc(deleting, overlaps) {
		return 0
	}
	return size * 3 / 4
}

// replaceIfSparse replaces a range of keys with a copy, if that has at most so many bytes and fits.
func (d *database) replaceIfSparse(keys pebble.KeyRange, most uint64) error {
	most = min(most, max(d.failStop.free(d.dir), smallTableBytes)-smallTableBytes)
	var size uint64
	err := d.visit(keys, func(key, value []byte) bool {
		size += uint64(len(key) + keyTrailerBytes + len(value))
		return size <= most
	})
	if err != nil || size > most {
		return err
	}
	d.changing.Lock()
	defer d.changing.Unlock()
	if len(d.views) > 0 {
		return nil // A replacement would take the range out of the views too.
	}
	// The copy is safe at once, so the writes that it reflects must all be safe before it.
	if err := d.flush(); err != nil {
		return err
	}
	return d.replace(keys)
}

func (d *database) replace(keys pebble.KeyRange) error {
	path := filepath.Join(d.dir, pageFile)
	defer func() { _ = d.failStop.FS.Remove(path) }() // Pebble has removed it, if it took it.
	var table *sstable.Writer
	var writeErr error
	err := d.visit(keys, func(key, value []byte) bool {
		if table == nil {
			table, writeErr = d.createTable(path)
		}
		if writeErr == nil {
			writeErr = table.Set(key, value)
		}
		return writeErr == nil
	})
	if table != nil {
		err = errors.Join(err, table.Close())
	}
	switch err := errors.Join(err, writeErr, d.failStop.failure()); {
	case err != nil:
		return err
	case table == nil:
		return d.pebble.Excise(context.Background(), keys)
	}
	_, err = d.pebble.IngestAndExcise(context.Background(), []string{path}, nil, nil, keys)
	return err
}

// visit passes the pairs of a range to take, until that returns false.
func (d *database) visit(keys pebble.KeyRange, take func(key, value []byte) bool) error {
	pairs, err := d.pebble.NewIter(&pebble.IterOptions{LowerBound: keys.Start, UpperBound: keys.End})
	if err != nil {
		return err
	}
	for ok := pairs.First(); ok && take(pairs.Key(), pairs.Value()); {
		ok = pairs.Next()
	}
	return pairs.Close()
}

// createTable begins a table that Pebble can take in. A failure to write it does not stop the database.
func (d *database) createTable(path string) (*sstable.Writer, error) {
	file, err := d.failStop.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	options := d.options.Clone()
	options.EnsureDefaults()
	return sstable.NewWriter(objstorageprovider.NewFileWritable(file), options.MakeWriterOptions(0, d.pebble.TableFormat())), nil
}
