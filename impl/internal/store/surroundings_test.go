package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"example.com/tandem/model/machine"
)

func reopen(s *Store) (failure string) {
	return s.Do(&machine.DiskRequest{Op: machine.DiskReopen}).Failure
}

// store writes a random value, and notes it in want.
func store(t *testing.T, s *Store, want contents, key string, size int) {
	t.Helper()
	request := put(key, size)
	request.Sync = false
	if failure := s.Do(request).Failure; failure != "" {
		t.Fatal(failure)
	}
	pair, _ := request.Changes.Next()
	want[key] = sha256.Sum256(pair.Value)
}

// The error begins at every point of a reopening, be it in a read or in a write.
func TestAPassingErrorIsNeverTakenForDamage(t *testing.T) {
	t.Parallel()
	var left atomic.Int64
	var cause atomic.Uint64
	left.Store(1 << 40)
	s, want := mustOpen(t, errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind != errorfs.OpFileClose && left.Add(-1) < 0 {
			return syscall.Errno(cause.Load())
		}
		return nil
	})), t.TempDir()), contents{}
	causes := []syscall.Errno{syscall.EMFILE, syscall.ENOMEM, syscall.EIO}
	const operations, stride = 160, 4
	for allowed := 0; allowed < operations; allowed += stride {
		store(t, s, want, fmt.Sprint("k", allowed), 100)
		s.Do(&machine.DiskRequest{Op: machine.DiskWrite, Sync: true})
		s.fail(errors.New("closed by the test"))
		errno := causes[allowed%len(causes)]
		cause.Store(uint64(errno))
		left.Store(int64(allowed))
		failure := reopen(s)
		left.Store(1 << 40)
		if again := reopen(s); again != "" || failure != "" && (strings.Contains(failure, "damaged") || !strings.Contains(failure, errno.Error())) {
			t.Fatalf("%v after %d operations gave %q, and afterwards %q", errno, allowed, failure, again)
		}
		expectContents(t, s, want)
		if allowed == 0 && failure == "" {
			t.Fatal("no error was injected")
		}
	}
}

func TestNoWriteSucceedsOnceTheFilesAreGone(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"", "*", pebbleDir, formatFile, lockFile, "pebble/*.log", "pebble/MANIFEST-*"} {
		dir := filepath.Join(t.TempDir(), "data")
		s := mustOpen(t, vfs.Default, dir)
		s.Do(put("a", 1))
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		must(t, err)
		for _, path := range paths {
			must(t, os.RemoveAll(path))
		}
		if failure := s.Do(put("b", 1)).Failure; !strings.Contains(failure, "removed") || reopen(s) == "" {
			t.Errorf("without %q, a write gave %q", pattern, failure)
		}
	}
}

func TestAStoreLeavesAReplacementAloneAndReturnsToItsOwnDirectory(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	s := mustOpen(t, vfs.Default, dir)
	s.Do(put("a", 1))
	must(t, os.Rename(dir, dir+".moved"))
	must(t, mustOpen(t, vfs.Default, dir).Close())
	before := fmt.Sprint(fingerprint(t, dir))
	if failure := s.Do(&machine.DiskRequest{Op: machine.DiskWrite}).Failure; !strings.Contains(failure, "replaced") || reopen(s) == "" {
		t.Fatalf("a probe gave %q", failure)
	}
	if fmt.Sprint(fingerprint(t, dir)) != before {
		t.Error("the other directory was changed")
	}
	must(t, errors.Join(os.RemoveAll(dir), os.Rename(dir+".moved", dir)))
	if failure := reopen(s); failure != "" {
		t.Fatal(failure)
	}
	if found, _ := keys(t, s, 0, 2); found != "a " {
		t.Errorf("found %q", found)
	}
}

// Nothing asks for a compaction here, as after a restart, and every table keeps some of its keys.
func TestAVacuumFreesWhatWasDeletedAndNothingElse(t *testing.T) {
	t.Parallel()
	const values, valueBytes = 200, 20 << 10
	files, dir, want := &smallDisk{FS: vfs.Default}, t.TempDir(), contents{}
	files.free.Store(8 << 20)
	s := mustOpen(t, files, dir)
	deletion := &machine.DiskRequest{Op: machine.DiskWrite}
	for i := range values {
		key := fmt.Sprint("k", 1000+i)
		store(t, s, want, key, valueBytes)
		if i%4 != 0 || i < values/2 {
			deletion.Changes.Add(machine.Delete, []byte(key), nil)
			delete(want, key)
		}
	}
	s.Do(&machine.DiskRequest{Op: machine.DiskPin, View: 1})
	s.Do(deletion)
	must(t, s.db.vacuum(t.Context()))
	if found, _ := keys(t, s, 1, values); strings.Count(found, " ") != values {
		t.Fatalf("the view has only %s", found)
	}
	s.Do(&machine.DiskRequest{Op: machine.DiskUnpin, View: 1})
	for range 3 { // A pass may leave parts of tables to the next.
		must(t, s.db.vacuum(t.Context()))
	}
	expectContents(t, s, want)
	if size := s.db.pebble.Metrics().Table.Local.LiveSize; size > uint64(2*len(want)*valueBytes) {
		t.Errorf("%d values take %d bytes", len(want), size)
	}
	must(t, s.Close())
	expectContents(t, mustOpen(t, vfs.Default, dir), want)
}
