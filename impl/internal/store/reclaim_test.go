package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/tandem/model/cluster"

	"example.com/tandem/model/machine"
)

func TestACompactAloneGivesBackTheSpaceOfDeletedKeysAndKeepsTheRest(t *testing.T) {
	const count, size, waitLimit = 20, 100 << 10, time.Minute
	s := mustOpen(t, vfs.Default, t.TempDir())
	remove, compact := &machine.DiskRequest{Op: machine.DiskWrite}, &machine.DiskRequest{Op: machine.DiskWrite}
	for i := range count {
		s.Do(put(fmt.Sprint("qn", i), size))
		if i > 0 {
			remove.Changes.Add(machine.Delete, fmt.Append(nil, "qn", i), nil)
		}
	}
	must(t, s.db.pebble.Flush())
	s.Do(remove)
	compact.Changes.Add(machine.Compact, []byte("qn"), []byte("qo"))
	s.Do(compact)
	poll := time.NewTicker(time.Millisecond)
	defer poll.Stop()
	for start := time.Now(); s.db.pebble.Metrics().Table.Local.LiveSize > 2*size; <-poll.C {
		if time.Since(start) > waitLimit {
			t.Fatal("the space was not given back")
		}
	}
	if found, _ := keys(t, s, 0, count); found != "qn0 " {
		t.Errorf("found %q", found)
	}
}

func TestSpansThatTouchAreCompactedOnce(t *testing.T) {
	var r reclaimer
	for _, added := range []span{{"c", "d"}, {"x", "y"}, {"f", "g"}, {"x", "y"}, {"m", "m"}, {"d", "f"}, {"a", "b"}} {
		r.add(added)
	}
	if want := []span{{"c", "g"}, {"x", "y"}, {"a", "b"}}; !slices.Equal(r.waiting, want) {
		t.Errorf("%v are waiting, want %v", r.waiting, want)
	}
}

func TestTheLogAndEachPrefixOfMessagesHaveTablesOfTheirOwn(t *testing.T) {
	s := mustOpen(t, vfs.Default, t.TempDir())
	want := []string{"c", string(cluster.EntryKey(1)), "qg"}
	for _, prefix := range []string{"qm", "qn", "qo", "qp", "qr", "qs", "qt", "sq"} {
		s.Do(put(prefix+"1", 1))
		want = append(want, prefix+"2")
	}
	for _, key := range want {
		s.Do(put(key, 1))
	}
	must(t, s.db.pebble.Flush())
	levels, err := s.db.pebble.SSTables()
	must(t, err)
	var ends []string
	for _, table := range slices.Concat(levels...) {
		ends = append(ends, string(table.Largest.UserKey[len(partition0):]))
	}
	slices.Sort(ends)
	if !slices.Equal(ends, want) {
		t.Errorf("the tables end at %q, want %q", ends, want)
	}
}
