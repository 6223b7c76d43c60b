package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/tandem/model/machine"
)

// database is one opening of Pebble, up to its first failure.
type database struct {
	pebble   *pebble.DB
	failStop *failStop
	// prefix comes before each of the machine's keys. It is empty in format 1.
	prefix string
	views  map[uint64]*pebble.Snapshot
	commit uint64
	synced uint64
	// syncPoint and reclaimer are nil if the database is only read.
	syncPoint *os.File
	reclaimer *reclaimer
	// key and end are buffers for the keys of one change, which Pebble copies.
	key, end []byte
}

// lastCommit also finds the number that format 1 left, until a migration has moved it.
func lastCommit(db *pebble.DB) (uint64, error) {
	value, closer, err := db.Get([]byte(partition0 + commitKey))
	if errors.Is(err, pebble.ErrNotFound) {
		value, closer, err = db.Get([]byte(commitKey))
	}
	if errors.Is(err, pebble.ErrNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	commit, _ := binary.Uvarint(value)
	return commit, closer.Close()
}

func openDatabase(files vfs.FS, dir string, room *space, use purpose, log *slog.Logger) (*database, error) {
	d := &database{failStop: newFailStop(files, room.floor()), prefix: partition0, views: map[uint64]*pebble.Snapshot{}}
	var err error
	d.pebble, err = pebble.Open(filepath.Join(dir, pebbleDir), pebbleOptions(d.failStop, room.memTable, use, log))
	if err != nil {
		return nil, errors.Join(d.failStop.failure(), err)
	}
	if use == reading {
		return d, nil
	}
	d.commit, err = lastCommit(d.pebble)
	if err == nil {
		err = d.failStop.failure()
	}
	if err == nil {
		d.syncPoint, err = os.OpenFile(filepath.Join(dir, syncPointFile), os.O_WRONLY|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, d.pebble.Close())
	}
	d.synced = d.commit
	d.writeSyncPoint()
	d.reclaimer = startReclaimer(d.pebble, log)
	return d, nil
}

// stored returns Pebble's key for one of the machine's, in the memory of buffer.
func (d *database) stored(buffer, key []byte) []byte {
	return append(append(buffer[:0], d.prefix...), key...)
}

// write commits the requests' batches as one, with at most one sync.
func (d *database) write(requests []*machine.DiskRequest) error {
	batch := d.pebble.NewBatch()
	defer func() { _ = batch.Close() }() // It fails only if called twice.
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
				reclaims = append(reclaims, span{d.prefix + string(change.Key), d.prefix + string(change.Value)})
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
	d.key = d.stored(d.key, change.Key)
	switch change.Kind {
	case machine.Put:
		return batch.Set(d.key, change.Value, nil)
	case machine.Delete:
		return batch.Delete(d.key, nil)
	case machine.Compact:
		return nil
	default:
		d.end = d.stored(d.end, change.Value)
		return batch.DeleteRange(d.key, d.end, nil)
	}
}

func (d *database) commitBatch(batch *pebble.Batch, options *pebble.WriteOptions) error {
	if batch.Empty() && !options.Sync {
		return d.failStop.failure()
	}
	d.commit++
	number := machine.Change{Kind: machine.Put, Key: []byte(commitKey), Value: binary.AppendUvarint(nil, d.commit)}
	err := errors.Join(d.add(batch, number), batch.Commit(options), d.failStop.failure())
	if err == nil && options.Sync {
		d.synced = d.commit
		d.writeSyncPoint()
	}
	return err
}

func (d *database) writeSyncPoint() {
	current := syncPoint{Commit: d.synced}
	if manifest := d.failStop.manifest.Load(); manifest != nil {
		current.Manifest = *manifest
	}
	_, _ = d.syncPoint.WriteAt(current.encode(), 0) // A sync point that lags is safe.
}

func (d *database) read(request *machine.DiskRequest, result *machine.DiskResult) error {
	var from pebble.Reader = d.pebble
	if request.View != 0 {
		view, pinned := d.views[request.View]
		if !pinned {
			return fmt.Errorf("no view %d to read", request.View)
		}
		from = view
	}
	d.key, d.end = d.stored(d.key, request.From), d.stored(d.end, request.To)
	iterator, err := from.NewIter(&pebble.IterOptions{LowerBound: d.key, UpperBound: d.end})
	if err != nil {
		return err
	}
	count := 0
	for ok := iterator.First(); ok; ok = iterator.Next() {
		if count > 0 && (count >= request.MaxPairs || len(result.Pairs) >= request.MaxBytes) {
			result.More = true
			break
		}
		result.Pairs.Add(machine.Put, iterator.Key()[len(d.prefix):], iterator.Value())
		count++
	}
	err = iterator.Close()
	if cause := d.failStop.failure(); cause != nil {
		return cause
	}
	return err
}

func (d *database) unpin(view uint64) error {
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
	d.reclaimer.stop()
	err = errors.Join(err, d.pebble.Close())
	d.writeSyncPoint()
	return errors.Join(err, d.syncPoint.Close())
}
