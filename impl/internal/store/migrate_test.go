package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"example.com/tandem/model/machine"
)

// contents is the checksum of each value, by key.
type contents map[string][sha256.Size]byte

// makeFormat1 writes a member's directory with several queues, which are filled in turns and
// partly drained. Its last writes are only in the log.
func makeFormat1(t *testing.T, messages int) (dir string, want contents) {
	t.Helper()
	const queues, messageBytes = 3, 8 << 10
	dir, want = t.TempDir(), contents{}
	must(t, os.WriteFile(filepath.Join(dir, formatFile), []byte(formatPrefix+"1\n"), 0o600))
	db, err := openDatabase(vfs.Default, dir, &space{memTable: smallestMemTable}, serving, quiet)
	must(t, err)
	db.prefix = ""
	write := func(key string, size int) {
		request := put(key, size)
		request.Sync = false
		must(t, db.write([]*machine.DiskRequest{request}))
		pair, _ := request.Changes.Next()
		want[key] = sha256.Sum256(pair.Value)
	}
	for i := range messages {
		write(fmt.Sprintf("qm%d%06d", i%queues, i), messageBytes)
		write("qa", 20)
	}
	for key, size := range map[string]int{"c": 50, "cl1": 300, "qc1": 0, "qm9large": 3 * smallestMemTable, "sqa": 20, "sqm": 20} {
		write(key, size)
	}
	write("qm9small", 1)
	drain := &machine.DiskRequest{Op: machine.DiskWrite, Sync: true}
	for _, gone := range []span{{"qm1", "qm1000050"}, {"sqm", "t"}} {
		drain.Changes.Add(machine.DeleteRange, []byte(gone.from), []byte(gone.to))
		maps.DeleteFunc(want, func(key string, _ [sha256.Size]byte) bool { return key >= gone.from && key < gone.to })
	}
	must(t, errors.Join(db.write([]*machine.DiskRequest{drain}), db.close()))
	return dir, want
}

func expectContents(t *testing.T, s *Store, want contents) {
	t.Helper()
	found, cursor := contents{}, machine.NewCursor("\x01", "\xff", 0)
	for more := true; more; {
		page := s.Do(cursor.Read(1 << 20))
		if page.Failure != "" {
			t.Fatal(page.Failure)
		}
		cursor.Advance(page.Pairs)
		for pair, ok := page.Pairs.Next(); ok; pair, ok = page.Pairs.Next() {
			found[string(pair.Key)] = sha256.Sum256(pair.Value)
		}
		more = page.More
	}
	if !maps.Equal(found, want) {
		t.Fatalf("the store has %d pairs that are not the %d written", len(found), len(want))
	}
}

// expectMigrated opens a directory, and checks that it is whole and has nothing of format 1.
func expectMigrated(t *testing.T, dir string, want contents) {
	t.Helper()
	s := mustOpen(t, vfs.Default, dir)
	expectContents(t, s, want)
	levels, err := s.db.pebble.SSTables()
	must(t, err)
	for _, table := range slices.Concat(levels...) {
		if last := string(table.Largest.UserKey); !strings.HasPrefix(last, partition0) {
			t.Fatalf("a table ends at %q", last)
		}
	}
	must(t, s.Close())
	if format, err := inspect(dir); format != 2 || err != nil {
		t.Fatalf("the format is %d: %v", format, err)
	}
	if _, err := os.Stat(filepath.Join(dir, pageFile)); err == nil {
		t.Fatal("a page is left over")
	}
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// beforeEachChange returns a small disk with plenty of room, which calls a function before
// each operation that changes it, and fails the operation with its error.
func beforeEachChange(call func() error) *smallDisk {
	files := &smallDisk{FS: errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose {
			return call()
		}
		return nil
	}))}
	files.free.Store(1 << 30)
	return files
}

func TestFormat1IsMigratedOnceAndTheLogSaysSo(t *testing.T) {
	dir, want := makeFormat1(t, 300)
	for _, migrates := range []bool{true, false} {
		var log strings.Builder
		s, err := Open(t.Context(), dir, slog.New(slog.NewTextHandler(&log, nil)))
		must(t, err)
		commit := s.db.commit
		must(t, s.Close())
		if logged := strings.Contains(log.String(), "done=0%") && strings.Contains(log.String(), "upgraded the data"); logged != migrates {
			t.Errorf("the log has %q", &log)
		}
		if commit < 600 {
			t.Errorf("the number of the last commit has gone back to %d", commit)
		}
	}
	expectMigrated(t, dir, want)
}

func TestEitherFormatIsReadWithoutAChange(t *testing.T) {
	dir, want := makeFormat1(t, 100)
	if format := expectReadWithoutAChange(t, dir, want); format != 1 {
		t.Errorf("the directory is in format %d", format)
	}
	expectMigrated(t, dir, want)
	expectReadWithoutAChange(t, dir, want)
}

func expectReadWithoutAChange(t *testing.T, dir string, want contents) (format uint64) {
	t.Helper()
	before := fingerprint(t, dir)
	s, err := OpenToRead(t.Context(), dir, quiet)
	must(t, err)
	expectContents(t, s, want)
	must(t, s.Close())
	if !maps.Equal(before, fingerprint(t, dir)) {
		t.Errorf("a directory in format %d was changed", s.Format())
	}
	return s.Format()
}

// The child process of the next test finds its directory, and the change before which it
// is to die, in these variables.
const (
	childDirVariable    = "TANDEM_TEST_MIGRATE_DIR"
	childChangeVariable = "TANDEM_TEST_MIGRATE_CHANGE"
)

func migrateUntilKilled(t *testing.T, dir string) {
	allowed, err := strconv.ParseInt(os.Getenv(childChangeVariable), 10, 64)
	must(t, err)
	self, err := os.FindProcess(os.Getpid())
	must(t, err)
	var changes atomic.Int64
	mustOpen(t, beforeEachChange(func() error {
		if changes.Add(1) > allowed {
			_ = self.Kill() // A failure shows as a test that times out.
			select {}
		}
		return nil
	}), dir)
}

func TestAMigrationSurvivesAKillAtAnyPoint(t *testing.T) {
	t.Parallel()
	if dir := os.Getenv(childDirVariable); dir != "" {
		migrateUntilKilled(t, dir)
		return
	}
	original, want := makeFormat1(t, 100)
	killed := func(dir string, changes int) bool {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), childDirVariable+"="+dir, fmt.Sprint(childChangeVariable, "=", changes))
		output, err := child.CombinedOutput()
		if err != nil && len(output) > 0 {
			t.Fatalf("with %d changes allowed: %v\n%s", changes, err, output)
		}
		return err != nil
	}
	// A prime stride falls at different steps of successive pages.
	const stride = 7
	partly := 0
	for changes := 0; ; changes += stride {
		dir := copyOf(t, original)
		if !killed(dir, changes) {
			break
		}
		found, err := verify(vfs.Default, dir, quiet)
		must(t, err)
		if found.unmigrated && slices.ContainsFunc(found.tables, isMoved) {
			partly++
			if format, _ := inspect(dir); format != 2 {
				t.Fatalf("after %d changes, an earlier version would take the directory for format %d", changes, format)
			}
			expectReadWithoutAChange(t, dir, want)
			killed(dir, changes/2)
		}
		expectMigrated(t, dir, want)
		must(t, os.RemoveAll(dir))
	}
	if partly < 5 {
		t.Errorf("only %d kills left keys in both formats", partly)
	}
}

func TestAMigrationGoesOnAfterAFailureAtAnyWrite(t *testing.T) {
	original, want := makeFormat1(t, 100)
	const stride = 11
	for allowed := int64(0); ; allowed += stride {
		dir := copyOf(t, original)
		var changes atomic.Int64
		s, err := open(t.Context(), beforeEachChange(func() error {
			if changes.Add(1) > allowed {
				return syscall.ENOSPC
			}
			return nil
		}), dir, serving, quiet)
		if err == nil {
			_ = s.Close() // The disk may fail now.
			return
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("after %d changes: %v", allowed, err)
		}
		expectMigrated(t, dir, want)
		must(t, os.RemoveAll(dir))
	}
}

func TestAMigrationEndsWithItsContext(t *testing.T) {
	dir, want := makeFormat1(t, 100)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Open(ctx, dir, quiet); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	expectMigrated(t, dir, want)
}

// directoryBytes leaves out the page, which is a table's second name once it is whole.
func directoryBytes(dir string) (total uint64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != pageFile {
			total += fileBytes(vfs.Default, path)
		}
		return nil // A file may go meanwhile.
	})
	return total
}

func TestAMigrationIsRefusedUnlessItHasTheLittleRoomThatItNeeds(t *testing.T) {
	t.Parallel()
	dir, want := makeFormat1(t, 8000)
	found, err := verify(vfs.Default, dir, quiet)
	must(t, err)
	size, needed := directoryBytes(dir), found.migrationBytes(smallestMemTable)
	var peak atomic.Uint64
	files := &smallDisk{FS: errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpRemove && filepath.Base(op.Path) == pageFile {
			peak.Store(max(peak.Load(), directoryBytes(dir)))
		}
		return nil
	}))}

	files.free.Store(needed - found.strayBytes - 1)
	before := fingerprint(t, dir)
	if _, err := open(t.Context(), files, dir, serving, quiet); !errors.Is(err, ErrNoRoom) || !strings.Contains(err.Error(), mebibytes(needed)) {
		t.Fatalf("got %v", err)
	}
	if !maps.Equal(before, fingerprint(t, dir)) {
		t.Fatal("the directory was changed")
	}

	files.free.Store(needed)
	must(t, mustOpen(t, files, dir).Close())
	expectMigrated(t, dir, want)
	if peak.Load() == 0 || peak.Load() > size+needed || peak.Load() > size+size/2 {
		t.Errorf("%d bytes asked for %d more, and grew to %d", size, needed, peak.Load())
	}
}
