package machine

import "slices"

// DiskOp says what a DiskRequest asks for.
//
// The disk is an ordered map of byte strings, and keeps these promises:
//
//  1. Requests take effect, and are answered, in the order of asking.
//  2. The changes of one write are applied whole or not at all.
//  3. When a write with Sync succeeds, it and all earlier ones are safe.
//  4. A crash, a power loss or a failure keeps the safe writes and some
//     prefix of the others.
//  5. After a start or a Reopen, whatever can be read is safe.
//  6. After one request fails, all fail until a Reopen succeeds.
type DiskOp uint8

// The operations, each with the fields that it sets.
const (
	// DiskWrite (Changes, Sync) changes the map. An empty write is a way to
	// sync, or to learn whether the disk works and whether space is still low.
	DiskWrite DiskOp = iota + 1
	// DiskRead (From, To, MaxPairs, MaxBytes, View) returns the first pairs
	// with From <= key < To. It stops once it has reached either limit.
	DiskRead
	// DiskPin (View) keeps the map as it is now, for reads that name the view.
	DiskPin
	// DiskUnpin (View) releases a view. A Reopen releases all views.
	DiskUnpin
	// DiskReopen recovers from a failure, as a restart would.
	DiskReopen
)

// DiskRequest is the body of a Disk effect. Keys are not empty and do not
// begin with a zero byte, which is left to the store for its own records.
type DiskRequest struct {
	Op       DiskOp
	Sync     bool
	Token    uint64 // comes back in the result
	Changes  Changes
	From, To []byte
	MaxPairs int
	MaxBytes int
	View     uint64 // chosen by the machine; 0 is the current map
}

// DiskResult is the body of a DiskDone event.
type DiskResult struct {
	Token uint64
	// Pairs is what a read found, as Puts, so that a page read on one broker
	// can be written on another as it is.
	Pairs Changes
	// More says that the read stopped at a limit with pairs left in its range.
	More bool
	// Low says that space is nearly gone. The machine should take on no new
	// data; the rest is for the deletions that bring space back.
	Low bool
	// Room is how many more bytes of values the disk is sure to take, allowing for the
	// store's own copies of them. Small writes make the disk Low before they use it up.
	Room int64
	// Failure is empty on success. A failed write may yet have taken effect.
	Failure string
}

// Cursor reads the keys from From up to To, a page at a time.
type Cursor struct {
	From, To []byte
	View     uint64
}

// NewCursor returns a cursor at the start of a range of keys. View 0 is the current map.
func NewCursor(from, to string, view uint64) *Cursor {
	return &Cursor{From: []byte(from), To: []byte(to), View: view}
}

// Read returns the request for the next page.
func (c *Cursor) Read(maxBytes int) *DiskRequest {
	return &DiskRequest{Op: DiskRead, From: c.From, To: c.To, View: c.View, MaxPairs: maxBytes, MaxBytes: maxBytes}
}

// Advance moves the cursor beyond a page that has been read.
func (c *Cursor) Advance(page Changes) {
	var last []byte
	for pair, ok := page.Next(); ok; pair, ok = page.Next() {
		last = pair.Key
	}
	if last != nil {
		c.From = append(slices.Clone(last), 0)
	}
}
