package client

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// subscriber is the subscribing half of a client.
type subscriber struct {
	subscriptions ordered.Map[CallID, *subscription]
	// revoked holds why a broker refused a subscription that an earlier one had
	// accepted, for Next to return.
	revoked ordered.Map[CallID, error]

	broker      *source
	sources     ordered.Map[message.PeerID, *source]
	lastChannel uint64
	// recovering says that some subscription's broker interruption is open.
	recovering bool
	// quiet says that some subscription's pulse has stopped.
	quiet bool
}

// subscription is what the caller asked for, and what has arrived for it.
type subscription struct {
	spec wire.Spec
	// accepted is the last set of filters that a broker agreed to, at version
	// acceptedVersion.
	accepted        []topic.Filter
	acceptedVersion uint64
	// confirmed is the last version that the broker agreed to on this connection.
	confirmed uint64
	// asked says that some broker may know of it, and queued that a request
	// for it is waiting to be sent.
	asked, queued bool

	attachments ordered.Map[message.PeerID, *attachment]

	inbox
	pacing
}

func (sub *subscription) id() CallID { return sub.spec.Subscription }

// inEffect reports whether every message published from now on, under that
// version of the filters, will arrive or be covered by a report.
func (sub *subscription) inEffect(version uint64) bool {
	if sub.confirmed < version {
		return false
	}
	for id, a := range sub.attachments.All() {
		if !a.current() && (id == 0 || !a.interrupted) {
			return false
		}
	}
	return true
}

func (c *Client) subscribe(w *wait) error {
	spec := wire.Spec{
		Subscription: w.result.Call, Version: 1, Filters: union(nil, w.Filters), Overflow: w.Overflow,
		QueueBytes: cmp.Or(w.QueueBytes, min(DefaultQueueBytes, c.terms.QueueBytes)), Stall: cmp.Or(w.Stall, DefaultStall),
	}
	if err := spec.Check(c.terms); err != nil {
		return err
	}
	if c.subscriptions.Len() >= c.terms.Subscriptions {
		return fmt.Errorf("%w: a client may have %d subscriptions", message.ErrLimit, c.terms.Subscriptions)
	}
	sub := &subscription{spec: spec, inbox: newInbox(&w.Call, c.config), pacing: pacing{pulseAt: machine.Never}}
	c.subscriptions.Put(sub.id(), sub)
	c.attachment(sub, c.broker)
	c.quiet = true
	c.askFor(sub)
	w.Subscription, w.version = sub.id(), spec.Version
	return nil
}

func union(filters, more []topic.Filter) []topic.Filter {
	all := slices.Concat(filters, more)
	slices.SortFunc(all, func(x, y topic.Filter) int {
		return cmp.Or(cmp.Compare(x.Dialect, y.Dialect), cmp.Compare(x.Pattern, y.Pattern))
	})
	return slices.Compact(all)
}

func without(filters, unwanted []topic.Filter) []topic.Filter {
	return slices.DeleteFunc(slices.Clone(filters), func(f topic.Filter) bool { return slices.Contains(unwanted, f) })
}

func (c *Client) changeFilters(w *wait) error {
	sub := c.subscriptions.Get(w.Subscription)
	if sub == nil {
		return message.ErrClosed
	}
	spec := sub.spec
	if spec.Filters = union(spec.Filters, w.Filters); w.Op == OpRemoveFilters {
		spec.Filters = without(sub.spec.Filters, w.Filters)
	}
	if err := spec.Check(c.terms); err != nil {
		return err
	}
	c.setFilters(sub, spec.Filters)
	w.version = sub.spec.Version
	return nil
}

func (c *Client) setFilters(sub *subscription, filters []topic.Filter) {
	narrower := len(filters) < len(sub.spec.Filters)
	sub.spec.Filters = filters
	sub.spec.Version++
	if narrower {
		sub.unfollow(func(s *stream) bool { return !sub.spec.Matches(s.Topic) })
		sub.backlog.Retain(func(s *flow.Stream) bool { return sub.spec.Matches(s.Topic) })
		sub.grantAll()
	}
	c.askFor(sub)
}

func (c *Client) askFor(sub *subscription) {
	if !sub.queued {
		sub.queued = true
		c.ask(&request{subscription: sub})
	}
}

// resubscribe queues a subscription for a new connection, on which the broker
// will introduce its publishers afresh.
func (c *Client) resubscribe(sub *subscription) {
	sub.spec.Rejoin, sub.queued = sub.asked, false
	for _, a := range sub.attachments.All() {
		a.listed = false
	}
	c.askFor(sub)
}

func (c *Client) sendSubscribe(r *request) bool {
	sub := r.subscription
	if !c.subscriptions.Has(sub.id()) {
		return false
	}
	sub.asked, sub.queued, r.version = true, false, sub.spec.Version
	c.broker.conn.link.Send(&wire.Subscribe{Spec: sub.spec})
	a := sub.attachments.Get(0)
	a.want = sub.spec.Version
	c.attach(a)
	return true
}

func (c *Client) subscribed(sub *subscription, version uint64, err error) {
	switch {
	case !c.subscriptions.Has(sub.id()) || version < sub.spec.Version:
		// The answer about the newest version decides for the older ones.
	case err == nil:
		sub.confirmed, sub.accepted, sub.acceptedVersion = version, sub.spec.Filters, version
		c.dropUnlisted(sub)
	default:
		c.refuseSubscription(sub, err)
	}
}

// refuseSubscription fails the calls that added filters since a broker last
// agreed, and goes back to the rest. If there is nothing to go back to, the
// subscription ends.
func (c *Client) refuseSubscription(sub *subscription, err error) {
	c.Cover("subscriber.refused")
	added := without(sub.spec.Filters, sub.accepted)
	for _, w := range c.calls.waiting.All() {
		if w.Subscription == sub.id() && w.version > sub.acceptedVersion && (w.Op == OpSubscribe || w.Op == OpAddFilters) {
			c.finish(w, err)
		}
	}
	switch rest := without(sub.spec.Filters, added); {
	case !c.subscriptions.Has(sub.id()):
	case len(added) > 0 && len(rest) > 0:
		c.setFilters(sub, rest)
	default:
		c.unsubscribe(sub.id())
		c.revoked.Put(sub.id(), err)
	}
}

// unsubscribe ends a subscription here, and returns the request that ends it in
// the registry, if one is needed.
func (c *Client) unsubscribe(id CallID) *request {
	c.revoked.Delete(id)
	sub := c.subscriptions.Get(id)
	if sub == nil {
		return nil
	}
	c.subscriptions.Delete(id)
	for _, a := range sub.attachments.All() {
		c.remove(a, true, "")
	}
	c.wakeReader(sub)
	if !sub.asked {
		return nil
	}
	return c.ask(&request{frame: &wire.Unsubscribe{Subscription: id}})
}

func (c *Client) sweepSubscription(sub *subscription) {
	for _, a := range sub.attachments.All() {
		c.sweepAttachment(a)
	}
	c.forgetDeparted(sub)
	if c.Due(sub.pulseAt) {
		c.pulse(sub)
	}
}

// QueuedBytes returns the cost of what waits for Next, for status and
// invariant checks.
func (c *Client) QueuedBytes(id CallID) int {
	if sub := c.subscriptions.Get(id); sub != nil {
		return sub.backlog.Bytes()
	}
	return 0
}
