package transcript

import (
	"cmp"
	"maps"
	"slices"

	"example.com/tandem/model/machine"
)

// disk is an ordered map in memory that keeps the promises of machine.DiskOp.
// It never fails, and takes every write whatever room it reports.
type disk struct {
	current, synced map[string]string
	views           map[uint64]map[string]string
	requests        []*machine.DiskRequest
	// paused keeps the requests waiting.
	paused bool
	// room is what results report, or zero for plenty.
	room int64
}

// crash loses everything that was not synced.
func (d *disk) crash() {
	*d = disk{current: map[string]string{}, synced: d.synced, views: map[uint64]map[string]string{}}
	maps.Copy(d.current, d.synced)
}

// next carries out the oldest request, or returns nil if none may go ahead.
func (d *disk) next() *machine.DiskResult {
	if d.paused || len(d.requests) == 0 {
		return nil
	}
	request := d.requests[0]
	d.requests = d.requests[1:]
	result := &machine.DiskResult{Token: request.Token, Room: cmp.Or(d.room, 1<<40)}
	switch request.Op {
	case machine.DiskWrite:
		d.write(request)
	case machine.DiskRead:
		result.Pairs, result.More = d.read(request)
	case machine.DiskPin:
		d.views[request.View] = maps.Clone(d.current)
	case machine.DiskUnpin:
		delete(d.views, request.View)
	case machine.DiskReopen:
		d.synced = maps.Clone(d.current)
		clear(d.views)
	}
	return result
}

func (d *disk) write(request *machine.DiskRequest) {
	changes := request.Changes
	for change, ok := changes.Next(); ok; change, ok = changes.Next() {
		key, value := string(change.Key), string(change.Value)
		switch change.Kind {
		case machine.Put:
			d.current[key] = value
		case machine.Delete:
			delete(d.current, key)
		case machine.DeleteRange, machine.Reclaim:
			maps.DeleteFunc(d.current, func(stored, _ string) bool { return key <= stored && stored < value })
		}
	}
	if request.Sync {
		d.synced = maps.Clone(d.current)
	}
}

func (d *disk) read(request *machine.DiskRequest) (pairs machine.Changes, more bool) {
	view := d.current
	if request.View != 0 {
		view = d.views[request.View]
	}
	count := 0
	for _, key := range slices.Sorted(maps.Keys(view)) {
		if key < string(request.From) || key >= string(request.To) {
			continue
		}
		if count >= request.MaxPairs || len(pairs) >= request.MaxBytes {
			return pairs, true
		}
		pairs.Add(machine.Put, []byte(key), []byte(view[key]))
		count++
	}
	return pairs, false
}
