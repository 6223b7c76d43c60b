package store

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/tandem/model/machine"
)

// The disk is charged for each write's copies as early as they could be made.
func TestWritesWithinRoomAreAdmitted(t *testing.T) {
	for _, free := range []uint64{1600 << 10, 2 << 20, 5 << 20, 15 << 20} {
		for _, parts := range []int64{1, 2, 3, 10} {
			files := &smallDisk{FS: vfs.Default}
			files.free.Store(free)
			s := mustOpen(t, files, t.TempDir())
			room := s.Do(&machine.DiskRequest{Op: machine.DiskWrite}).Room
			if room < int64(free/8) || room > int64(free/2) {
				t.Fatalf("with %d free, the room is %d", free, room)
			}
			for i := range parts {
				files.free.Add(-uint64(2 * room / parts))
				if failure := s.Do(put(fmt.Sprint("k", i), int(room/parts))).Failure; failure != "" {
					t.Fatalf("with %d free, part %d of %d of the room %d: %s", free, i+1, parts, room, failure)
				}
			}
			must(t, s.Close())
		}
	}
}

func TestSmallWritesMakeTheDiskLowBeforeItsRoomRunsOut(t *testing.T) {
	const small = 32 << 10
	files := &smallDisk{FS: vfs.Default}
	files.free.Store(4 << 20)
	s := mustOpen(t, files, t.TempDir())
	const large = 1200 << 10
	files.free.Add(^uint64(2*large - 1))
	result := s.Do(put("large", large))
	for ; !result.Low; result = s.Do(put("k", small)) {
		if result.Room < small || result.Failure != "" {
			t.Fatalf("with %d free: %+v", files.free.Load(), result)
		}
		files.free.Add(^uint64(small - 1))
	}
	if result.Room != 0 || result.Failure != "" {
		t.Fatalf("a low disk reports %+v", result)
	}
}
