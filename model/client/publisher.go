package client

import (
	"errors"
	"fmt"
	"slices"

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
// message against a schema or honour its delay, and only a confirmed publish can be refused.
var errNeedsConfirm = errors.New("the message must be confirmed")

// publisher registers topics, gathers plain messages into batches, and sends the
// batches up to the broker or straight to subscribers.
//
// The Client calls publish for each message, seal before any other input, rejoin
// and brokerLost as the session changes, advance after each input, and tickTrust and
// tickReminders on a Tick. It passes on the frames that have a handle method, and new connections.
type publisher struct {
	*shared
	session  *session
	listener *listener
	overlay  *overlay

	publications ordered.Map[string, *publication]
	streams      ordered.Map[uint64, *publication]
	lastStream   uint64
	// joining and draining list the publications in those states.
	joining, draining []*publication
	// withdrawing counts the publications that are draining or unregistering.
	withdrawing int
	evictAt     int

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
	// stranded counts the messages that can never be confirmed.
	stranded uint64
	catchUp  catchUp
	// remindAt is when the broker may next be reminded of unlisted feeds.
	remindAt machine.Time

	// order is the number of the last message published on any topic, and is in the
	// message's ID. Each stream also numbers its own messages, by sequence.
	order uint64
	// batch gathers the messages of filling until a socket is ready for them.
	batch   flow.Batch
	filling *publication
	// staging is where a batch of small messages is put together. It stays in the
	// processor's cache, and one bulk copy out of it costs less than a cache miss
	// for each message.
	staging []byte
	headers []byte
}

func newPublisher(s *session, l *listener, o *overlay) publisher {
	hub := flow.NewHub(s.Env, &s.terms, flow.Limits{Marks: s.config.Marks})
	uplink := hub.NewFeed(flow.FeedKey{}, wire.Spec{QueueBytes: s.config.UplinkBytes / 2}, s.config.UplinkBytes)
	return publisher{shared: s.shared, session: s, listener: l, overlay: o, hub: hub, uplink: uplink}
}

// publish adds m to the batch being filled, and returns its order. A request gets
// a batch of its own, and is not published if no subscription matches it. That is
// reported as ErrNoResponder or, if only the broker can tell, later by Unrouted.
func (p *publisher) publish(m *message.Message, unixNanos int64, isRequest bool) (uint64, error) {
	if m.Delay != 0 {
		return 0, errNeedsConfirm
	}
	p.headers = wire.AppendHeaders(p.headers[:0], m)
	var record wire.Record // A literal would be built elsewhere and copied, which stalls the processor.
	record.UnixNanos, record.Headers, record.Payload = unixNanos, p.headers, m.Payload
	if !record.Fits(p.terms.PayloadBytes) {
		p.headers = nil
		return 0, tooLarge(&record, p.terms.PayloadBytes)
	}
	size := record.Size()
	if p.filling == nil || isRequest || p.filling.Topic != m.Topic || len(p.staging)+size > p.config.BatchBytes {
		if err := p.startBatch(m.Topic, isRequest); err != nil {
			return 0, err
		}
	}
	if size > p.config.BatchBytes/4 && p.batch.Count == 0 { // A large message is a batch by itself.
		p.batch.Buffer = p.hub.Pool.Get(size)
		p.batch.Buffer.Bytes = record.Append(p.batch.Buffer.Bytes)
	} else {
		p.staging = record.Append(p.staging)
	}
	p.batch.Count++
	p.order++
	if isRequest || p.batch.Buffer != nil {
		p.seal()
	}
	return p.order, nil
}

func tooLarge(record *wire.Record, limit int) error {
	payload, headers := record.Sizes()
	if payload > limit {
		return fmt.Errorf("%w: a payload of %d bytes is over the broker's limit on payload size, %d bytes", message.ErrLimit, payload, limit)
	}
	return fmt.Errorf("%w: attributes and headers of %d bytes are over the limit of %d", message.ErrLimit, headers, wire.MaxHeaderBytes)
}

// startBatch is where back-pressure applies. A batch that has been started may be
// filled, so a queue can pass its limit by one batch.
func (p *publisher) startBatch(topic string, isRequest bool) error {
	p.seal()
	if p.phase != open {
		return message.ErrClosed
	}
	pub, err := p.activate(topic)
	switch {
	case err != nil:
		return err
	case pub.schema != noSchema:
		return errNeedsConfirm
	case pub.mustWait():
		return ErrWait
	case isRequest && !pub.goesToBroker() && !p.hub.Wanted(pub.Route):
		return message.ErrNoResponder
	}
	p.filling = pub
	p.batch = flow.Batch{Stream: pub.Stream, Order: p.order + 1, Sequence: pub.next}
	if isRequest && p.mode == message.Routing {
		p.batch.Type = wire.BatchDemand
	}
	// The first socket to answer its Wake seals the batch. A lone message thus
	// leaves at once, and those published during a write share the next write.
	if pub.goesToBroker() {
		p.uplink.WakeIfSendable()
	}
	for _, feed := range p.hub.Targets(pub.Route) {
		feed.WakeIfSendable()
	}
	return nil
}

// seal hands the batch being filled, if there is one, to the feeds.
func (p *publisher) seal() {
	pub, batch := p.filling, p.batch
	if pub == nil {
		return
	}
	p.filling, p.batch = nil, flow.Batch{}
	if batch.Buffer == nil {
		batch.Buffer, p.staging = p.hub.Pool.Copy(p.staging), p.staging[:0]
	}
	batch.Body = batch.Buffer.Bytes
	pub.next, pub.lastOrder = pub.next+batch.Count, p.order
	if pub.goesToBroker() {
		p.uplink.Push(batch)
	}
	p.hub.Send(pub.Route, batch)
	if p.mode != message.Routing {
		p.keep(batch)
	}
	batch.Buffer.Release()
}

// noticeRoom unblocks the caller if some feed has stopped pushing back.
func (p *publisher) noticeRoom() {
	if p.hub.TakeRelief() {
		p.unblock()
	}
}

func (p *publisher) advance() {
	if p.session.state == ready && p.rejoining == 0 && !p.uplink.Attached() {
		p.resent = p.resent || p.uplink.InFlight()
		p.uplink.Attach(p.session.conn.Link, 0, p.uplinkLimit)
	}
	p.advanceJoining()
	p.advanceDraining()
	p.advanceCatchUp()
}

const rejoinTurns = 3

// rejoinTurn orders the registrations on a new connection. Those that have had messages go
// first, so that a subscriber which may have missed some is introduced by way of such a
// topic, and is told so. New ones go last, so that they are the ones that a limit refuses.
func (pub *publication) rejoinTurn() int {
	switch {
	case pub.used():
		return 0
	case pub.state > asking:
		return 1
	default:
		return 2
	}
}

// rejoin registers every publication on a new connection.
func (p *publisher) rejoin() {
	stall := uplinkStall
	if p.mode == message.Routing {
		stall = flow.NoStall
	}
	p.uplink.SetStall(stall)
	p.rejoining = 0
	p.hub.ForgetAll()
	p.catchUp.carriedOver = p.catchUp.sent
	p.findResends()
	for turn := range rejoinTurns {
		for _, pub := range p.publications.All() {
			if pub.state < unregistering && pub.rejoinTurn() == turn {
				pub.register(pub.state > asking)
			}
		}
	}
}

// findResends sets each publication's resendFrom. Under a broker of another mode, later
// messages may have gone around the uplink or been shed from it. A routing broker must
// start after any such hole, since a subscriber counts only what precedes the start.
func (p *publisher) findResends() {
	for _, pub := range p.publications.All() {
		pub.resendFrom = pub.next
	}
	for _, batch := range slices.Backward(slices.Collect(p.uplink.Unconfirmed())) {
		pub := p.streams.Get(batch.Stream.Number)
		if pub != nil && !batch.Type.IsMark() && batch.Sequence+batch.Count == pub.resendFrom {
			pub.resendFrom = batch.Sequence
		}
	}
}

func (p *publisher) brokerLost() {
	p.uplink.Detach()
	for _, pub := range p.publications.All() {
		pub.request, pub.held = nil, false
	}
	p.unblock()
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
		pub.forwarded, pub.schema = forward.On, noSchema
		if forward.Checked {
			pub.schema = hasSchema
		}
		p.unblock()
	}
}
