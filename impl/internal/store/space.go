package store

import (
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Bounds on the size of Pebble's memory table. A small disk gets a small one,
// because several of them may have to be written out after space has run low.
const (
	largestMemTable  = 8 << 20
	smallestMemTable = 256 << 10
	memTablesPerDisk = 64
	reserveMemTables = 6
)

// space decides when the disk counts as low. It keeps a ballast file and gives
// it up at that moment, so that consumers can still acknowledge, and so free
// space, even if something else has filled the disk to the last byte.
type space struct {
	files     vfs.FS
	dir       string
	memTable  uint64
	low       bool
	ballasted bool
}

func newSpace(files vfs.FS, dir string) *space {
	s := &space{files: files, dir: dir, memTable: largestMemTable}
	if usage, err := files.GetDiskUsage(dir); err == nil {
		s.memTable = min(max(usage.TotalBytes/memTablesPerDisk, smallestMemTable), largestMemTable)
	}
	return s
}

// measure brings low up to date. Where the system cannot say, it stays as it is.
func (s *space) measure() {
	usage, err := s.files.GetDiskUsage(s.dir)
	if err != nil {
		return
	}
	reserve := reserveMemTables * s.memTable
	path := filepath.Join(s.dir, ballastFile)
	switch {
	case !s.low && usage.AvailBytes < reserve:
		s.low, s.ballasted = true, false
		_ = s.files.Remove(path) // There may be none.
	case !s.ballasted && usage.AvailBytes >= reserve+2*s.memTable:
		s.low, s.ballasted = false, true
		// Without a ballast the store still works, with less to fall back on.
		if file, err := s.files.Create(path, vfs.WriteCategoryUnspecified); err == nil {
			_ = file.Preallocate(0, int64(s.memTable))
			_ = file.Close()
		}
	}
}
