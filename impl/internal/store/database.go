package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
)

const (
	cacheBytes = 8 << 20
	// verifiedBytes is how much of a database is read, and so checksummed,
	// before it is opened. Damage further in is found when it is first read.
	verifiedBytes = 32 << 20
	// maxReclaims bounds the ranges that wait to be compacted. Pebble gets to
	// those beyond it in its own time.
	maxReclaims = 256
)

// commitKey holds the number of the last commit, to compare with the sync point.
var commitKey = []byte("\x00commit")

// database is one opening of Pebble, up to its first failure.
type database struct {
	pebble    *pebble.DB
	failStop  *failStop
	syncPoint *os.File
	commit    uint64
	synced    uint64
	views     map[uint64]*pebble.Snapshot

	reclaims   chan machine.Change
	stopping   context.CancelFunc
	reclaiming sync.WaitGroup
}

func pebbleOptions(files *failStop, memTable uint64, log *slog.Logger) *pebble.Options {
	options := &pebble.Options{
		FS:                 files,
		FormatMajorVersion: pebble.FormatTableFormatV6, // Its log tells damage from a torn tail.
		CacheSize:          cacheBytes,
		MemTableSize:       memTable,
		// Queues are written at one end and read at the other, so tables
		// seldom overlap and a deep level 0 costs reads little.
		L0CompactionThreshold: 4,
		L0StopWritesThreshold: 1000,
		Logger:                pebbleLogger{log},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { log.Debug("storage will retry", "cause", err) },
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				files.fail(fmt.Errorf("%w: %s: %w", ErrDamaged, filepath.Base(info.Path), info.Details))
			},
		},
	}
	options.Levels[0].BlockSize = 32 << 10
	options.Experimental.SpanPolicyFunc = splitAtMessages
	return options
}

// splitAtMessages ends a table where the messages begin. The keys before them
// change with every write, so tables that held both would all overlap, and each
// compaction would copy the backlog again.
func splitAtMessages(first []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	if string(first) < ledger.CatalogEnd {
		end = []byte(ledger.CatalogEnd)
	}
	return pebble.SpanPolicy{}, end, nil
}

func lastCommit(db *pebble.DB) (uint64, error) {
	value, closer, err := db.Get(commitKey)
	if errors.Is(err, pebble.ErrNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	commit, _ := binary.Uvarint(value)
	return commit, closer.Close()
}

func openDatabase(files vfs.FS, dir string, room *space, log *slog.Logger) (*database, error) {
	d := &database{
		failStop: newFailStop(files, room.floor()),
		views:    map[uint64]*pebble.Snapshot{},
		reclaims: make(chan machine.Change, maxReclaims),
	}
	var err error
	d.pebble, err = pebble.Open(filepath.Join(dir, pebbleDir), pebbleOptions(d.failStop, room.memTable, log))
	if err != nil {
		return nil, errors.Join(d.failStop.failure(), err)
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
	ctx, cancel := context.WithCancel(context.Background())
	d.stopping = cancel
	d.reclaiming.Go(func() { d.reclaim(ctx, log) })
	return d, nil
}

// write commits the requests' batches as one, with at most one sync.
func (d *database) write(requests []*machine.DiskRequest) error {
	batch := d.pebble.NewBatch()
	defer func() { _ = batch.Close() }() // It fails only if called twice.
	var reclaims []machine.Change
	options := pebble.NoSync
	for _, request := range requests {
		if request.Sync {
			options = pebble.Sync
		}
		changes := request.Changes
		for change, ok := changes.Next(); ok; change, ok = changes.Next() {
			if err := add(batch, change); err != nil {
				return err
			}
			if change.Kind == machine.Reclaim || change.Kind == machine.Compact {
				reclaims = append(reclaims, machine.Change{Key: slices.Clone(change.Key), Value: slices.Clone(change.Value)})
			}
		}
	}
	if batch.Empty() && !options.Sync {
		return d.failStop.failure()
	}
	d.commit++
	err := errors.Join(batch.Set(commitKey, binary.AppendUvarint(nil, d.commit), nil), batch.Commit(options), d.failStop.failure())
	if err != nil {
		return err
	}
	if options.Sync {
		d.synced = d.commit
		d.writeSyncPoint()
	}
	for _, span := range reclaims {
		select {
		case d.reclaims <- span:
		default:
		}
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

func add(batch *pebble.Batch, change machine.Change) error {
	switch change.Kind {
	case machine.Put:
		return batch.Set(change.Key, change.Value, nil)
	case machine.Delete:
		return batch.Delete(change.Key, nil)
	case machine.Compact:
		return nil
	default:
		return batch.DeleteRange(change.Key, change.Value, nil)
	}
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
	iterator, err := from.NewIter(&pebble.IterOptions{LowerBound: request.From, UpperBound: request.To})
	if err != nil {
		return err
	}
	count := 0
	for ok := iterator.First(); ok; ok = iterator.Next() {
		if count > 0 && (count >= request.MaxPairs || len(result.Pairs) >= request.MaxBytes) {
			result.More = true
			break
		}
		result.Pairs.Add(machine.Put, iterator.Key(), iterator.Value())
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

// reclaim compacts deleted ranges. Left alone, Pebble would do so only when
// new writes push it to, and a drained queue brings none.
func (d *database) reclaim(ctx context.Context, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case span := <-d.reclaims:
			if err := d.pebble.Compact(ctx, span.Key, span.Value, false); err != nil && ctx.Err() == nil {
				log.Warn("disk space was not reclaimed", "cause", err)
			}
		}
	}
}

func (d *database) close() error {
	d.stopping()
	d.reclaiming.Wait()
	var err error
	for view := range d.views {
		err = errors.Join(err, d.unpin(view))
	}
	err = errors.Join(err, d.pebble.Close())
	d.writeSyncPoint()
	return errors.Join(err, d.syncPoint.Close())
}

// pebbleLogger shows Pebble's routine messages only at debug level.
type pebbleLogger struct{ log *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.log.Debug("storage", "note", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Warn("storage", "cause", fmt.Sprintf(format, args...))
}

// Fatalf is reached only for a broken invariant, because failStop hides failed writes.
func (l pebbleLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
