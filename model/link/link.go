// Package link is one native connection as a state machine sees it: frames in,
// frames out, and heartbeats both ways.
//
// Control frames always go ahead of data. Data waits in its source's queue and
// is framed only when the socket can take it, so back-pressure on messages
// never delays a heartbeat or a registration by more than one write.
//
// A link that may carry urgent messages sends the others in pieces (urgency.go, pacer.go
// and assembly.go). One that carries deadlines follows its peer's clock (clock.go).
//
// It is exported for Tandem's own folders and is not part of the offered API.
package link

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

const (
	// greetingBytes is the largest frame that a peer may send before Greet.
	greetingBytes = 4 << 10
	// maxControlBytes bounds the control frames that wait for a peer which is
	// not reading. At the limit the peer loses its connection.
	maxControlBytes = 16 << 20
	// writeBytes is the size at which a write stops taking more data.
	writeBytes = 256 << 10
)

// Source is a queue of data that takes turns with others on a link.
type Source interface {
	// Fill adds one frame for l to out. If it has none, it returns false and is
	// not asked again until it is next offered.
	Fill(l *Link, out *machine.Outgoing) bool
}

// Releaser is memory that a write refers to, and that has an owner to go back to.
type Releaser interface{ Release() }

// Link is one connection.
type Link struct {
	ID machine.ConnID
	// Local, Remote and Identity are as the driver gave them.
	Local, Remote, Identity string
	// Heard is when bytes last arrived.
	Heard machine.Time

	env     *machine.Env
	terms   *wire.Terms
	carrier Carrier
	// verified is the ID whose key the peer showed to the driver, or zero.
	verified message.PeerID

	// patience, if set, stands in for the lease until the peer has said who it is.
	patience time.Duration
	// began is when the dial began, and after that when the connection opened.
	began    machine.Time
	lastSent machine.Time
	open     bool // the ZMTP handshake is done
	greeted  bool // the peer has said who it is
	closed   bool
	awake    bool // the driver owes a PollSend

	// pinged and ponged are the numbers of the last PING and the last PONG.
	pinged, ponged uint32

	splitter wire.Splitter
	control  []byte
	sources  ordered.Ring[Source]
	inUse    []Releaser

	// These are nil until they are needed.
	scheduler *scheduler
	assembly  *assembly
	clock     *peerClock
	// reading is as ReadAs set it.
	reading message.Urgency
}

// Dial starts a connection to a client or, if peer is zero, to a broker, which is
// then shown credentials. Frames sent before it is up go out once it is.
func Dial(env *machine.Env, terms *wire.Terms, address string, peer message.PeerID) *Link {
	return DialPatiently(env, terms, address, peer, terms.Lease)
}

// DialPatiently is Dial with another time than the lease for each of the peer's answers,
// up to its first frame. A link can then be opened if it can be kept open.
func DialPatiently(env *machine.Env, terms *wire.Terms, address string, peer message.PeerID, patience time.Duration) *Link {
	l := newLink(env, terms, env.DialPeer(address, uint64(peer), terms.Secured, patience))
	l.Remote, l.patience = address, patience
	env.WakeAt(l.expiry())
	return l
}

// Accept returns the link for an Accepted event.
func Accept(env *machine.Env, terms *wire.Terms, event machine.Event) *Link {
	l := newLink(env, terms, event.Conn)
	l.Opened(event)
	return l
}

func newLink(env *machine.Env, terms *wire.Terms, id machine.ConnID) *Link {
	return &Link{ID: id, env: env, terms: terms, began: env.Now, Heard: env.Now, lastSent: env.Now}
}

// Opened takes a Connected event.
func (l *Link) Opened(event machine.Event) {
	l.Local, l.Remote, l.Identity = event.Local, event.Remote, event.Identity
	l.verified = message.PeerID(event.Peer)
	l.open, l.began, l.Heard, l.lastSent = true, l.env.Now, l.env.Now, l.env.Now
	l.env.WakeAt(min(l.nextHeartbeat(), l.expiry()))
	if len(l.control) > 0 {
		l.Wake()
	}
}

// Greet accepts the peer's first frame, which lifts the limits on time and frame size
// that apply to an unidentified peer.
func (l *Link) Greet() {
	l.greeted = true
	l.env.WakeAt(min(l.nextHeartbeat(), l.expiry()))
}

// SetTerms changes the timings and limits, for a peer that is not a client.
func (l *Link) SetTerms(terms *wire.Terms) { l.terms = terms }

// Closed reports whether Close has been called.
func (l *Link) Closed() bool { return l.closed }

// MidFrame reports whether part of a frame has arrived.
func (l *Link) MidFrame() bool { return l.splitter.Buffered() > 0 || l.assembly.midFrame() }

// Pending returns the size of the control frames that wait to be written.
func (l *Link) Pending() int { return len(l.control) }

// Send queues a control frame.
func (l *Link) Send(frame wire.Frame) {
	if !l.closed && len(l.control) <= maxControlBytes {
		l.control = wire.Append(l.control, frame)
		l.queued()
	}
}

func (l *Link) queued() {
	if len(l.control) > maxControlBytes {
		l.open = false // Frames are being dropped, so no later one may be sent.
		l.env.WakeAt(l.env.Now)
	}
	l.Wake()
}

// Offer gives source turns on the link until it has no more frames.
func (l *Link) Offer(source Source) {
	l.sourcesFor(source).Push(source)
	l.Wake()
}

// ReleaseAfterWrite releases memory once the write that is being filled has finished.
func (l *Link) ReleaseAfterWrite(memory Releaser) { l.inUse = append(l.inUse, memory) }

// Wake asks the driver for a PollSend, unless one is owed already.
func (l *Link) Wake() {
	if l.open && !l.awake && !l.closed {
		l.awake = true
		l.emit(machine.Effect{Kind: machine.Wake, Conn: l.ID})
	}
}

// Poll fills an empty out with the next write.
func (l *Link) Poll(out *machine.Outgoing) {
	l.inUse = release(l.inUse)
	if !l.open {
		return
	}
	l.assembly.writeCount(out)
	if l.scheduler != nil {
		l.pollByUrgency(out)
	} else {
		l.writeControl(out)
		for l.sources.Len() > 0 && out.Len() < l.env.Limit(writeBytes) {
			takeTurn(l, &l.sources, out)
		}
		l.writeControl(out) // A source may have asked for the peer's clock.
	}
	l.awake = out.Len() > 0
	if l.awake {
		l.lastSent = l.env.Now
	}
}

func (l *Link) writeControl(out *machine.Outgoing) {
	out.Buffer = append(out.Buffer, l.control...)
	l.control = l.control[:0]
}

// takeTurn has the first of sources add a frame to out, and reports whether it had one.
func takeTurn(l *Link, sources *ordered.Ring[Source], out *machine.Outgoing) bool {
	source := sources.Pop()
	filled := source.Fill(l, out)
	if filled {
		sources.Push(source)
	}
	return filled
}

// release releases the memory in a list, and returns the list emptied.
func release(inUse []Releaser) []Releaser {
	for _, memory := range inUse {
		memory.Release()
	}
	clear(inUse)
	return inUse[:0]
}

// Tick sends a heartbeat if one is due, and returns an error if the link should be
// closed. The link's owner calls it from its own Tick.
func (l *Link) Tick() error {
	switch {
	case len(l.control) > maxControlBytes:
		return fmt.Errorf("%w: the peer left %d bytes of control frames unread", message.ErrLimit, len(l.control))
	case (!l.open || !l.greeted) && l.env.Due(l.expiry()):
		return fmt.Errorf("no answer within %v", l.expiry().Sub(l.began))
	case l.env.Due(l.expiry()):
		l.env.Cover("link.silent")
		return fmt.Errorf("silent for %v", l.terms.Lease)
	}
	l.tickClock()
	if l.open && l.env.Due(l.nextHeartbeat()) {
		l.splitter.Trim()
		l.assembly.trim()
		if len(l.control) == 0 && l.carrier == nil {
			l.control = nil
			l.Send(&wire.Heartbeat{})
		}
		l.lastSent = l.env.Now
		l.env.WakeAt(l.nextHeartbeat())
	}
	return nil
}

// expiry is when the link is given up. The steps of a handshake are seen only by the
// driver, which ends a dial as soon as one of them takes too long.
func (l *Link) expiry() machine.Time {
	switch patience := cmp.Or(l.patience, l.terms.Lease); {
	case !l.open:
		return l.began.Add(machine.HandshakeSteps * patience)
	case !l.greeted:
		return l.began.Add(patience)
	default:
		return l.Heard.Add(l.terms.Lease)
	}
}

// nextHeartbeat is rounded down to a coarse grid, so that ten thousand idle
// links cost a few Ticks a second between them.
func (l *Link) nextHeartbeat() machine.Time {
	due := l.lastSent.Add(l.terms.Heartbeat)
	return due - due%machine.Time(l.terms.Heartbeat/4)
}

// Close ends the link after its control frames and a Goodbye with the reason, which may
// be nil. Shared memory is not released but left to the garbage collector, because a
// write may still be reading it.
func (l *Link) Close(reason error) {
	if l.closed {
		return
	}
	if errors.Is(reason, ErrLeft) {
		reason = nil // The peer makes ErrLeft of a Goodbye that has no reason.
	}
	var last []byte
	if l.open {
		last = wire.Append(append(l.scheduler.aheadOfControl(), l.control...), &wire.Goodbye{Reason: wire.Refuse(reason)})
	}
	l.emit(machine.Effect{Kind: machine.Close, Conn: l.ID, Data: last})
	*l = Link{ID: l.ID, Remote: l.Remote, Heard: l.Heard, env: l.env, terms: l.terms, closed: true}
}
