package client

import (
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// sessionState is how far the connection to the broker has come. The loss of the
// connection leads from any state to offline.
//
//	offline --pause over--> dialling --Welcome--> welcomed --Ready--> ready
type sessionState uint8

const (
	offline sessionState = iota
	dialling
	welcomed // the broker takes requests, but may still be collecting its other clients
	ready    // the broker's replies are complete
)

// session keeps the client connected to a broker, which in a cluster is the leader.
//
// The Client calls begin, becomeReady and end as the connection changes. The other
// parts read state and the times below, queue requests to the registry with ask,
// and send other frames on conn once the state is welcomed or ready.
type session struct {
	*shared
	// owner hears what happens on conn.
	owner connOwner

	state   sessionState
	conn    *conn
	address string
	backoff backoff
	// local and remote are the ends of the last connection that was welcomed.
	local, remote string
	// epoch names the incarnation of the last broker, and metAt is when that broker
	// first welcomed the client. lostAt is when the last connection that was welcomed ended.
	epoch                                uint64
	dialledAt, metAt, readySince, lostAt machine.Time
	// slowDials counts the dials that failed after a lease or more, until the first Welcome.
	slowDials int
	// interrupted says that the broker's absence has been reported.
	interrupted bool
	// refusal is why the last broker turned the client away, if one did.
	refusal error
	// loggedOut is why a broker withdrew the client's login, until one welcomes it again.
	loggedOut error

	search leaderSearch
	watch  leaderWatch
	pipeline
}

func (s *session) tick() {
	if s.state == offline && s.phase < leaving && s.Due(s.backoff.dialAt) {
		if s.backoff.cause != "" {
			s.address = s.search.next()
		}
		s.state, s.dialledAt = dialling, s.Now
		s.conn = s.sayHello(link.DialPatiently(s.Env, &s.terms, s.address, 0, s.patience()), 0, s.owner)
	}
	s.tickWatch()
}

// patience is how long a dial waits for each of the broker's answers.
func (s *session) patience() time.Duration {
	// A new client has only the default lease. After some dials that each lasted it out,
	// the broker may have a longer one, and be at the end of a link that needs it.
	const plainDials, maxDoublings = 2, 5
	limit := s.terms.Lease << min(max(s.slowDials-plainDials, 0), maxDoublings)
	if count := len(s.search.addresses()); count > 1 {
		// Each round is more patient, in case the brokers are all merely slow.
		return min(limit, s.terms.Reach*time.Duration(1+s.search.misses/count))
	}
	return limit
}

func (s *session) handleMembers(frame *wire.Members) {
	s.search.hear(frame, s.address)
	s.WakeAt(s.Now)
}

func readWelcome(kind wire.Kind, fields []byte) (*wire.Welcome, error) {
	if kind != wire.KindWelcome {
		return nil, fmt.Errorf("%w: a broker's first frame must be Welcome, not %s", wire.ErrMalformed, kind)
	}
	welcome := &wire.Welcome{Version: wire.Version}
	switch err := wire.Decode(fields, welcome); {
	case welcome.Version != wire.Version:
		return nil, fmt.Errorf("%w: the broker speaks version %d, and this client %d", message.ErrVersion, welcome.Version, wire.Version)
	case err != nil:
		return nil, err
	case !welcome.Mode.Valid():
		return nil, fmt.Errorf("%w: the broker's mode is %v", message.ErrVersion, welcome.Mode)
	}
	return welcome, welcome.Terms.Check()
}

// begin takes on the mode and terms of a broker that has welcomed the client.
func (s *session) begin(welcome *wire.Welcome) {
	s.mode, s.terms, s.Resolution = welcome.Mode, welcome.Terms, welcome.Terms.Resolution()
	s.features = welcome.Features
	if welcome.Epoch != s.epoch {
		s.epoch, s.metAt = welcome.Epoch, s.Now
	}
	s.state, s.refusal, s.backoff.pause, s.slowDials = welcomed, nil, 0, 0
	s.loggedOut = nil
	s.local, s.remote = s.conn.Local, s.conn.Remote
	s.pipeline = pipeline{standing: s.standing}
	s.search.found()
	s.WakeAt(s.Now) // New terms may have moved every deadline.
	s.conn.Greet()
}

// becomeReady ends the interruption, unless a Close has already settled for the
// subscribers that it knew. The interruption is then all that warns of the others.
func (s *session) becomeReady() {
	s.state, s.readySince = ready, s.Now
	if s.interrupted && s.phase < departing {
		s.interrupted = false
		s.report(message.Event{Kind: message.Resumed, Address: s.address})
	}
}

// end follows the loss of the connection, or the failure of a dial.
func (s *session) end(cause error) {
	if s.state == dialling && isRefusal(cause) {
		s.refusal = cause
	}
	if s.epoch == 0 && s.Now.Sub(s.dialledAt) >= s.terms.Lease {
		s.slowDials++
	}
	if s.state >= welcomed {
		s.lostAt = s.Now
	}
	s.state, s.conn = offline, nil
	s.backoff.failed(s.shared, cause)
	redirected := s.search.miss()
	if err := s.search.leaderless(); err != nil {
		s.Cover("cluster.client-refused")
		s.refusal, s.backoff.cause = err, err.Error()
	}
	if redirected {
		s.redialNow()
	}
	// A new client that is only being sent on to the leader has lost nothing.
	if (!redirected || s.epoch != 0) && !s.interrupted && s.phase < leaving {
		s.interrupted = true
		s.report(message.Event{Kind: message.Interrupted, Address: s.address, Cause: s.backoff.cause})
	}
}

// isRefusal reports whether a broker that gave this cause would give it again.
func isRefusal(cause error) bool {
	return errors.Is(cause, message.ErrVersion) || errors.Is(cause, message.ErrDenied) || errors.Is(cause, message.ErrLimit)
}

func (s *session) redialNow() {
	s.backoff.dialAt = s.Now
	s.WakeAt(s.Now)
}

// leave sends the session's last request, or gives up a dial.
func (s *session) leave(frame *wire.Leave) {
	switch s.state {
	case dialling:
		s.conn.close(nil)
	case welcomed, ready:
		s.unsent = pipeline{}.unsent
		s.sent.Push(&registryRequest{})
		s.conn.Send(frame)
	}
}

// lapsed reports whether trust in a peer that ran until then is over.
//
// Under a secured broker, a direct link rests on the broker's word. The link
// outlives a broker that is merely absent. But once a broker has not vouched for the
// peer for the time of trust, the peer may have lost its permissions. A new broker's peers
// first get a lease in which to find it. A broker that has not been heard from since
// then may be dead, so its silence does not count.
func (s *session) lapsed(until machine.Time) bool {
	return s.state == ready && s.conn.Heard >= max(until, s.metAt.Add(s.terms.Lease).Add(s.terms.Trust()))
}
