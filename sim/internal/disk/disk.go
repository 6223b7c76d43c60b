// Package disk is the simulator's disk. It keeps the contract of
// machine.DiskOp and no more than that, and replays from a seed.
package disk

import (
	"slices"

	"example.com/tandem/model/machine"
)

// The failures that a Disk reports.
const (
	FailedSync = "sync: input/output error"
	NoSpace    = "write: no space left on device"
	Corrupt    = "the data directory is damaged: checksum mismatch"
	NoFiles    = "open: too many open files"
	noSuchView = "read: no such view"
)

// Space is how much room a disk has left.
type Space uint8

// The amounts of room.
const (
	Plenty Space = iota
	Tight        // writes succeed, and results say that there is only TightRoom
	Low          // writes succeed, and results say Low
	Full         // writes fail, and so does Reopen
)

// The Room that results report with Plenty, and when Tight.
const (
	plentyRoom = 1 << 40
	TightRoom  = 20_000
)

// Chooser supplies the choices that a fault leaves open. A *rand.Rand is one.
type Chooser interface {
	// IntN returns a number from 0 to n-1.
	IntN(n int) int
}

// Disk is one host's storage; it outlives the host's processes. Its driver
// passes it requests with Submit and decides when each is carried out, with
// Step. The zero value is an empty disk.
//
// A write passes three places: the process's own buffer, which a crash loses;
// the kernel's cache, which a power loss loses; and the device.
type Disk struct {
	waiting  []*machine.DiskRequest
	current  Table             // what a read sees
	safe     Table             // what the device holds
	unsynced []machine.Changes // the way from safe to current
	views    map[uint64]Table

	space    Space
	failSync bool
	damaged  bool
	// osErrors counts the passing errors that are in force.
	osErrors int
	failure  string

	watchers []Watcher
}

// Watcher is told of each change to a disk, just after it.
type Watcher interface {
	// Written is given a write that reads now see.
	Written(changes machine.Changes)
	// Synced is given a write that a power loss would now keep.
	Synced(changes machine.Changes)
	// Replaced says that another disk has taken this one's place.
	Replaced()
}

// Watch adds a watcher, which stays when the disk is replaced.
func (d *Disk) Watch(w Watcher) { d.watchers = append(d.watchers, w) }

// Submit queues a request.
func (d *Disk) Submit(request *machine.DiskRequest) { d.waiting = append(d.waiting, request) }

// Next returns the request that Step would carry out, or nil.
func (d *Disk) Next() *machine.DiskRequest {
	if len(d.waiting) == 0 {
		return nil
	}
	return d.waiting[0]
}

// Step carries out the oldest request, which must exist, and returns the
// event that answers it.
func (d *Disk) Step(choose Chooser) machine.Event {
	request := d.waiting[0]
	d.waiting = d.waiting[1:]
	result := &machine.DiskResult{Token: request.Token}
	switch {
	case d.damaged:
		d.failure = Corrupt
	case d.osErrors > 0:
		d.failure = NoFiles
	case request.Op == machine.DiskReopen:
		d.reopen(choose)
	case d.failure != "":
	case request.Op == machine.DiskWrite:
		d.write(request)
	case request.Op == machine.DiskRead:
		d.read(request, result)
	case request.Op == machine.DiskPin:
		if d.views == nil {
			d.views = map[uint64]Table{}
		}
		d.views[request.View] = slices.Clone(d.current)
	case request.Op == machine.DiskUnpin:
		delete(d.views, request.View)
	}
	result.Failure, result.Low = d.failure, d.space >= Low
	switch d.space {
	case Plenty:
		result.Room = plentyRoom
	case Tight:
		result.Room = TightRoom
	}
	return machine.Event{Kind: machine.DiskDone, Disk: result}
}

func (d *Disk) write(request *machine.DiskRequest) {
	if d.space == Full && len(request.Changes) > 0 {
		d.failure = NoSpace
		return
	}
	d.apply(request.Changes)
	switch {
	case !request.Sync:
	case d.failSync:
		d.failSync, d.failure = false, FailedSync
	default:
		d.sync(len(d.unsynced))
	}
}

func (d *Disk) apply(changes machine.Changes) {
	d.current.apply(changes)
	d.unsynced = append(d.unsynced, changes)
	for _, w := range d.watchers {
		w.Written(changes)
	}
}

// sync moves the oldest count unsynced writes to the device and forgets the rest.
func (d *Disk) sync(count int) {
	for _, changes := range d.unsynced[:count] {
		d.safe.apply(changes)
		for _, w := range d.watchers {
			w.Synced(changes)
		}
	}
	if count < len(d.unsynced) {
		d.current = slices.Clone(d.safe)
	}
	d.unsynced = nil
}

func (d *Disk) read(request *machine.DiskRequest, result *machine.DiskResult) {
	from := d.current
	if request.View != 0 {
		view, pinned := d.views[request.View]
		if !pinned {
			d.failure = noSuchView
			return
		}
		from = view
	}
	for count, p := range from.between(request.From, request.To) {
		if count > 0 && (count >= request.MaxPairs || len(result.Pairs) >= request.MaxBytes) {
			result.More = true
			return
		}
		result.Pairs.Add(machine.Put, p.key, p.value)
	}
}

func (d *Disk) reopen(choose Chooser) {
	if d.space == Full {
		d.failure = NoSpace
		return
	}
	kept := len(d.unsynced)
	if d.failure != "" {
		kept = choose.IntN(kept + 1)
	}
	d.sync(kept)
	d.failure, d.views = "", nil
}

// Crash is the death of the process. The write in progress may have reached
// the kernel, and what did reach it survives, synced or not; only the newest
// writes, still in the process's buffer, may go.
func (d *Disk) Crash(choose Chooser) {
	const mostBuffered = 2
	d.startNextWrite(choose)
	d.end(len(d.unsynced) - choose.IntN(min(len(d.unsynced), mostBuffered)+1))
}

// PowerLoss is the death of the host. Anything that was not synced may go,
// and most often all of it does.
func (d *Disk) PowerLoss(choose Chooser) {
	d.startNextWrite(choose)
	kept := 0
	if choose.IntN(3) == 0 {
		kept = choose.IntN(len(d.unsynced) + 1)
	}
	d.end(kept)
}

func (d *Disk) startNextWrite(choose Chooser) {
	next := d.Next()
	if next != nil && next.Op == machine.DiskWrite && d.failure == "" && d.space != Full && choose.IntN(2) == 0 {
		d.apply(next.Changes)
	}
}

func (d *Disk) end(kept int) {
	d.sync(kept)
	d.waiting, d.views, d.failure = nil, nil, ""
}

// FailNextSync makes the next sync fail, leaving its writes in doubt.
func (d *Disk) FailNextSync() { d.failSync = true }

// SpareNextSync takes that back, if no sync has come since.
func (d *Disk) SpareNextSync() { d.failSync = false }

// BeginOSError makes every request fail, a Reopen too, with no harm to what is stored. It
// returns the function that ends the error.
func (d *Disk) BeginOSError() (end func()) {
	d.osErrors++
	return func() { d.osErrors-- }
}

// SetSpace fills the disk, or frees it.
func (d *Disk) SetSpace(space Space) { d.space = space }

// Damage stands for a flipped bit or a cut-off file. The real store finds
// both by checksum, so every request fails from now on, until Wipe.
func (d *Disk) Damage() { d.damaged = true }

// Damaged reports whether a process would refuse to start on the disk.
func (d *Disk) Damaged() bool { return d.damaged }

// Wipe replaces the disk of a stopped process with an empty one.
func (d *Disk) Wipe() { d.Replace(nil) }

// Replace replaces the disk of a stopped process with one that has had the given write.
func (d *Disk) Replace(contents machine.Changes) {
	*d = Disk{watchers: d.watchers, osErrors: d.osErrors}
	d.safe.apply(contents)
	d.current = slices.Clone(d.safe)
	for _, w := range d.watchers {
		w.Replaced()
	}
}

// Views returns how many views are pinned.
func (d *Disk) Views() int { return len(d.views) }

// Current returns what a read would see. It is valid until the disk next changes.
func (d *Disk) Current() Table { return d.current }

// Safe returns what any power loss would keep. It is valid until the disk next changes.
func (d *Disk) Safe() Table { return d.safe }

// Contents returns the pairs with from <= key < to, for checkers.
func (d *Disk) Contents(from, to []byte) machine.Changes {
	return d.current.between(from, to).Changes()
}
