// Package backup serves a consistent copy of a running broker's durable state.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package backup

import (
	"errors"
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

const (
	// firstToken begins the service's disk tokens, and names its views.
	firstToken = 3 << 62
	// maxBackups bounds those in progress, each of which keeps old data on the disk.
	maxBackups = 4
	pageBytes  = 1 << 20
)

// Service implements broker.Service and broker.Receiver.
type Service struct {
	broker.Passive

	broker  *broker.Broker
	queues  *queue.Service
	started uint64
	backups ordered.Map[uint64, *backup]
}

// Add adds the service to b, after queues and before the first input.
func Add(b *broker.Broker, queues *queue.Service) { b.AddService(&Service{broker: b, queues: queues}) }

// backup is one frozen view, which the peer fetches a page at a time.
type backup struct {
	service    *Service
	link       *link.Link
	cursor     queue.Cursor
	generation uint64
	reading    bool
	page       *wire.Fetched
}

var errInterrupted = errors.New("the broker is not serving its data at present")

// Receive implements broker.Receiver. Only a serving broker is sure to have
// everything that has been confirmed.
func (s *Service) Receive(l *link.Link, grant access.Grant, kind wire.Kind, _ []byte) (broker.Visitor, error) {
	if kind != wire.KindFetch {
		return nil, nil
	}
	if err := grant.CheckAdmin(access.Everything); err != nil {
		return nil, err
	}
	switch {
	case !s.queues.Serving():
		return nil, errInterrupted
	case s.backups.Len() >= maxBackups:
		return nil, fmt.Errorf("%w: %d backups are in progress", message.ErrLimit, maxBackups)
	}
	s.started++
	b := &backup{service: s, link: l, generation: s.queues.Generation()}
	b.cursor = queue.Cursor{From: []byte(ledger.First), To: []byte(ledger.End), View: firstToken + s.started}
	s.backups.Put(b.cursor.View, b)
	l.Greet()
	s.ask(firstToken, &machine.DiskRequest{Op: machine.DiskPin, View: b.cursor.View})
	return b, b.Frame(kind, nil)
}

func (s *Service) ask(token uint64, request *machine.DiskRequest) {
	request.Token = token
	s.broker.Emit(machine.Effect{Kind: machine.Disk, Disk: request})
}

// Event implements broker.Service.
func (s *Service) Event(event machine.Event) bool {
	if event.Kind != machine.DiskDone || event.Disk.Token < firstToken {
		return false
	}
	switch result, b := event.Disk, s.backups.Get(event.Disk.Token); {
	case b == nil:
	case result.Failure != "":
		s.broker.Dismiss(b.link, errors.New(result.Failure))
	default:
		b.cursor.Pass(result.Pairs)
		b.page = &wire.Fetched{Pairs: result.Pairs, More: result.More}
		b.link.Offer(b)
	}
	return true
}

// Frame implements broker.Visitor.
func (b *backup) Frame(kind wire.Kind, _ []byte) error {
	switch {
	case kind != wire.KindFetch:
	case b.reading:
		return fmt.Errorf("%w: a Fetch before the last was answered", wire.ErrMalformed)
	case b.generation != b.service.queues.Generation():
		return errInterrupted
	default:
		b.reading = true
		b.service.ask(b.cursor.View, b.cursor.Read(pageBytes))
	}
	return nil
}

// Fill implements link.Source.
func (b *backup) Fill(_ *link.Link, out *machine.Outgoing) bool {
	out.Buffer, b.page, b.reading = wire.Append(out.Buffer, b.page), nil, false
	return false
}

// Left implements broker.Visitor.
func (b *backup) Left(error) {
	b.service.backups.Delete(b.cursor.View)
	b.service.ask(firstToken, &machine.DiskRequest{Op: machine.DiskUnpin, View: b.cursor.View})
}
