package store

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// compactionRetryPause keeps Pebble from retrying a compaction in a tight loop
// while there is no room for its output.
const compactionRetryPause = 250 * time.Millisecond

// failStop is a file system that stops changing the disk at the first failed write or read.
//
// Pebble ends the process when it cannot write its log or manifest, sometimes
// from a goroutine of its own and with locks held, so that cannot be recovered
// from. Pebble is therefore never told. From the failure on, the real files stay as
// a crash at that moment would have left them, and Pebble writes to memory
// until the store, which checks for a failure after every commit, closes it.
type failStop struct {
	vfs.FS
	memory *vfs.MemFS
	// floor is the free space that compactions must leave.
	floor uint64
	// largestLog is the size above which an old log is not written over, but gives its space back.
	largestLog uint64
	cause      atomic.Pointer[error]
	// manifest is what has been synced of the newest manifest.
	manifest atomic.Pointer[manifestSum]
	// newestLog and newestManifest are the files that Pebble is appending to.
	newestLog, newestManifest atomic.Pointer[knownFile]
	// opened, if set, collects the paths of the files that are read.
	opened *sync.Map
}

func newFailStop(files vfs.FS, room *space) *failStop {
	return &failStop{FS: files, memory: vfs.NewMem(), floor: room.floor(), largestLog: 2 * room.memTable}
}

func (f *failStop) fail(err error) {
	if err != nil {
		f.cause.CompareAndSwap(nil, &err)
	}
}

// failure returns the first failure, or nil.
func (f *failStop) failure() error {
	if cause := f.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Lock does nothing, because the store holds a lock of its own. Pebble's would
// rewrite a file in a directory that may yet be refused.
func (f *failStop) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (f *failStop) Unwrap() vfs.FS { return f.FS }

func (f *failStop) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if f.failure() == nil {
		file, err := f.FS.Create(name, category)
		if err == nil {
			f.track(name)
			return watchManifest(&failStopFile{File: file, failStop: f, kind: kindOf(category), dir: f.PathDir(name)}, name), nil
		}
		f.fail(err)
	}
	if err := f.memory.MkdirAll(f.PathDir(name), 0o700); err != nil {
		return nil, err
	}
	return f.memory.Create(name, category)
}

func (f *failStop) ReuseForWrite(oldName, newName string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if fileBytes(f.FS, oldName) > f.largestLog {
		_ = f.Remove(oldName) // It notes its own failure.
	} else if f.failure() == nil {
		file, err := f.FS.ReuseForWrite(oldName, newName, category)
		if err == nil {
			f.track(newName)
			return &failStopFile{File: file, failStop: f, dir: f.PathDir(newName)}, nil
		}
		f.fail(err)
	}
	return f.Create(newName, category)
}

func (f *failStop) Rename(oldName, newName string) error {
	if f.failure() == nil {
		f.fail(f.FS.Rename(oldName, newName))
	}
	return nil
}

func (f *failStop) Remove(name string) error {
	if f.failure() == nil {
		if err := f.FS.Remove(name); !os.IsNotExist(err) {
			f.fail(err)
		}
	}
	return nil
}

// fileKind says what Pebble may learn of a failed write.
type fileKind uint8

const (
	critical  fileKind = iota // nothing
	flushed                   // the error, since it would read the table back; the file system stops too
	compacted                 // the error, which does no harm: the inputs are still there
)

func kindOf(category vfs.DiskWriteCategory) fileKind {
	switch category {
	case "pebble-memtable-flush":
		return flushed
	case "pebble-compaction":
		return compacted
	}
	return critical
}

type failStopFile struct {
	vfs.File
	failStop *failStop
	kind     fileKind
	dir      string
	written  int
}

// guard runs an operation that changes the file, unless the file system has stopped.
func (f *failStopFile) guard(operation func() error) error {
	err := f.failStop.failure()
	if err == nil {
		err = operation()
		if err != nil && f.kind == compacted {
			time.Sleep(compactionRetryPause)
			return err
		}
		f.failStop.fail(err)
	}
	if f.kind == critical {
		return nil
	}
	return err
}

func (f *failStopFile) Write(data []byte) (int, error) {
	return len(data), f.guard(func() error {
		f.written += len(data)
		if f.kind == compacted && f.written > smallTableBytes && f.wouldFill(len(data)) {
			return errWouldFill
		}
		_, err := f.File.Write(data)
		return err
	})
}

// smallTableBytes lets through the compactions that give space back, which
// have next to nothing to write.
const smallTableBytes = 64 << 10

func (f *failStopFile) wouldFill(size int) bool {
	return f.failStop.free(f.dir) < f.failStop.floor+uint64(size)
}

func (f *failStop) free(dir string) uint64 { return freeBytes(f.FS, dir) }

func (f *failStopFile) Sync() error     { return f.guard(f.File.Sync) }
func (f *failStopFile) SyncData() error { return f.guard(f.File.SyncData) }

func (f *failStopFile) SyncTo(length int64) (full bool, err error) {
	err = f.guard(func() (err error) {
		full, err = f.File.SyncTo(length)
		return err
	})
	return full, err
}

// Preallocate is only advice, so a failure does not stop the file system. It is not taken
// when the last of the space may be needed for other files.
func (f *failStopFile) Preallocate(offset, length int64) error {
	if f.failStop.failure() == nil && !f.wouldFill(int(length)) {
		_ = f.File.Preallocate(offset, length)
	}
	return nil
}

func (f *failStopFile) Close() error {
	if f.kind != critical {
		return f.File.Close()
	}
	f.failStop.fail(f.File.Close())
	return nil
}
