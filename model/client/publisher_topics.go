package client

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// publicationState is where a publication is in its life. A new connection repeats
// the registration, but leaves the state as it is.
//
//	unsent --> asking --> joining --> active --> draining --> unregistering --> gone
//
// A Permit leads from unsent straight to active. An OpUnregister leads from unsent to gone, and from the next three to draining.
// A refusal leads from draining to gone, and from the states before it to refused.
type publicationState uint8

const (
	unsent        publicationState = iota // no broker knows of the publication
	asking                                // the registry has yet to answer Register
	joining                               // matching subscribers have yet to attach
	active                                // messages may be published
	draining                              // the broker has yet to confirm the last messages
	unregistering                         // the registry has yet to answer Unregister
	refused                               // the next caller gets the error
	gone
)

// schemaState is what the broker has said of a topic's schema. A broker that has
// one says so before it answers Register, so an answer with no word means none.
//
//	noSchema --Forward--> hasSchema --Register--> hadSchema --Reply--> noSchema
type schemaState uint8

const (
	noSchema schemaState = iota
	hasSchema
	hadSchema
)

// publication is one registration of a topic, and the stream that it numbers.
type publication struct {
	flow.Route
	publisher *publisher

	state  publicationState
	schema schemaState
	// err is why the publication was refused.
	err error
	// request is the newest Register on this connection, or nil. Once the request
	// is done, the broker lists the publication.
	request *registryRequest
	// epoch is that of the last broker to list the publication.
	epoch uint64
	// explicit says that an OpRegister asked for the publication, so it is never evicted.
	explicit bool
	// permitted says that the publication is active by a Permit, and that its Register has yet to be answered.
	permitted bool
	// held is the broker's last Hold, and the other two are from its last Forward.
	held, forwarded, brokerSaysNeverWaits bool

	// next is the next sequence number, and lastOrder the last message's order.
	next, lastOrder uint64
	// resendFrom is the sequence number from which the uplink holds every message.
	resendFrom uint64
	// leftThrough is the sequence number after the last that may have gone to anybody but this broker.
	leftThrough uint64
	// These count what the next report will tell the broker of, outside routing mode.
	unreportedMessages, unreportedBytes uint64

	// awaited is the feeds whose subscribers have until reachBy to attach.
	awaited []*flow.Feed
	reachBy machine.Time
}

func (pub *publication) used() bool { return pub.next > 1 }

func (pub *publication) goesToBroker() bool {
	return pub.publisher.mode == message.Routing || pub.forwarded
}

func (pub *publication) mustWait() bool {
	p := pub.publisher
	// An unanswered Register has called the stream unused. A message sent around
	// the broker now could miss a new subscriber, and nobody would report it.
	calledUnused := !pub.used() && pub.request.is(requestSent) && p.mode != message.Routing
	return pub.held && !pub.NeverWaits || calledUnused || pub.goesToBroker() && p.uplink.Holds(pub.Stream) || p.hub.Pressure(&pub.Route) != flow.Free
}

// activate returns the topic's publication, with ErrWait until it is active. It
// makes the publication if there is none.
func (p *publisher) activate(topic string, publishing bool) (*publication, error) {
	switch pub := p.publications[topic]; {
	case pub == nil:
		return p.add(topic, publishing)
	case pub.state == refused:
		pub.forgetRefusal()
		return nil, pub.err
	default:
		return pub, waitUnless(pub.state == active)
	}
}

func (p *publisher) add(topic string, publishing bool) (*publication, error) {
	if err := cmp.Or(p.terms.Names().CheckTopic(topic), p.session.loggedOut); err != nil {
		return nil, err
	}
	for len(p.publications) >= p.terms.Topics {
		if err := p.evict(); err != nil {
			return nil, err
		}
	}
	p.lastStream++
	pub := &publication{publisher: p, next: 1, resendFrom: 1}
	p.hub.OpenRoute(&pub.Route, flow.Stream{StreamKey: flow.StreamKey{Publisher: p.id, Number: p.lastStream}, Topic: topic, Urgency: p.config.UrgencyOf(topic)})
	p.publications[pub.Topic] = pub
	p.streams.Put(pub.Number, pub)
	pub.register(false)
	if publishing {
		p.noteNewTopic(topic)
	}
	if p.intent.permitted {
		p.session.sendRequests()
	}
	return pub, waitUnless(pub.state == active)
}

// evictedShare is the part of the limit on topics that gives way at a time, so that one round trip makes room for many.
const evictedShare = 32

// evict makes room for a topic by withdrawing some that Publish registered. A
// responder relies on this, since it publishes to ever new reply topics.
func (p *publisher) evict() error {
	if p.withdrawing > 0 {
		return ErrWait
	}
	if p.refused.Len() > 0 {
		p.refused.At(0).forgetRefusal()
		return nil
	}
	pending, wanted := false, max(1, p.terms.Topics/evictedShare)
	for n := p.streams.Len(); n > 0 && p.withdrawing < wanted; n-- {
		p.evictAt = (p.evictAt + 1) % p.streams.Len()
		switch pub := p.streams.At(p.evictAt); {
		case pub.explicit:
		case pub.state == active:
			p.Cover("publisher.evicted")
			p.unregister(pub.Topic)
			pending = true
		default:
			pending = true
		}
	}
	if pending {
		return ErrWait
	}
	return fmt.Errorf("%w: a client may register %d topics", message.ErrLimit, p.terms.Topics)
}

// pollRegister succeeds if an Unregister overtakes the call, because registering
// again would make one call take effect twice.
func (p *publisher) pollRegister(call *openCall) error {
	if call.publication != nil && call.publication.state == gone {
		return nil
	}
	pub, err := p.activate(call.Topic, false)
	if pub != nil && pub.state <= active {
		pub.explicit, call.publication = true, pub
	}
	if err != nil {
		return err
	}
	return waitUnless(pub.request.is(requestDone))
}

// register queues a Register. The uplink must wait for it if the uplink may hold
// batches of the stream, which a new connection does not know yet.
func (pub *publication) register(holdsUplink bool) {
	p := pub.publisher
	pub.request = p.session.ask(&registryRequest{owner: pub, holdsUplink: holdsUplink})
	if holdsUplink {
		p.rejoining++
	}
}

// prepare implements registrant.
func (pub *publication) prepare() bool {
	return pub.publisher.overlay.join() && pub.publisher.listener.open()
}

// send implements registrant.
func (pub *publication) send(r *registryRequest) bool {
	p := pub.publisher
	if p.overlay.departure >= awaitingRelease {
		return false // Depart has ended every registration, and none may come back.
	}
	if pub.state >= unregistering || p.listener.state == listenerFailed {
		pub.answered(r, p.listener.err)
		return false
	}
	isNew := pub.state == unsent
	pub.state = max(pub.state, asking)
	if pub.schema == hasSchema {
		pub.schema = hadSchema
	}
	frame := &wire.Register{
		Stream: pub.Number, Topic: pub.Topic, Address: p.listener.address,
		Next: pub.resendFrom, Late: pub.used(), Announce: pub.epoch != p.session.epoch,
	}
	if p.features.RealTime() {
		frame.Urgency, frame.NeverWaits = pub.Urgency, pub.markedNeverWaits()
		frame.Resends = max(pub.leftThrough, pub.resendFrom) - pub.resendFrom
	}
	pub.brokerSaysNeverWaits = false // A broker that says so does it again, ahead of its Reply.
	p.session.conn.Send(frame)
	if isNew && p.intent.permits(pub.Topic) {
		pub.state, pub.permitted = active, true
		pub.applyMarks()
		p.unblock()
	}
	return true
}

func (pub *publication) markedNeverWaits() bool {
	return topic.AnyMatches(pub.publisher.config.NeverWait, pub.Topic)
}

// mayDiscard reports whether any topic can be one that never waits. A routing broker that does
// not know of those would not tell subscribers of what the uplink discards.
func (p *publisher) mayDiscard() bool { return p.features.RealTime() || p.mode != message.Routing }

// applyMarks follows the answer to a Register.
func (pub *publication) applyMarks() {
	p := pub.publisher
	p.hub.SetNeverWaits(&pub.Route, p.uplink, p.mayDiscard() && (pub.brokerSaysNeverWaits || pub.markedNeverWaits()))
	if pub.goesToBroker() {
		p.uplink.Prepare(pub.Stream)
	}
}

// answered implements registrant, for both Register and Unregister.
func (pub *publication) answered(r *registryRequest, err error) {
	p := pub.publisher
	if r.holdsUplink {
		p.rejoining--
	}
	switch {
	case r.frame != nil:
		pub.remove()
		return
	case pub.state >= unregistering:
		return
	case err != nil && pub.permitted:
		// The broker has discarded every batch, and may have confirmed some.
		p.stranded, p.uplinkHasRevoked = p.stranded+pub.next-1, true
		pub.refuse(err)
		return
	case err != nil:
		pub.refuse(err)
		return
	case pub.state == asking:
		pub.state, pub.reachBy = joining, p.Now.Add(p.terms.Reach)
		pub.awaited = slices.Clone(p.hub.Targets(&pub.Route))
		p.joining = append(p.joining, pub)
	case pub.state == active && !pub.used():
		p.unblock() // See mustWait.
	}
	pub.epoch, pub.permitted = p.session.epoch, false
	pub.applyMarks()
	if pub.schema == hadSchema {
		pub.schema = noSchema
	}
}

// refuse ends a publication that the registry will not have. If an earlier broker
// had accepted it, messages may be stranded, which a flush then reports.
func (pub *publication) refuse(err error) {
	p := pub.publisher
	p.Cover("publisher.refused")
	p.uplinkHasRefused = p.uplinkHasRefused || !p.uplink.Attached()
	withdrawn := pub.state == draining
	pub.remove()
	if !withdrawn {
		pub.state, pub.err = refused, err
		p.publications[pub.Topic] = pub
		p.refused.Put(pub, pub)
	}
}

func (pub *publication) forgetRefusal() {
	delete(pub.publisher.publications, pub.Topic)
	pub.publisher.refused.Delete(pub)
}

// advanceJoining activates the publications whose subscribers have all attached,
// or have had their time. The feeds exist already, so a late subscriber loses nothing.
func (p *publisher) advanceJoining() {
	p.joining = slices.DeleteFunc(p.joining, func(pub *publication) bool {
		for ; pub.state == joining && len(pub.awaited) > 0; pub.awaited = pub.awaited[:len(pub.awaited)-1] {
			feed := pub.awaited[len(pub.awaited)-1]
			if feed.Attached() || !feed.PresumedAlive() {
				continue
			}
			if !p.Due(min(pub.reachBy, feed.ReachBy())) {
				return false
			}
			p.Cover("publisher.subscriber-unreached")
			p.report(message.Event{
				Kind: message.Interrupted, Peer: feed.Key.Subscriber, Name: feed.Name,
				Cause: fmt.Sprintf("the subscriber has not connected to %s within %v", p.listener.address, p.terms.Reach),
			})
		}
		pub.awaited = nil
		if pub.state == joining {
			pub.state = active
			p.unblock()
		}
		return true
	})
}
