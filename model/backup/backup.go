// Package backup serves a consistent copy of a running broker's durable state.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package backup

import (
	"errors"
	"fmt"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

const (
	// maxBackups bounds those in progress, each of which keeps old data on the disk.
	maxBackups = 4
	pageBytes  = 1 << 20
)

var errInterrupted = errors.New("the broker is not serving its data at present")

// Service is the backups of one broker.
type Service struct {
	env        *machine.Env
	queues     *queue.Service
	inProgress int
}

// New returns a service that copies the state of queues.
func New(env *machine.Env, queues *queue.Service) *Service { return &Service{env: env, queues: queues} }

// backup is one pinned view of the disk, which the peer fetches a page at a time.
type backup struct {
	service    *Service
	conn       *link.Conn
	cursor     *machine.Cursor
	generation uint64
	// reading is set from a Fetch until its page has been written.
	reading bool
	page    *wire.Fetched
}

// Accept takes a connection whose first frame was Fetch. Only a serving broker is
// sure to have everything that has been confirmed.
func (s *Service) Accept(conn *link.Conn) error {
	switch {
	case !s.queues.Serving():
		return errInterrupted
	case s.inProgress >= maxBackups:
		return fmt.Errorf("%w: %d backups are in progress", message.ErrLimit, maxBackups)
	}
	s.inProgress++
	b := &backup{service: s, conn: conn, generation: s.queues.Generation()}
	b.cursor = machine.NewCursor(ledger.First, ledger.End, s.env.NewToken())
	conn.Handler = b
	conn.Greet()
	s.env.AskDisk(&machine.DiskRequest{Op: machine.DiskPin, View: b.cursor.View}, nil)
	return b.Frame(wire.KindFetch, nil)
}

// Frame implements link.Handler.
func (b *backup) Frame(kind wire.Kind, _ []byte) error {
	switch {
	case kind != wire.KindFetch:
	case b.reading:
		return fmt.Errorf("%w: a Fetch before the last was answered", wire.ErrMalformed)
	case b.generation != b.service.queues.Generation():
		return errInterrupted
	default:
		b.reading = true
		b.service.env.AskDisk(b.cursor.Read(pageBytes), b)
	}
	return nil
}

// Done implements machine.Waiter.
func (b *backup) Done(event machine.Event) {
	result := event.Disk
	if result.Failure != "" {
		b.conn.Close(errors.New(result.Failure))
		return
	}
	b.cursor.Advance(result.Pairs)
	b.page = &wire.Fetched{Pairs: result.Pairs, More: result.More}
	b.conn.Offer(b)
}

// Fill implements link.Source.
func (b *backup) Fill(_ *link.Link, out *machine.Outgoing) bool {
	out.Buffer, b.page, b.reading = wire.Append(out.Buffer, b.page), nil, false
	return false
}

// Disconnected implements link.Handler.
func (b *backup) Disconnected(error) {
	b.service.inProgress--
	b.service.env.AskDisk(&machine.DiskRequest{Op: machine.DiskUnpin, View: b.cursor.View}, nil)
}
