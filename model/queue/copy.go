package queue

import (
	"slices"

	"example.com/tandem/model/machine"
)

// What those who copy the state, for a snapshot or a backup, need of the service.

// Generation changes whenever the disk is reopened, which lets its views go.
func (s *Service) Generation() uint64 { return s.disk.awaited }

// Empty reports whether the state is loaded and has no queue, topic or schema.
func (s *Service) Empty() bool { return s.ledger != nil && s.ledger.Empty() }

// Trouble returns why the disk cannot be used, once that has lasted.
func (s *Service) Trouble() string { return s.disk.refusal.Text }

// Cursor reads a range of keys a page at a time.
type Cursor struct {
	From, To []byte
	View     uint64
}

// Read returns the request for the next page.
func (c *Cursor) Read(maxBytes int) *machine.DiskRequest {
	return &machine.DiskRequest{Op: machine.DiskRead, From: c.From, To: c.To, View: c.View, MaxPairs: maxBytes, MaxBytes: maxBytes}
}

// Advance moves beyond a page that has been read.
func (c *Cursor) Advance(page machine.Changes) {
	var last []byte
	for pair, ok := page.Next(); ok; pair, ok = page.Next() {
		last = pair.Key
	}
	if last != nil {
		c.From = append(slices.Clone(last), 0)
	}
}
