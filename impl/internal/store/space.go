package store

import (
	"errors"
	"math"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/tandem/model/machine"
)

// Bounds on the size of Pebble's memory table. A small disk gets a small one,
// because several of them may have to be written out after space has run low.
const (
	largestMemTable  = 8 << 20
	smallestMemTable = 256 << 10
	memTablesPerDisk = 64
	reserveMemTables = 6
)

// copiesPerByte is the space that room allows for each byte of a value: one copy in the log,
// one in a table, and one that admit keeps for a flush that it cannot know to have happened.
const copiesPerByte = 3

// space decides when the disk counts as low. It keeps a ballast file and gives
// it up at that moment, so that consumers can still acknowledge, and so free
// space, even if something else has filled the disk to the last byte. A second
// file is kept until the database has to be opened on such a disk.
type space struct {
	files     vfs.FS
	dir       string
	memTable  uint64
	low       bool
	ballasted bool
	available uint64
	// lastAdded is the size of the last write, which may not be in a table yet.
	lastAdded uint64
	// lowUntil keeps low set for a while after a write that did not fit.
	lowUntil time.Time
}

func newSpace(files vfs.FS, dir string) *space {
	s := &space{files: files, dir: dir, memTable: largestMemTable, available: math.MaxUint64}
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
	s.available = usage.AvailBytes
	reserve, recentlyFull := reserveMemTables*s.memTable, time.Now().Before(s.lowUntil)
	switch {
	case !s.low && (usage.AvailBytes < reserve || recentlyFull):
		s.low = true
		s.giveUp(ballastFile)
	case !s.ballasted && !recentlyFull && usage.AvailBytes >= reserve+2*s.memTable+s.openingBytes():
		s.low, s.ballasted = false, s.setAside(reserveFile, s.openingBytes()) && s.setAside(ballastFile, s.memTable)
	}
}

// openingBytes is what is kept for opening the database, which writes up to two logs out as tables
// and begins a third. A large disk keeps less, since it has spare logs to delete as well.
func (s *space) openingBytes() uint64 { return min(3*s.memTable, largestMemTable) }

// setAside makes a file that only holds space. Without it the store still works, with less
// to fall back on.
func (s *space) setAside(name string, size uint64) (made bool) {
	file, err := s.files.Create(filepath.Join(s.dir, name), vfs.WriteCategoryUnspecified)
	if err == nil {
		_ = file.Preallocate(0, int64(size))
		_ = file.Close()
	}
	return err == nil
}

func (s *space) giveUp(names ...string) {
	s.ballasted = false
	for _, name := range names {
		_ = s.files.Remove(filepath.Join(s.dir, name)) // There may be none.
	}
}

// isFull reports whether an error is the system's for a disk or a quota with no room.
func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// free returns the space that the disk has now, or any amount where the system cannot say.
func (s *space) free() uint64 { return freeBytes(s.files, s.dir) }

func freeBytes(files vfs.FS, dir string) uint64 {
	usage, err := files.GetDiskUsage(dir)
	if err != nil {
		return math.MaxUint64
	}
	return usage.AvailBytes
}

// room returns the bytes of values that admit will accept, in one write or in several. Until
// the disk is low, that is at least a small write.
func (s *space) room() int64 {
	if s.low {
		return 0
	}
	spare := s.available - min(s.available, s.lastAdded+s.floor())
	return int64(max(spare/copiesPerByte, s.smallWrite()))
}

// smallWrite is the size up to which a write is always tried.
func (s *space) smallWrite() uint64 { return s.memTable / 4 }

// floor is the space that is kept for flushes and acknowledgements.
func (s *space) floor() uint64 { return reserveMemTables / 2 * s.memTable }

var errWouldFill = errors.New("no space left on the device for what is being written")

// lowAfterRefusal is long enough for clients to resend, and be refused.
const lowAfterRefusal = time.Second

// admit refuses writes so large that they would jump past the reserve. The
// machine learns that space is low only afterwards, and a disk that the
// database itself had filled could never be reopened.
func (s *space) admit(requests []*machine.DiskRequest) error {
	var added uint64
	for _, request := range requests {
		changes := request.Changes
		for change, ok := changes.Next(); ok; change, ok = changes.Next() {
			if change.Kind == machine.Put {
				added += uint64(len(change.Value))
			}
		}
	}
	// Each byte is written twice: to the log, and then to a table.
	if added <= s.smallWrite() || 2*added+s.lastAdded+s.floor() <= s.available {
		s.lastAdded = added
		return nil
	}
	s.lowUntil, s.lastAdded = time.Now().Add(lowAfterRefusal), 0
	return errWouldFill
}
