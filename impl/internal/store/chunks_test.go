package store

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/tandem/model/machine"
)

// expectView compares all that a view holds with want.
func expectView(t *testing.T, s *Store, view uint64, want map[string][]byte) {
	t.Helper()
	result := s.Do(machine.NewCursor("a", "z", view).Read(1 << 30))
	found := map[string][]byte{}
	for pair, ok := result.Pairs.Next(); ok; pair, ok = result.Pairs.Next() {
		found[string(pair.Key)] = pair.Value
	}
	if result.Failure != "" || !maps.EqualFunc(found, want, bytes.Equal) {
		t.Fatalf("found %q, want %q with their values; failure: %q", slices.Sorted(maps.Keys(found)), slices.Sorted(maps.Keys(want)), result.Failure)
	}
}

func TestValuesInChunksBehaveAsWholeOnesAndLeaveNothing(t *testing.T) {
	t.Parallel()
	const rounds, changesPerRound = 12, 4
	// Each key begins the next, so that their chunks' keys could be confused.
	keys := []string{"b", "b\x00", "b\x00\x00\x00\x01", "c"}
	sizes := []int{0, chunkBytes, chunkBytes + 1, 2 * chunkBytes, 2*chunkBytes + 1}
	source := rand.NewChaCha8([32]byte{})
	random, dir, want := rand.New(source), t.TempDir(), map[string][]byte{}
	for range rounds {
		s, before := mustOpen(t, vfs.Default, dir), maps.Clone(want)
		write := &machine.DiskRequest{Op: machine.DiskWrite, Sync: true}
		for range changesPerRound {
			switch key, end := keys[random.IntN(len(keys))], keys[random.IntN(len(keys))]; {
			case random.IntN(3) > 0:
				want[key] = make([]byte, sizes[random.IntN(len(sizes))])
				_, _ = source.Read(want[key])
				write.Changes.Add(machine.Put, []byte(key), want[key])
			case key < end:
				maps.DeleteFunc(want, func(k string, _ []byte) bool { return key <= k && k < end })
				write.Changes.Add(machine.DeleteRange, []byte(key), []byte(end))
			default:
				delete(want, key)
				write.Changes.Add(machine.Delete, []byte(key), nil)
			}
		}
		s.Do(&machine.DiskRequest{Op: machine.DiskPin, View: 1})
		s.Do(write)
		expectView(t, s, 0, want)
		expectView(t, s, 1, before)
		must(t, s.Close())
	}

	s, write := mustOpen(t, vfs.Default, dir), put("c", 2*chunkBytes)
	write.Changes.Add(machine.Reclaim, []byte("a"), []byte("z"))
	s.Do(write)
	must(t, s.db.visit(pebble.KeyRange{}, func(key, _ []byte) bool {
		if string(key) != partition0+commitKey {
			t.Errorf("%q is left", key)
		}
		return true
	}))
}

func TestAMissingChunkIsDamage(t *testing.T) {
	s := mustOpen(t, vfs.Default, t.TempDir())
	s.Do(put("b", 3*chunkBytes))
	must(t, s.db.pebble.Delete(chunkKey("b", 1), nil))
	if result := s.Do(machine.NewCursor("a", "z", 0).Read(1)); len(result.Pairs) > 0 || !errors.Is(s.failure, ErrDamaged) {
		t.Errorf("the read gave %d bytes and %v", len(result.Pairs), s.failure)
	}
}
