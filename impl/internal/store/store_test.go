package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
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

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, files vfs.FS, dir string) *Store {
	t.Helper()
	s, err := open(t.Context(), files, dir, serving, quiet)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func put(key string, size int) *machine.DiskRequest {
	value := make([]byte, size)
	_, _ = rand.Read(value)
	request := &machine.DiskRequest{Op: machine.DiskWrite, Sync: true}
	request.Changes.Add(machine.Put, []byte(key), value)
	return request
}

func keys(t *testing.T, s *Store, view uint64, limit int) (found string, more bool) {
	t.Helper()
	result := s.Do(&machine.DiskRequest{
		Op: machine.DiskRead, From: []byte("a"), To: []byte("z"), MaxPairs: limit, MaxBytes: 1 << 30, View: view,
	})
	if result.Failure != "" {
		t.Fatal(result.Failure)
	}
	for pair, ok := result.Pairs.Next(); ok; pair, ok = result.Pairs.Next() {
		found += string(pair.Key) + " "
	}
	return found, result.More
}

func TestRequestsAreAnsweredInOrderAndViewsStayFrozen(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, vfs.Default, dir)
	remove := &machine.DiskRequest{Op: machine.DiskWrite}
	remove.Changes.Add(machine.Reclaim, []byte("b"), []byte("d"))
	requests := []*machine.DiskRequest{put("c", 1), put("b", 1), put("d", 1), {Op: machine.DiskPin, View: 1}, remove}
	tokens := make(chan uint64, len(requests))
	for i, request := range requests {
		request.Token = uint64(i)
		s.Submit(request)
	}
	s.Serve(func(results []*machine.DiskResult) {
		for _, result := range results {
			tokens <- result.Token
		}
	})
	for i := range requests {
		if token := <-tokens; token != uint64(i) {
			t.Fatalf("answer %d has token %d", i, token)
		}
	}
	if found, more := keys(t, s, 1, 2); found != "b c " || !more {
		t.Errorf("the view has %q, more=%v", found, more)
	}
	must(t, s.Close())
	if found, more := keys(t, mustOpen(t, vfs.Default, dir), 0, 1); found != "d " || more {
		t.Errorf("after a restart: %q, more=%v", found, more)
	}
}

func fingerprint(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == lockFile {
			return err
		}
		info, infoErr := entry.Info()
		data, err := os.ReadFile(path)
		files[path] = fmt.Sprint(info.ModTime(), string(data))
		return errors.Join(infoErr, err)
	}))
	return files
}

// alter rewrites the largest file that matches the pattern.
func alter(pattern string, change func([]byte) []byte) func(*testing.T, string) {
	return func(t *testing.T, dir string) {
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		must(t, err)
		var largest []byte
		var chosen string
		for _, path := range paths {
			if data, _ := os.ReadFile(path); len(data) > len(largest) {
				largest, chosen = data, path
			}
		}
		must(t, os.Remove(chosen))
		if changed := change(largest); changed != nil {
			must(t, os.WriteFile(chosen, changed, 0o600))
		}
	}
}

func TestRefusedDirectoriesAreNamedAndUntouched(t *testing.T) {
	flip := func(data []byte) []byte { data[len(data)/2] ^= 4; return data }
	cut := func(data []byte) []byte { return data[:len(data)/2] }
	lose := func([]byte) []byte { return nil }
	for name, c := range map[string]struct {
		spoil func(*testing.T, string)
		want  error
	}{
		"open":             {func(t *testing.T, dir string) { mustOpen(t, vfs.Default, dir) }, ErrInUse},
		"newer":            {alter(formatFile, func([]byte) []byte { return []byte(formatPrefix + "3\n") }), ErrNewer},
		"garbled format":   {alter(formatFile, flip), ErrDamaged},
		"lost format":      {alter(formatFile, lose), ErrDamaged},
		"flipped table":    {alter("pebble/*.sst", flip), ErrDamaged},
		"cut table":        {alter("pebble/*.sst", cut), ErrDamaged},
		"lost table":       {alter("pebble/*.sst", lose), ErrDamaged},
		"flipped log":      {alter("pebble/*.log", flip), ErrDamaged},
		"cut log":          {alter("pebble/*.log", cut), ErrDamaged},
		"lost log":         {alter("pebble/*.log", lose), ErrDamaged},
		"flipped manifest": {alter("pebble/MANIFEST-*", flip), ErrDamaged},
		"cut manifest":     {alter("pebble/MANIFEST-*", cut), ErrDamaged},
		"lost database":    {func(t *testing.T, dir string) { must(t, os.RemoveAll(filepath.Join(dir, pebbleDir))) }, ErrDamaged},
		"foreign": {func(t *testing.T, dir string) {
			must(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "notes"), nil, 0o600)))
		}, ErrForeign},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, key := range []string{"in a table", "in the log"} {
				s := mustOpen(t, vfs.Default, dir)
				for i := range 5 {
					s.Do(put(fmt.Sprint(key, i), 2000))
				}
				must(t, s.Close())
			}
			c.spoil(t, dir)
			var before map[string]string
			if !errors.Is(c.want, ErrInUse) { // The other store is still at work.
				before = fingerprint(t, dir)
			}
			s, err := Open(t.Context(), dir, quiet)
			if err == nil {
				must(t, s.Close())
			}
			if !errors.Is(err, c.want) || !strings.Contains(err.Error(), dir) {
				t.Fatalf("got %v, want %q with the directory's name", err, c.want)
			}
			if before != nil && !maps.Equal(before, fingerprint(t, dir)) {
				t.Error("the directory was changed")
			}
		})
	}
}

// smallDisk has a settable amount of free space, and makes the store use its
// smallest memory table.
type smallDisk struct {
	vfs.FS
	free atomic.Uint64
}

func (d *smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{TotalBytes: 16 << 20, AvailBytes: d.free.Load()}, nil
}

func TestLowSpaceIsReportedAndGivesUpTheBallast(t *testing.T) {
	files, dir := &smallDisk{FS: vfs.Default}, t.TempDir()
	s := mustOpen(t, files, dir)
	for _, free := range []uint64{8 << 20, 1 << 20, 8 << 20} {
		files.free.Store(free)
		result := s.Do(put("k", 1))
		_, err := os.Stat(filepath.Join(dir, ballastFile))
		if low := free == 1<<20; result.Failure != "" || result.Low != low || (err != nil) != low {
			t.Errorf("with %d free: %+v, ballast: %v", free, result, err)
		}
	}
}

func TestAWriteThatWouldFillTheDiskIsNotTried(t *testing.T) {
	files := &smallDisk{FS: vfs.Default}
	files.free.Store(4 << 20)
	s := mustOpen(t, files, t.TempDir())
	if result := s.Do(put("large", 2<<20)); !strings.Contains(result.Failure, "no space") || !result.Low {
		t.Fatalf("got %+v", result)
	}
	s.Do(&machine.DiskRequest{Op: machine.DiskReopen})
	s.Do(put("small", 1))
	if found, _ := keys(t, s, 0, 2); found != "small " {
		t.Fatalf("found %q", found)
	}
}

// The disk fills at every point of a run that rotates logs, flushes tables and
// edits the manifest: all the places at which Pebble would end the process.
func TestAFailureAtAnyWriteIsSurvived(t *testing.T) {
	t.Parallel()
	for allowed := int64(0); allowed < 90; allowed += 4 {
		var left atomic.Int64
		left.Store(1 << 40)
		files := &smallDisk{FS: errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose && left.Add(-1) < 0 {
				return syscall.ENOSPC
			}
			return nil
		}))}
		files.free.Store(8 << 20)
		s := mustOpen(t, files, t.TempDir())
		left.Store(allowed)
		confirmed := ""
		for i := 100; s.Do(put(fmt.Sprint("k", i), 60<<10)).Failure == ""; i++ {
			confirmed += fmt.Sprint("k", i, " ")
		}
		reopen := &machine.DiskRequest{Op: machine.DiskReopen}
		if failure := s.Do(reopen).Failure; !strings.Contains(failure, syscall.ENOSPC.Error()) {
			t.Fatalf("after %d writes, reopening a full disk gave %q", allowed, failure)
		}
		left.Store(1 << 40)
		if s.Do(put("late", 1)).Failure == "" {
			t.Fatal("a write succeeded before Reopen")
		}
		if failure := s.Do(reopen).Failure + s.Do(put("y", 1)).Failure; failure != "" {
			t.Fatalf("after %d writes: %s", allowed, failure)
		}
		if found, _ := keys(t, s, 0, 1000); !strings.HasPrefix(found, confirmed) {
			t.Fatalf("after %d writes: confirmed %q, found %q", allowed, confirmed, found)
		}
		must(t, s.Close())
	}
}

func TestPagesAreDeliveredBeforeManyMoreAreRead(t *testing.T) {
	const reads, pageBytes = 20, 1 << 20
	s := mustOpen(t, vfs.Default, t.TempDir())
	s.Do(put("k", pageBytes))
	for range reads {
		s.Submit(machine.NewCursor("a", "z", 0).Read(1))
	}
	var answered, most int
	s.Serve(func(results []*machine.DiskResult) { answered, most = answered+len(results), max(most, len(results)) })
	must(t, s.Close())
	if answered != reads || most*pageBytes > maxGroupBytes {
		t.Errorf("%d reads were answered, up to %d at a time", answered, most)
	}
}
