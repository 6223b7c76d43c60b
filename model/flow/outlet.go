package flow

import (
	"fmt"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Outlet is one subscriber's connection to a hub.
type Outlet struct {
	hub        *Hub
	link       *link.Link
	subscriber message.PeerID
	// asked keeps each subscription's Attach until the registry has announced that version
	// of it. The two race, and either may come first.
	asked ordered.Map[uint64, wire.Attach]
	// serving holds the attached feeds by channel.
	serving ordered.Map[uint64, *Feed]
}

// Connect returns the outlet for a subscriber's new link. The subscriber's previous
// outlet must have been disconnected.
func (h *Hub) Connect(subscriber message.PeerID, l *link.Link) *Outlet {
	if h.outlets.Has(subscriber) {
		panic("flow: a subscriber has two outlets")
	}
	outlet := &Outlet{hub: h, link: l, subscriber: subscriber}
	h.outlets.Put(subscriber, outlet)
	return outlet
}

// Disconnect detaches the outlet's feeds, which go on queueing.
func (o *Outlet) Disconnect() {
	for _, feed := range o.serving.All() {
		o.drop(feed.Key.Subscription)
	}
	o.hub.outlets.Delete(o.subscriber)
}

// Serving reports whether any feed is attached.
func (o *Outlet) Serving() bool { return o.serving.Len() > 0 }

// End tells the subscriber of every channel that has nothing unconfirmed, so
// that it does not take the closing of the link for an interruption.
func (o *Outlet) End() {
	for channel, feed := range o.serving.All() {
		if feed.ConfirmedThrough(^uint64(0)) {
			o.link.Send(&wire.Ended{Channel: channel})
		}
	}
}

// Attach takes the subscriber's request for a channel.
func (o *Outlet) Attach(attach *wire.Attach) error {
	if other := o.serving.Get(attach.Channel); attach.Channel == 0 || other != nil && other.Key.Subscription != attach.Subscription {
		return fmt.Errorf("%w: channel %d is taken", wire.ErrMalformed, attach.Channel)
	}
	if !o.asked.Has(attach.Subscription) && o.asked.Len() >= o.hub.terms.Subscriptions {
		return fmt.Errorf("%w: more than %d subscriptions wait to be attached", message.ErrLimit, o.hub.terms.Subscriptions)
	}
	o.asked.Put(attach.Subscription, *attach)
	o.serve(attach.Subscription)
	if o.asked.Has(attach.Subscription) {
		o.hub.env.Cover("outlet.attach-before-expect")
	}
	return nil
}

// MakeRoom forgets the Attach requests for which there is no feed, if no more can be kept.
func (o *Outlet) MakeRoom() {
	if o.asked.Len() < o.hub.terms.Subscriptions {
		return
	}
	for subscription := range o.asked.All() {
		if o.feed(subscription) == nil {
			o.asked.Delete(subscription)
		}
	}
}

// serve answers a subscription's Attach, if there is one and its feed is ready.
func (o *Outlet) serve(subscription uint64) {
	attach, feed := o.asked.Get(subscription), o.feed(subscription)
	if attach.Channel == 0 || feed == nil || feed.Spec.Version < attach.Version {
		return
	}
	o.asked.Delete(subscription)
	o.link.Send(&wire.Attached{Channel: attach.Channel, Version: feed.Spec.Version, Feed: feed.number})
	if !o.serving.Has(attach.Channel) {
		o.drop(subscription)
		o.serving.Put(attach.Channel, feed)
		feed.Attach(o.link, attach.Channel, attach.Limit)
		feed.noteLoad(attach.Load)
	}
}

// Detach closes a subscription's channel.
func (o *Outlet) Detach(detach *wire.Detach) error {
	o.drop(detach.Subscription)
	if feed := o.feed(detach.Subscription); feed != nil && detach.Final {
		o.hub.remove(feed)
	}
	return nil
}

// Retire ends a feed that the registry does not list, if it has nothing for the subscriber and
// no route could give it anything. The registry announces any later match afresh.
func (o *Outlet) Retire(retire *wire.Retire) error {
	feed := o.serving.Get(retire.Channel)
	if feed == nil || feed.Listed() || !feed.empty() {
		return nil
	}
	spec := feed.Spec
	spec.Filters = retire.Filters
	if err := spec.Check(*o.hub.terms); err != nil {
		return err
	}
	for route := range o.hub.Routes(spec.Filters...) {
		if spec.Within.Permits(route.Topic) {
			return nil
		}
	}
	o.hub.env.Cover("outlet.retired")
	o.Close(feed, nil)
	return nil
}

// Close ends an attached feed, and tells the subscriber why. A nil cause says that
// nothing is lost.
func (o *Outlet) Close(feed *Feed, cause error) {
	o.link.Send(&wire.Detached{Channel: feed.channel, Reason: wire.Refuse(cause)})
	o.hub.remove(feed)
}

// Credit passes a report to its feed, unless the channel has just closed.
func (o *Outlet) Credit(credit *wire.Credit) error {
	if feed := o.serving.Get(credit.Channel); feed != nil {
		feed.Credit(credit)
	}
	return nil
}

func (o *Outlet) feed(subscription uint64) *Feed {
	return o.hub.feeds.Get(FeedKey{o.subscriber, subscription})
}

func (o *Outlet) drop(subscription uint64) {
	o.asked.Delete(subscription)
	if feed := o.feed(subscription); feed != nil && feed.Attached() {
		o.serving.Delete(feed.channel)
		feed.Detach()
		feed.startResumeTime()
	}
}
