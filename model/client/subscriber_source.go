package client

import (
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// maxFormerNames is how many departed publishers' labels a subscriber remembers.
const maxFormerNames = 64

// source is the broker, or a publisher that some subscription follows. All the
// subscriptions share one connection to a source, with a channel each.
type source struct {
	subscriber *subscriber

	id      message.PeerID // zero for the broker
	name    string
	address string
	node    ring.ID
	// sender is the publisher's user, and within the topics that it may publish on.
	sender string
	within access.Bounds

	attachments ordered.Map[CallID, *attachment]

	// conn is nil while the source is down. The broker's is the session's.
	conn     *conn
	backoff  backoff
	channels ordered.Map[uint64, *attachment]
	// reads counts the reads on conn that brought part of a batch.
	reads uint64

	// onRing says that the last connection was a circuit, and bypassing that the source is
	// dialled directly although it is a node. That is allowed until mayBypassUntil.
	onRing, bypassing bool
	mayBypassUntil    machine.Time
}

func (src *source) isBroker() bool { return src.id == 0 }

// relayed reports whether the publisher's messages come through the broker. Such
// a publisher is never dialled.
func (src *source) relayed() bool { return src.address == "" }

// handleIntroduce takes the broker's word that a publisher matches a subscription.
func (s *subscriber) handleIntroduce(notice *wire.Introduce) error {
	if notice.Publisher == 0 {
		return fmt.Errorf("%w: an introduction to nobody", wire.ErrMalformed)
	}
	sub := s.subscriptions.Get(notice.Subscription)
	if sub == nil {
		return nil
	}
	if known := sub.publishers.Get(notice.Publisher); known == nil || known.ended < notice.Version {
		sub.attachTo(s.follow(notice)).introduced(notice)
	}
	return nil
}

// handleDismiss takes the broker's word that a publisher has gone.
func (s *subscriber) handleDismiss(notice *wire.Dismiss) {
	sub := s.subscriptions.Get(notice.Subscription)
	if sub != nil && notice.Publisher != 0 && sub.attachments.Has(notice.Publisher) {
		sub.attachments.Get(notice.Publisher).dismissed(notice)
	}
}

// follow returns the source for an introduced publisher.
func (s *subscriber) follow(notice *wire.Introduce) *source {
	src := s.sources.Get(notice.Publisher)
	if src == nil {
		src = &source{subscriber: s, id: notice.Publisher, name: notice.Name, sender: notice.Sender, address: dialable(notice.Address, s.session.local, s.session.remote)}
		s.sources.Put(src.id, src)
		s.report(message.Event{Kind: message.PeerJoined, Peer: src.id, Name: src.name, Address: src.address})
	}
	src.node = ring.ID(notice.Node) & ring.MaxID
	if !src.within.Equal(notice.Within) {
		src.within = notice.Within
		for _, a := range src.attachments.All() {
			a.sub.unfollow(func(known *stream) bool { return known.Publisher == src.id && !src.within.Permits(known.Topic) })
		}
	}
	return src
}

// nameOf returns a publisher's label. A gap may be read after its publisher has left.
func (s *subscriber) nameOf(publisher message.PeerID) string {
	if src := s.sources.Get(publisher); src != nil {
		return src.name
	}
	return s.formerNames.Get(publisher)
}

// dropPublishers gives up on every publisher, with an interruption for each.
func (s *subscriber) dropPublishers(cause error) {
	for _, src := range s.sources.All() {
		for _, a := range src.attachments.All() {
			a.giveUp(cause.Error())
		}
	}
}

// releaseIfUnused lets go of a publisher that no subscription follows. The
// publisher is reported as having left if there is a cause to give.
func (src *source) releaseIfUnused(cause string) {
	if src.isBroker() || src.attachments.Len() > 0 {
		return
	}
	src.subscriber.sources.Delete(src.id)
	if src.name != "" {
		src.subscriber.formerNames.Put(src.id, src.name)
	}
	if src.conn != nil {
		src.conn.close(nil)
	}
	if cause != "" {
		src.subscriber.report(message.Event{Kind: message.PeerLeft, Peer: src.id, Name: src.name, Address: src.address, Cause: cause})
	}
}

// redial dials a publisher that is down, once its pause is over.
func (src *source) redial() {
	s := src.subscriber
	if src.conn != nil || src.relayed() || s.phase >= leaving || s.overlay.mustAwaitAnswer(src.node) || !s.Due(src.backoff.dialAt) {
		return
	}
	var l *link.Link
	if !src.bypassing {
		l = s.overlay.dial(src.node)
	}
	src.onRing = l != nil
	if !src.onRing {
		l = link.Dial(s.Env, &s.terms, src.address, src.id)
	}
	src.conn = s.sayHello(l, src.id, src)
	for _, a := range src.attachments.All() {
		a.sendAttach()
	}
}

// lost implements connOwner.
func (src *source) lost(cause error) {
	src.backoff.failed(src.subscriber.shared, cause)
	src.detachAll(cause.Error(), src.moves(cause))
}

func (src *source) detachAll(cause string, moving bool) {
	src.conn, src.backoff.cause = nil, cause
	src.channels, src.reads = ordered.Map[uint64, *attachment]{}, 0
	for _, a := range src.attachments.All() {
		a.connLost(moving)
	}
}

// receive implements connOwner.
func (src *source) receive(l *link.Link, data []byte) error { return src.read(l, data, src.handle) }

// read passes the frames in data to handle. A frame that is still arriving counts
// as activity, since a large message can take longer than a stall time.
func (src *source) read(l *link.Link, data []byte, handle func(wire.Kind, []byte) error) error {
	err := l.Receive(data, handle)
	if err == nil && l.MidFrame() {
		src.noteActivity()
	}
	return err
}

// handle ignores a frame for an unknown channel, which was sent before the source
// saw the Detach.
func (src *source) handle(kind wire.Kind, fields []byte) error {
	switch kind {
	case wire.KindBatch:
		return src.handleBatch(fields)
	case wire.KindBundle:
		return src.handleBundle(fields)
	case wire.KindSync:
		return wire.Handle(fields, func(frame *wire.Sync) (err error) {
			if a := src.channels.Get(frame.Channel); a != nil && a.state == attached {
				_, err = a.intakes.Lane(frame.Urgency)
				a.sendCredit()
			}
			return err
		})
	case wire.KindOrphaned:
		return wire.Apply(fields, func(frame *wire.Orphaned) {
			if a := src.channels.Get(frame.Channel); a != nil && a.sub.isMember() {
				a.orphaned(frame)
			}
		})
	case wire.KindAttached:
		return wire.Apply(fields, func(frame *wire.Attached) {
			if a := src.channels.Get(frame.Channel); a != nil {
				a.confirm(frame)
			}
		})
	case wire.KindDetached:
		return wire.Apply(fields, func(frame *wire.Detached) {
			if a := src.channels.Get(frame.Channel); a != nil && !src.isBroker() {
				a.closedBySource(frame)
			}
		})
	case wire.KindEnded:
		return wire.Apply(fields, func(frame *wire.Ended) {
			if a := src.channels.Get(frame.Channel); a != nil && !src.isBroker() {
				a.end()
			}
		})
	}
	return nil
}

// noteActivity has every subscription report its progress. A subscription whose
// messages are stuck behind another's on a narrow link has not stalled, and must
// say so.
func (src *source) noteActivity() {
	src.reads++
	if s := src.subscriber; s.someIdle {
		s.someIdle = false
		for _, sub := range s.subscriptions.All() {
			sub.planReport()
		}
	}
}

// attachTo returns the subscription's attachment to src, which it makes if need be.
func (sub *subscription) attachTo(src *source) *attachment {
	a := sub.attachments.Get(src.id)
	if a == nil {
		a = &attachment{sub: sub, source: src, reachBy: machine.Never, giveUpAt: machine.Never, trustedUntil: machine.Never}
		if known := sub.publishers.Get(src.id); known != nil {
			a.interrupted, known.interrupted = known.interrupted, false
		}
		sub.attachments.Put(src.id, a)
		src.attachments.Put(sub.id(), a)
	}
	return a
}
