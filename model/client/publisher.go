package client

import (
	"errors"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// uplinkStall is how long the broker may hold a direct publisher back. Direct
// streams must outlive the broker, even those that the broker had asked to see.
const uplinkStall = DefaultStall

// errNeedsConfirm says that publish took nothing, because the broker must check the
// message against a schema, honour its delay or retain it, and only a confirmed publish can be refused.
var errNeedsConfirm = errors.New("the message must be confirmed")

// publisher registers topics, gathers plain messages into batches, and sends the
// batches up to the broker or straight to subscribers.
//
// The Client calls publish for each message, seal before any other input, rejoin
// and brokerLost as the session changes, advance after each input, and the
// methods that begin with tick on a Tick. It passes on the frames that have a handle method, and new connections.
type publisher struct {
	*shared
	session  *session
	listener *listener
	overlay  *overlay

	// publications is by topic, and is only ever looked up. Each is in either streams or refused.
	publications map[string]*publication
	streams      ordered.Map[uint64, *publication]
	refused      ordered.Map[*publication, *publication]
	lastStream   uint64
	// joining and draining list the publications in those states.
	joining, draining []*publication
	// withdrawing counts the publications that are draining or unregistering.
	withdrawing int
	evictAt     int
	// unreportedBytes is the sum of that field over all publications, past ones included.
	unreportedBytes uint64

	// hub has a feed for each direct subscription, and uplink is the broker's feed.
	hub         *flow.Hub
	uplink      *flow.Feed
	subscribers ordered.Map[message.PeerID, *subscriberConn]
	// uplinkLimit is the credit that the uplink starts with, once the broker has
	// answered as many registrations as rejoining counts.
	uplinkLimit uint64
	rejoining   int
	// resent says that some batch has gone to a broker more than once.
	resent bool
	// uplinkHasRevoked says that the uplink may hold batches of a stream that the broker has revoked.
	uplinkHasRevoked bool
	// uplinkHasRefused says that the uplink has no channel, and may hold batches of a stream that has
	// been refused. One input can refuse or revoke thousands, so they share a pass over the queues.
	uplinkHasRefused bool
	// unconfirmed is, during an input that revokes streams, how many messages each would strand.
	unconfirmed map[*flow.Stream]uint64
	// stranded counts the messages that can never be confirmed.
	stranded uint64
	catchUp  catchUp
	intent   intent
	// lastIntend numbers the Intend frames. It outlives each intent, so that a late Permit is known for one.
	lastIntend uint64
	// remindAt is when the broker may next be reminded of unlisted feeds.
	remindAt machine.Time

	// order is the number of the last message published on any topic, and is in the
	// message's ID. Each stream also numbers its own messages, by sequence.
	order uint64
	gathering
}

func newPublisher(s *session, l *listener, o *overlay) publisher {
	hub := flow.NewHub(s.Env, &s.terms, flow.Limits{Marks: s.config.Marks})
	uplink := hub.NewFeed(flow.FeedKey{}, wire.Spec{QueueBytes: s.config.UplinkBytes / 2}, flow.MaxUplinkWindows*s.config.UplinkBytes)
	return publisher{shared: s.shared, session: s, listener: l, overlay: o, publications: map[string]*publication{}, hub: hub, uplink: uplink}
}

// noticeRoom unblocks the caller if some feed has stopped pushing back.
func (p *publisher) noticeRoom() {
	if p.hub.TakeRelief() {
		p.unblock()
	}
}

func (p *publisher) advance() {
	p.strandRefused()
	p.unconfirmed = nil
	if p.session.state == ready && p.rejoining == 0 && !p.uplink.Attached() {
		p.uplink.Attach(p.session.conn.Link, 0, p.uplinkLimit)
	}
	p.advanceJoining()
	p.advanceDraining()
	p.advanceCatchUp()
}

func (p *publisher) handleCredit(credit *wire.Credit) {
	if p.uplink.Attached() {
		p.uplink.Credit(credit)
	} else {
		p.uplinkLimit = max(p.uplinkLimit, credit.Limit)
	}
}

// handleHold obeys only in routing mode. The broker slows a direct publisher by
// the uplink's credit alone, because that has a stall time.
func (p *publisher) handleHold(hold *wire.Hold) {
	if pub := p.streams.Get(hold.Stream); pub != nil {
		pub.held = hold.On && p.mode == message.Routing
		p.unblock()
	}
}

func (p *publisher) handleForward(forward *wire.Forward) {
	if pub := p.streams.Get(forward.Stream); pub != nil {
		pub.forwarded, pub.schema, pub.brokerSaysNeverWaits = forward.On, noSchema, forward.NeverWaits
		if forward.Checked {
			pub.schema = hasSchema
		}
		p.unblock()
	}
}
