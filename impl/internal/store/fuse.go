package store

import (
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// compactionRetryPause keeps Pebble from retrying a compaction in a tight loop
// while there is no room for its output.
const compactionRetryPause = 250 * time.Millisecond

// fuse is a file system that blows at the first failed write.
//
// Pebble ends the process when it cannot write its log or manifest, sometimes
// from a goroutine of its own and with locks held, so that cannot be recovered
// from. It is therefore never told. From the failure on, the real files stay as
// a crash at that moment would have left them, and Pebble writes to memory
// until the store, which looks at the fuse after every commit, closes it.
type fuse struct {
	vfs.FS
	void *vfs.MemFS
	// floor is the free space that compactions must leave.
	floor uint64
	cause atomic.Pointer[error]
	// manifest is what has been synced of the newest manifest.
	manifest atomic.Pointer[manifestSum]
}

func newFuse(files vfs.FS, floor uint64) *fuse {
	return &fuse{FS: files, void: vfs.NewMem(), floor: floor}
}

func (f *fuse) blow(err error) {
	if err != nil {
		f.cause.CompareAndSwap(nil, &err)
	}
}

// blown returns the first failure, or nil.
func (f *fuse) blown() error {
	if cause := f.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Lock does nothing, because the store holds a lock of its own. Pebble's would
// rewrite a file in a directory that may yet be refused.
func (f *fuse) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (f *fuse) Unwrap() vfs.FS { return f.FS }

func (f *fuse) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if f.blown() == nil {
		file, err := f.FS.Create(name, category)
		if err == nil {
			return watchManifest(&fusedFile{File: file, fuse: f, kind: kindOf(category), dir: f.PathDir(name)}, name), nil
		}
		f.blow(err)
	}
	if err := f.void.MkdirAll(f.PathDir(name), 0o700); err != nil {
		return nil, err
	}
	return f.void.Create(name, category)
}

func (f *fuse) ReuseForWrite(oldName, newName string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if f.blown() == nil {
		file, err := f.FS.ReuseForWrite(oldName, newName, category)
		if err == nil {
			return &fusedFile{File: file, fuse: f}, nil
		}
		f.blow(err)
	}
	return f.Create(newName, category)
}

func (f *fuse) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if file, err := f.void.Open(name); err == nil {
		return file, nil
	}
	return f.FS.Open(name, options...)
}

func (f *fuse) Stat(name string) (vfs.FileInfo, error) {
	if info, err := f.void.Stat(name); err == nil && !info.IsDir() {
		return info, nil
	}
	return f.FS.Stat(name)
}

func (f *fuse) OpenDir(name string) (vfs.File, error) {
	file, err := f.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &fusedFile{File: file, fuse: f}, nil
}

func (f *fuse) Rename(oldName, newName string) error {
	if f.blown() == nil {
		f.blow(f.FS.Rename(oldName, newName))
	}
	return nil
}

func (f *fuse) Remove(name string) error {
	if f.blown() == nil {
		if err := f.FS.Remove(name); !os.IsNotExist(err) {
			f.blow(err)
		}
	}
	return nil
}

// fileKind says what Pebble may learn of a failed write.
type fileKind uint8

const (
	vital     fileKind = iota // nothing
	flushed                   // the error, since it would read the table back; the fuse blows too
	compacted                 // the error, which does no harm: the inputs are still there
)

func kindOf(category vfs.DiskWriteCategory) fileKind {
	switch category {
	case "pebble-memtable-flush":
		return flushed
	case "pebble-compaction":
		return compacted
	}
	return vital
}

type fusedFile struct {
	vfs.File
	fuse    *fuse
	kind    fileKind
	dir     string
	written int
}

// guard runs an operation that changes the file, unless the fuse has blown.
func (f *fusedFile) guard(operation func() error) error {
	err := f.fuse.blown()
	if err == nil {
		if err = operation(); err != nil && f.kind == compacted {
			time.Sleep(compactionRetryPause)
			return err
		}
		f.fuse.blow(err)
	}
	if f.kind == vital {
		return nil
	}
	return err
}

func (f *fusedFile) Write(data []byte) (int, error) {
	return len(data), f.guard(func() error {
		if f.written += len(data); f.kind == compacted && f.written > smallTableBytes && f.wouldFill(len(data)) {
			return errWouldFill
		}
		_, err := f.File.Write(data)
		return err
	})
}

// smallTableBytes lets through the compactions that give space back, which
// have next to nothing to write.
const smallTableBytes = 64 << 10

func (f *fusedFile) wouldFill(size int) bool {
	usage, err := f.fuse.GetDiskUsage(f.dir)
	return err == nil && usage.AvailBytes < f.fuse.floor+uint64(size)
}

func (f *fusedFile) Sync() error     { return f.guard(f.File.Sync) }
func (f *fusedFile) SyncData() error { return f.guard(f.File.SyncData) }

func (f *fusedFile) SyncTo(length int64) (full bool, err error) {
	err = f.guard(func() (err error) {
		full, err = f.File.SyncTo(length)
		return err
	})
	return full, err
}

// Preallocate is only advice, so its failure is not one.
func (f *fusedFile) Preallocate(offset, length int64) error {
	if f.fuse.blown() == nil {
		_ = f.File.Preallocate(offset, length)
	}
	return nil
}

func (f *fusedFile) Close() error {
	if err := f.File.Close(); f.kind != vital {
		return err
	} else if err != nil {
		f.fuse.blow(err)
	}
	return nil
}
