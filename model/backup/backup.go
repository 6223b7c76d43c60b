// Package backup serves a consistent copy of a running broker's durable state.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package backup

import (
	"cmp"
	"errors"
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

const (
	// maxBackups bounds those in progress, each of which keeps old data on the disk.
	maxBackups       = 4
	defaultPageBytes = 1 << 20
)

var errInterrupted = errors.New("the broker is not serving its data at present")

// Service is the backups of one broker.
type Service struct {
	env        *machine.Env
	queues     *queue.Service
	pageBytes  int
	inProgress int
}

// New returns a service that copies the state of queues. With a pageBytes of zero, pages have their usual size.
func New(env *machine.Env, queues *queue.Service, pageBytes int) *Service {
	return &Service{env: env, queues: queues, pageBytes: cmp.Or(pageBytes, defaultPageBytes)}
}

// backup is one pinned view of the disk, which the peer fetches a page at a time.
type backup struct {
	service    *Service
	conn       *link.Conn
	cursor     *machine.Cursor
	generation uint64
	// session is for its barrier, and current says that the barrier has been passed.
	session *queue.Session
	current bool
	// reading is set from a Fetch until its page has been written.
	reading bool
	page    *wire.Fetched
}

// Accept takes a connection whose first frame was Fetch. The view has everything that
// has been confirmed unless another member has taken over, which a leader that is cut
// off cannot know. So the first page waits until a later command has been committed.
func (s *Service) Accept(conn *link.Conn) error {
	switch {
	case s.queues.Health() != nil:
		return s.queues.Health()
	case !s.queues.Serving():
		return errInterrupted
	case s.inProgress >= maxBackups:
		return fmt.Errorf("%w: %d backups are in progress", message.ErrLimit, maxBackups)
	}
	s.inProgress++
	b := &backup{service: s, conn: conn, generation: s.queues.Generation(), reading: true}
	b.cursor = machine.NewCursor(ledger.First, ledger.End, s.env.NewToken())
	conn.Handler = b
	conn.Greet()
	s.env.AskDisk(&machine.DiskRequest{Op: machine.DiskPin, View: b.cursor.View}, nil)
	b.session = s.queues.Open(queue.User{ID: message.PeerID(s.env.Random())}, b)
	b.session.Barrier()
	return nil
}

// Answer implements queue.Handler. Once the view is known to be current, the backup no
// longer depends on who leads.
func (b *backup) Answer(frame wire.Frame) {
	switch {
	case frame.Kind() == durable.KindManaged:
		b.current = true
		b.read()
	case frame.Kind() == durable.KindSuspended && !b.current:
		b.conn.Close(errInterrupted)
	}
}

// Wake implements queue.Handler. A backup consumes nothing.
func (*backup) Wake() {}

func (b *backup) read() {
	b.reading = true
	b.service.env.AskDisk(b.cursor.Read(b.service.pageBytes), b)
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
		b.read()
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
	b.session.Close()
	b.service.env.AskDisk(&machine.DiskRequest{Op: machine.DiskUnpin, View: b.cursor.View}, nil)
}
