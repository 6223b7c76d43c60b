package edge

import (
	"errors"
	"strconv"
	"time"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/piece"
	"example.com/tandem/model/wire"
)

// The pause between dials of one leader doubles from the first to the longest.
const (
	firstBackoff   = 50 * time.Millisecond
	longestBackoff = 2 * time.Second
)

var errLeaderChanged = errors.New("this member has stopped following that leader")

// Follower is the edge of a follower: its end of a trunk to whichever member leads.
type Follower struct {
	*machine.Env

	// terms are those of links between members, and payloadBytes is the broker's
	// own limit on a message.
	terms        *wire.Terms
	payloadBytes int
	pool         flow.Pool
	encoder      chunkEncoder

	leader string
	term   uint64
	// leaderRegrants and leaderTellsDemand are as in the leader's Trunk.
	leaderRegrants, leaderTellsDemand bool
	// conn is nil between dials.
	conn    *link.Conn
	dialAt  machine.Time
	backoff time.Duration
	// pieces says that the leader takes them.
	pieces bool

	sessions              ordered.Map[uint64, *followerSession]
	lastSession, selected uint64
	inDoubt               uint64

	// topic, body and count are the batch that Publish is filling.
	topic, body []byte
	count       uint64
	stream      flow.Stream
}

// NewFollower returns an edge that has no leader yet.
func NewFollower(env *machine.Env, terms *wire.Terms, payloadBytes int) *Follower {
	e := &Follower{terms: terms, payloadBytes: payloadBytes}
	e.Env = env.NewPart(e)
	return e
}

// Follow keeps a trunk open to the leader of a term, or to none if the address is
// empty. Each term gets a new trunk at once, so that subscriptions are back within
// the leader's grace.
func (e *Follower) Follow(leader string, term uint64) {
	if leader == e.leader && term == e.term {
		return
	}
	e.leader, e.term = leader, term
	if e.conn != nil {
		e.conn.Close(errLeaderChanged)
	}
	e.dialAt, e.backoff = e.Now, 0
	e.Tick()
}

// Following reports whether the edge has been given a leader.
func (e *Follower) Following() bool { return e.leader != "" }

// Ready reports whether the leader has accepted the trunk. Only then may sessions be opened.
func (e *Follower) Ready() bool { return e.conn != nil && e.conn.Greeted() }

// Drain asks the leader for the last of each session's messages, at the start of a shutdown.
func (e *Follower) Drain() {
	for _, s := range e.sessions.All() {
		if s.stop == flowing {
			s.stop = stopSent
			s.send(&Stop{})
		}
	}
}

// Drained reports whether the leader has taken all that the sessions have published,
// and has sent all that it had for them.
func (e *Follower) Drained() bool {
	for _, s := range e.sessions.All() {
		if s.confirmed < s.published || s.stop == stopSent {
			return false
		}
	}
	return true
}

// InDoubt counts the published messages that the leader had not confirmed when
// their session ended. Any of them may have been lost.
func (e *Follower) InDoubt() uint64 { return e.inDoubt }

// Tick implements machine.Part.
func (e *Follower) Tick() {
	if e.conn == nil && e.leader != "" && e.Due(e.dialAt) {
		e.conn = link.DialConn(e.Env, e.terms, e.leader, e)
		e.conn.Send(&Trunk{Version: Version, Pieces: true})
	}
}

// Frame implements link.Handler.
func (e *Follower) Frame(kind wire.Kind, fields []byte) error {
	switch s := e.sessions.Get(e.selected); {
	case kind == wire.KindMembers:
		return nil // A member greets every connection so, and this one knows who leads.
	case !e.conn.Greeted():
		return e.greeted(kind, fields)
	case kind == KindSelect:
		return wire.Apply(fields, func(frame *Select) { e.selected = frame.Session })
	case s != nil && kind == piece.Kind:
		return s.joiner.Add(fields, e.terms.FrameBytes(), e.Frame)
	case s != nil:
		return s.frame(kind, fields)
	default:
		return nil // The frame crossed a Close.
	}
}

func (e *Follower) greeted(kind wire.Kind, fields []byte) error {
	greeting, err := readGreeting(kind, fields)
	if err != nil {
		return err
	}
	e.leaderRegrants, e.leaderTellsDemand = greeting.Regrants, greeting.TellsDemand
	e.conn.Greet()
	e.backoff, e.pieces = 0, greeting.Pieces
	return nil
}

// Disconnected implements link.Handler.
func (e *Follower) Disconnected(cause error) {
	if e.backoff == 0 && !errors.Is(cause, errLeaderChanged) {
		e.Log(machine.Info, "no trunk to the leader; stock sockets wait", "leader", e.leader, "cause", cause.Error())
	}
	e.conn, e.backoff = nil, min(max(2*e.backoff, firstBackoff), longestBackoff)
	e.dialAt = e.Now.Add(e.backoff)
	e.WakeAt(e.dialAt)
	before := e.inDoubt
	for _, s := range e.sessions.All() {
		s.end(errMoved)
	}
	if e.inDoubt > before {
		e.Log(machine.Warn, "messages from stock sockets were on their way to the leader, and may be lost",
			"messages", strconv.FormatUint(e.inDoubt-before, 10), "cause", cause.Error())
	}
}
