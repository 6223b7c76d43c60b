package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/tandem/model/machine"
)

// database is one opening of Pebble, up to its first failure.
type database struct {
	pebble   *pebble.DB
	failStop *failStop
	options  *pebble.Options
	dir      string
	log      *slog.Logger
	// prefix comes before each key that is written.
	prefix string
	// unmigrated says that some keys are in format 1. Such a database is only read.
	unmigrated bool

	// changing keeps writes, reads and new views apart from the vacuum, and guards the fields below it.
	changing sync.Mutex
	views    map[uint64]*pebble.Snapshot
	// These are the numbers of the last commit, and of the last that was synced and flushed.
	commit, synced, flushed uint64
	syncedAt                time.Time
	large                   largeValues

	// The next four are nil if the database is only read.
	syncPoint    vfs.File
	reclaimer    *reclaimer
	vacuumWanted chan struct{}
	stopWorkers  context.CancelFunc
	workers      sync.WaitGroup
	// key and end are buffers for the keys of one change, which Pebble copies.
	key, end []byte
}

// lastCommit also finds the number that format 1 left, until a migration has moved it.
func lastCommit(db *pebble.DB) (commit uint64, err error) {
	for _, key := range []string{partition0 + commitKey, commitKey} {
		err = get(db, []byte(key), func(value []byte) { commit, _ = binary.Uvarint(value) })
		if !errors.Is(err, pebble.ErrNotFound) {
			return commit, err
		}
	}
	return 0, nil
}

func openDatabase(files vfs.FS, dir string, room *space, use purpose, log *slog.Logger) (*database, error) {
	d := &database{failStop: newFailStop(files, room), dir: dir, log: log, prefix: partition0, views: map[uint64]*pebble.Snapshot{}}
	d.options = pebbleOptions(d.failStop, room.memTable, use, log)
	var err error
	d.pebble, err = pebble.Open(filepath.Join(dir, pebbleDir), d.options)
	if err != nil {
		return nil, errors.Join(d.failStop.failure(), err)
	}
	if use == reading {
		return d, nil
	}
	d.commit, err = lastCommit(d.pebble)
	if err == nil {
		d.large, err = loadLargeValues(d.pebble)
	}
	if err == nil {
		err = d.failStop.failure()
	}
	if !isInMemory(files) {
		files = vfs.Default // A sync point that fails is no failure of the database.
	}
	if err == nil {
		d.syncPoint, err = files.OpenReadWrite(filepath.Join(dir, syncPointFile), vfs.WriteCategoryUnspecified)
	}
	if err != nil {
		return nil, errors.Join(err, d.pebble.Close())
	}
	d.synced, d.flushed = d.commit, d.commit
	d.writeSyncPoint()
	ctx, cancel := context.WithCancel(context.Background())
	d.reclaimer, d.vacuumWanted, d.stopWorkers = newReclaimer(), make(chan struct{}, 1), cancel
	d.workers.Go(func() { d.reclaimer.run(ctx, d.pebble, log) })
	d.workers.Go(func() { d.vacuumOnRequest(ctx) })
	return d, nil
}

// stored returns Pebble's key for one of the machine's, in the memory of buffer.
func (d *database) stored(buffer, key []byte) []byte {
	return append(append(buffer[:0], d.prefix...), key...)
}

// write commits the requests' batches as one, with at most one sync.
func (d *database) write(requests []*machine.DiskRequest) error {
	d.changing.Lock()
	defer d.changing.Unlock()
	size := 0
	for _, request := range requests {
		size += len(request.Changes)
	}
	if size > largestMemTable {
		dropCopies(size)
	}
	if err := d.commitGroup(requests, size); err != nil {
		return err
	}
	return d.settleLarge(size)
}

func (d *database) commitGroup(requests []*machine.DiskRequest, size int) error {
	batch := d.pebble.NewBatch()
	defer func() { _ = batch.Close() }() // It fails only if called twice.
	if size > largeValueBytes {
		// Pebble would round the buffer up to a power of two. The spare is for the keys' prefixes.
		const spareShare = 64
		if err := batch.SetRepr(make([]byte, batchrepr.HeaderLen, size+size/spareShare)); err != nil {
			return err
		}
	}
	var reclaims []span
	options := pebble.NoSync
	for _, request := range requests {
		if request.Sync {
			options = pebble.Sync
		}
		changes := request.Changes
		for change, ok := changes.Next(); ok; change, ok = changes.Next() {
			if err := d.add(batch, change); err != nil {
				return err
			}
			if change.Kind == machine.Reclaim || change.Kind == machine.Compact {
				for _, prefix := range [...]string{d.prefix, partition0 + chunkPrefix} {
					reclaims = append(reclaims, span{prefix + string(change.Key), prefix + string(change.Value)})
				}
			}
		}
	}
	if err := d.commitBatch(batch, options); err != nil {
		return err
	}
	for _, deleted := range reclaims {
		d.reclaimer.add(deleted)
	}
	return nil
}

func (d *database) add(batch *pebble.Batch, change machine.Change) error {
	if change.Kind == machine.Compact {
		return nil
	}
	if err := d.large.drop(batch, change); err != nil {
		return err
	}
	d.key = d.stored(d.key, change.Key)
	switch change.Kind {
	case machine.Put:
		first, err := d.large.split(batch, change.Key, change.Value)
		return errors.Join(err, batch.Set(d.key, first, nil))
	case machine.Delete:
		return batch.Delete(d.key, nil)
	default:
		d.end = d.stored(d.end, change.Value)
		return batch.DeleteRange(d.key, d.end, nil)
	}
}

func (d *database) commitBatch(batch *pebble.Batch, options *pebble.WriteOptions) error {
	if batch.Empty() && !options.Sync {
		return errors.Join(d.probe(), d.failStop.failure())
	}
	d.commit++
	number := machine.Change{Kind: machine.Put, Key: []byte(commitKey), Value: binary.AppendUvarint(nil, d.commit)}
	err := errors.Join(d.add(batch, number), batch.Commit(options), d.failStop.failure())
	if err == nil && options.Sync {
		d.synced, d.syncedAt = d.commit, time.Now()
		d.writeSyncPoint()
	}
	return err
}

// probeInterval is the least time between a sync and one that only tests the device.
const probeInterval = 900 * time.Millisecond

// probe answers an empty write. It goes as far as the device, so that it hangs or fails
// when a real write would, but it takes no space.
func (d *database) probe() error {
	d.writeSyncPoint()
	if time.Since(d.syncedAt) < probeInterval {
		return nil
	}
	d.syncedAt = time.Now()
	if err := d.syncPoint.SyncData(); !isFull(err) {
		return err
	}
	return nil
}

func (d *database) writeSyncPoint() {
	current := syncPoint{Commit: d.synced}
	if manifest := d.failStop.manifest.Load(); manifest != nil {
		current.Manifest = *manifest
	}
	_, _ = d.syncPoint.WriteAt(current.encode(), 0) // A sync point that lags is safe.
}

// read answers from the first prefix that has a pair in the range. There are two only where
// a migration was interrupted, and it moves the lowest keys first.
func (d *database) read(request *machine.DiskRequest, result *machine.DiskResult) error {
	// Pebble drops a range that the vacuum replaces a moment before it shows the copy, and
	// a read between the two would find the range empty.
	d.changing.Lock()
	defer d.changing.Unlock()
	err := d.readUnder(partition0, request, result)
	switch {
	case err != nil || !d.unmigrated:
		return err
	case len(result.Pairs) > 0:
		result.More = true
		return nil
	}
	return d.readUnder("", request, result)
}

func (d *database) readUnder(prefix string, request *machine.DiskRequest, result *machine.DiskResult) error {
	var from pebble.Reader = d.pebble
	if request.View != 0 {
		view, pinned := d.views[request.View]
		if !pinned {
			return fmt.Errorf("no view %d to read", request.View)
		}
		from = view
	}
	d.key, d.end = append(append(d.key[:0], prefix...), request.From...), append(append(d.end[:0], prefix...), request.To...)
	iterator, err := from.NewIter(&pebble.IterOptions{LowerBound: d.key, UpperBound: d.end})
	if err != nil {
		return err
	}
	count := 0
	for ok := iterator.First(); ok && err == nil; ok = iterator.Next() {
		if count > 0 && (count >= request.MaxPairs || len(result.Pairs) >= request.MaxBytes) {
			result.More = true
			break
		}
		key, value := iterator.Key()[len(prefix):], iterator.Value()
		if len(value) == chunkBytes {
			value, err = join(from, string(key), value)
		}
		result.Pairs.Add(machine.Put, key, value)
		count++
	}
	err = errors.Join(err, iterator.Close())
	if cause := d.failStop.failure(); cause != nil {
		return cause
	}
	return err
}

func (d *database) pin(view uint64) error {
	err := d.unpin(view)
	d.changing.Lock()
	defer d.changing.Unlock()
	d.views[view] = d.pebble.NewSnapshot()
	return err
}

func (d *database) unpin(view uint64) error {
	d.changing.Lock()
	defer d.changing.Unlock()
	snapshot, pinned := d.views[view]
	if !pinned {
		return nil
	}
	delete(d.views, view)
	return snapshot.Close()
}

func (d *database) close() error {
	var err error
	for view := range d.views {
		err = errors.Join(err, d.unpin(view))
	}
	if d.syncPoint == nil {
		return errors.Join(err, d.pebble.Close())
	}
	d.stopWorkers()
	d.workers.Wait()
	err = errors.Join(err, d.pebble.Close())
	d.writeSyncPoint()
	return errors.Join(err, d.syncPoint.Close())
}
