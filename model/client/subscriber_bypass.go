package client

import (
	"errors"
	"time"
)

// Only the registry closes a hole in the ring. So while the registry is away, or does not
// list a publisher, a subscriber whose circuit to that publisher fails dials it directly.
// Once the registry has had a lease to mend the ring, the subscriber moves back. Feeds
// resend what is unconfirmed on each new channel, so neither move loses anything, and a
// move is reported only if it is not done within moveTime.

var (
	errCircuitSilent = errors.New("the ring has stopped carrying its messages")
	errBackToRing    = errors.New("moving back to the ring")
)

// moveTime splits what a lease allows beyond a heartbeat. One half is for noticing that a
// link has gone quiet, and the other for the move. Lost contact is thus reported within a lease.
func (s *shared) moveTime() time.Duration { return (s.terms.Lease - s.terms.Heartbeat) / 2 }

// quiet reports whether the link is well past the time for a heartbeat.
func (k *conn) quiet() bool {
	return k.client.Now.Sub(k.Heard) >= k.client.terms.Lease-k.client.moveTime()
}

// answering reports whether the broker is ready and its link is not quiet.
func (s *session) answering() bool { return s.state == ready && !s.conn.quiet() }

// tickBypass moves a source off a circuit that has gone silent, or back to the ring.
func (src *source) tickBypass() {
	s := src.subscriber
	if src.node == 0 {
		return
	}
	if !src.registryKeepsRing() {
		src.mayBypassUntil = s.Now.Add(s.terms.Lease)
	}
	mayBypass := s.Now < src.mayBypassUntil
	switch {
	case src.conn == nil:
		src.bypassing = src.bypassing && mayBypass
	case src.bypassing && !mayBypass:
		src.conn.close(errBackToRing)
	case mayBypass && src.onRing && src.conn.quiet():
		src.conn.close(errCircuitSilent)
	}
}

// registryKeepsRing reports whether a broker is answering, and lists the source.
func (src *source) registryKeepsRing() bool {
	if !src.subscriber.session.answering() {
		return false
	}
	for _, a := range src.attachments.All() {
		if a.listing == unlisted {
			return false
		}
	}
	return true
}

// moves reports whether the connection that has just ended is to be replaced by one
// that takes the other way, and if so, turns to that way.
func (src *source) moves(cause error) bool {
	s := src.subscriber
	switch {
	case errors.Is(cause, errBackToRing):
		s.Cover("subscriber.back-to-ring")
	case src.onRing && src.node == 0: // The broker's new rules have taken the publisher out of the ring.
	case src.onRing && (s.Now < src.mayBypassUntil || !src.registryKeepsRing()):
		s.Cover("subscriber.bypass")
		src.mayBypassUntil = s.Now.Add(s.terms.Lease)
	default:
		return false
	}
	src.bypassing = src.onRing
	return true
}
