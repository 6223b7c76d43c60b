package client

import (
	"cmp"
	"time"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// conn is an open link, and the owner that hears what happens on it.
type conn struct {
	*link.Link
	client *shared
	owner  connOwner
}

// connOwner is the Client for the broker's link, and otherwise a source, a
// subscriberConn or the leaderWatch.
type connOwner interface {
	// receive takes the bytes of one read. An error closes the link.
	receive(l *link.Link, data []byte) error
	// lost follows the close of the link, whichever end closed it.
	lost(cause error)
}

func (s *shared) addConn(l *link.Link, owner connOwner) *conn {
	k := &conn{Link: l, client: s, owner: owner}
	s.conns.Put(l.ID, k)
	return k
}

// knownFeatures is what a client tells its broker that it knows.
const knownFeatures = wire.KnowsRevoke | wire.KnowsRealTime | wire.KnowsRetained | wire.KnowsManyTopics

// sayHello is addConn for a link that was just dialled to a publisher or, if to
// is zero, to a broker.
func (s *shared) sayHello(l *link.Link, to message.PeerID, owner connOwner) *conn {
	s.dials++
	hello := &wire.Hello{Version: wire.Version, From: s.id, To: to, Attempt: s.dials, Name: s.config.Name, Features: knownFeatures &^ s.config.Lacks}
	if to != 0 {
		hello.Features = wire.KnowsDetached
	}
	l.Send(hello)
	return s.addConn(l, owner)
}

func (k *conn) handle(event machine.Event) {
	switch event.Kind {
	case machine.Connected:
		k.Opened(event)
		if _, ok := k.owner.(*source); ok {
			k.Greet() // A publisher sends no greeting of its own.
		}
	case machine.Received:
		if err := k.owner.receive(k.Link, event.Data); err != nil {
			k.close(err)
		}
	case machine.Closed:
		k.close(link.Failure(event))
	}
}

// close ends the link, for a cause that is nil if all is well.
func (k *conn) close(cause error) {
	if !k.Closed() {
		k.Close(cause)
		k.client.conns.Delete(k.ID)
		k.owner.lost(cmp.Or(cause, link.ErrLeft))
	}
}

// closeCleanly is close for a client that is leaving. A subscriber is first told
// which of its channels are complete.
func (k *conn) closeCleanly() {
	if s, ok := k.owner.(*subscriberConn); ok && s.outlet != nil {
		s.outlet.End()
	}
	k.close(nil)
}

// firstPauseShare makes the first pause between dials a sixteenth of the longest.
const firstPauseShare = 16

// backoff spaces out the dials to one peer.
type backoff struct {
	dialAt machine.Time
	pause  time.Duration
	// cause is why the last connection or dial ended.
	cause string
}

// failed doubles the pause. Half of each pause is random, so that a broker's
// clients do not all return in the same instant.
func (b *backoff) failed(s *shared, cause error) {
	b.cause = cause.Error()
	b.pause = min(max(2*b.pause, s.config.Redial/firstPauseShare), s.config.Redial)
	b.dialAt = s.Now.Add(b.pause/2 + time.Duration(s.Random()%uint64(b.pause/2+1)))
	s.WakeAt(b.dialAt)
}
