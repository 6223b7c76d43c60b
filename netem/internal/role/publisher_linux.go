package role

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/sim/scenario"
)

// stream publishes one of a host's streams.
//
// One goroutine paces all of a host's streams, so that messages which are due together
// leave in the simulator's order. It never waits for room. A burst that would have
// to wait is handed on, and the other streams go on. Plain messages go to the
// application's catchUp, and requests and confirmed ones to the stream's own.
type stream struct {
	scenario.Stream
	application *application
	log         *StreamLog
	schedule    *scenario.Schedule
	buffer      []byte

	overdue chan burst
	// behind counts the bursts that were handed on and are unfinished. rest is what is left of the oldest.
	behind      atomic.Int64
	rest        burst
	unconfirmed chan unconfirmed
}

// burst is the messages from first up to end.
type burst struct {
	first, end int
	due        time.Duration
}

// unconfirmed is a confirmation to come, for the send at a place in the log.
type unconfirmed struct {
	*client.Confirmation
	place int
}

func newStream(a *application, described scenario.Stream, log *StreamLog) *stream {
	s := &stream{Stream: described, application: a, log: log, schedule: described.Schedule(), overdue: make(chan burst, described.Bursts())}
	for from := a.skipTo(); !s.schedule.Over() && s.schedule.Due < from; {
		s.schedule.Advance()
	}
	left := s.Messages - s.schedule.First
	s.buffer, log.Sends = s.newBuffer(), preallocate[Send](left)
	a.progress.Unfinished += left
	if s.Call != scenario.Publish {
		a.background(s.catchUp)
	}
	if s.Call == scenario.Confirm {
		s.unconfirmed = make(chan unconfirmed, left)
		go s.awaitConfirmations()
	}
	return s
}

// newBuffer returns bytes that are the same each time, and differ between streams.
func (s *stream) newBuffer() []byte {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(s.Number))
	buffer := make([]byte, max(s.SizeBytes, s.MostBytes))
	_, _ = rand.NewChaCha8(seed).Read(buffer) // Read never fails.
	return buffer
}

// payload makes each message unique, so that its digest shows if messages were swapped.
func (s *stream) payload(buffer []byte, index int) []byte {
	var number [8]byte
	binary.LittleEndian.PutUint64(number[:], uint64(index))
	copy(buffer, number[:])
	return buffer[:s.Size(index)]
}

// digestSends comes after the run, so that it costs the measurement nothing.
func (s *stream) digestSends() {
	buffer := s.newBuffer()
	for i := range s.log.Sends {
		s.log.Sends[i].Digest = digest(s.payload(buffer, s.log.Sends[i].Index))
	}
}

// publish releases each burst of the host's streams at its time.
func (a *application) publish(zero time.Time) error {
	pace, err := newPacer()
	for s := a.earliest(); s != nil && err == nil; s = a.earliest() {
		b := burst{s.schedule.First, s.schedule.End, s.schedule.Due}
		s.schedule.Advance()
		err = pace.until(zero.Add(b.due))
		if err == nil {
			err = s.release(b)
		}
	}
	return err
}

// earliest returns the stream whose turn comes next, or nil. Of two that are due together it is the file's first.
func (a *application) earliest() (next *stream) {
	for _, s := range a.streams {
		if !s.schedule.Over() && (next == nil || s.schedule.Due < next.schedule.Due) {
			next = s
		}
	}
	return next
}

// release publishes as much of a burst as takes no wait, and hands the rest on.
func (s *stream) release(b burst) error {
	for ; s.Call == scenario.Publish && s.behind.Load() == 0 && b.first < b.end; b.first++ {
		if err := s.try(b); errors.Is(err, client.ErrWouldBlock) {
			break
		} else if err != nil {
			return err
		}
	}
	if b.first < b.end {
		s.behind.Add(1)
		s.overdue <- b
		select {
		case s.application.handedOn <- struct{}{}:
		default:
		}
		runtime.Gosched() // The host has one thread, which the pacer might otherwise keep.
	}
	return nil
}

// try publishes a burst's first message, unless that would take a wait.
func (s *stream) try(b burst) (err error) {
	send, m := s.begin(b)
	send.ID, err = s.application.client.TryPublishMessage(m)
	if err == nil {
		s.record(send)
	}
	return err
}

// catchUp makes the requests or the confirmed publishes that were handed on.
func (s *stream) catchUp() error {
	for b := range s.overdue {
		for ; b.first < b.end; b.first++ {
			if err := s.call(context.Background(), b); err != nil {
				return err
			}
		}
		s.behind.Add(-1)
	}
	return nil
}

// begin returns the first message of a burst, and the start of its record.
func (s *stream) begin(b burst) (Send, client.Message) {
	m := client.Message{Topic: s.Topic, Payload: s.payload(s.buffer, b.first), Expiry: s.Expiry, Retain: s.Retain}
	return Send{Span: Span{Called: now()}, Index: b.first, Due: b.due}, m
}

// call hands a burst's first message to the client, and waits for room if need be.
func (s *stream) call(ctx context.Context, b burst) (err error) {
	c := s.application.client
	send, m := s.begin(b)
	switch s.Call {
	case scenario.Publish:
		send.ID, err = c.PublishMessage(ctx, m)
		if err == nil {
			s.record(send)
		}
	case scenario.Confirm:
		var confirmation *client.Confirmation
		confirmation, err = c.PublishAsync(ctx, m)
		if err == nil {
			s.unconfirmed <- unconfirmed{confirmation, s.record(send)}
		}
	case scenario.Request:
		m.Payload = slices.Clone(m.Payload)
		go s.request(m, s.record(send))
		runtime.Gosched() // The request is to leave before the next one.
	}
	return err
}

// record logs a message that the client has just taken, and returns its place in the log.
func (s *stream) record(send Send) (place int) {
	send.Returned = now()
	s.application.update(func() {
		place, s.log.Sends = len(s.log.Sends), append(s.log.Sends, send)
		if s.Call == scenario.Publish {
			s.application.progress.Unfinished--
		}
	})
	return place
}

func (s *stream) awaitConfirmations() {
	for next := range s.unconfirmed {
		id, err := next.Wait(context.Background())
		s.conclude(next.place, id, err)
	}
}

func (s *stream) request(m client.Message, place int) {
	ctx, cancel := context.WithTimeout(context.Background(), s.Expiry)
	defer cancel()
	_, err := s.application.client.RequestMessage(ctx, m)
	s.conclude(place, client.MessageID{}, err)
}

// conclude logs the end of a confirmed publish or of a request.
func (s *stream) conclude(place int, id client.MessageID, err error) {
	at, progress := now(), &s.application.progress
	s.application.update(func() {
		send := &s.log.Sends[place]
		send.ID, send.Failed = id, err != nil
		if err == nil {
			send.Answered = at
		}
		progress.Unfinished--
		if s.Call == scenario.Request {
			progress.Covered++
		}
	})
}
