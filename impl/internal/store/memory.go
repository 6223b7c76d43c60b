package store

import (
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/tandem/model/message"
)

const (
	// DefaultMemoryBytes is the size of a disk in memory.
	DefaultMemoryBytes = 1 << 30
	leastMemoryBytes   = 16 << 20
	// memoryDir is the directory's name in errors.
	memoryDir = "(in memory)"
)

// memoryDisk is a file system in memory that has a size, so that it runs low as a disk does.
type memoryDisk struct {
	*vfs.MemFS
	size uint64
}

func isInMemory(files vfs.FS) bool {
	_, ok := files.(*memoryDisk)
	return ok
}

// GetDiskUsage implements vfs.FS. Only Pebble's own files have any size.
func (d *memoryDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	dir, used := d.PathJoin(memoryDir, pebbleDir), uint64(0)
	names, err := d.List(dir)
	for _, name := range names {
		used += fileBytes(d, d.PathJoin(dir, name))
	}
	return vfs.DiskUsage{TotalBytes: d.size, UsedBytes: used, AvailBytes: d.size - min(used, d.size)}, err
}

// OpenInMemory returns an empty store that touches no disk.
func OpenInMemory(size int, log *slog.Logger) (*Store, error) {
	if size < leastMemoryBytes {
		return nil, fmt.Errorf("%w: a broker in memory is given %d bytes; it needs at least %d", message.ErrInvalid, size, leastMemoryBytes)
	}
	files := &memoryDisk{vfs.NewMem(), uint64(size)}
	err := files.MkdirAll(files.PathJoin(memoryDir, pebbleDir), 0o700)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: memoryDir, files: files, log: log, format: Format, space: newSpace(files, memoryDir)}
	s.arrived.L = &s.mu
	s.db, err = openDatabase(files, s.dir, s.space, serving, log)
	if err != nil {
		return nil, s.named(err)
	}
	return s, nil
}
