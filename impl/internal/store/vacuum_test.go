package store

import (
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestAReadDuringAReplacementFindsEveryPair(t *testing.T) {
	const replacements = 100
	s := mustOpen(t, vfs.Default, t.TempDir())
	for _, key := range []string{"b", "c", "d"} {
		s.Do(put(key, 1))
	}
	db, done := s.db, make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < replacements && err == nil; i++ {
			err = db.replaceIfSparse(pebble.KeyRange{Start: []byte(partition0 + "a"), End: []byte(partition0 + "z")}, 1<<20)
		}
		done <- err
	}()
	for len(done) == 0 {
		if found, _ := keys(t, s, 0, 3); found != "b c d " {
			t.Errorf("a read found %q", found)
			break
		}
	}
	must(t, <-done)
}
