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

// firstVersion is the version of a new subscription's filters.
const firstVersion = 1

// subscriber keeps the subscriptions, and takes their messages from sources: the
// broker, and the publishers that the broker introduces. An attachment ties one
// subscription to one source.
//
// The Client calls next for each delivery, rejoin and brokerLost as the session
// changes, advance and tick, and the methods of the calls on subscriptions. It
// passes on the frames that have a handle method, here and in the broker's source.
type subscriber struct {
	*shared
	session *session
	overlay *overlay
	// pool lends the buffers of borrowed payloads.
	pool *flow.Pool
	// bundler is where the new batches of a bundle are gathered.
	bundler flow.Bundler
	// lookahead is nil until a bundle comes.
	lookahead *wire.Lookahead

	subscriptions ordered.Map[CallID, *subscription]
	// revoked holds why a broker refused a subscription that an earlier broker had
	// accepted, for next to return.
	revoked ordered.Map[CallID, error]

	broker      *source
	sources     ordered.Map[message.PeerID, *source]
	lastChannel uint64
	// recovering says that some subscription is still interrupted from the broker.
	recovering bool
	// someIdle says that some subscription has no progress report planned.
	someIdle bool
	// hasDeadlines says that some message has come that can expire.
	hasDeadlines bool
	// formerNames is the labels of the latest publishers to leave.
	formerNames ordered.Recent[message.PeerID, string]
	// delivered and dropped count the messages of all subscriptions, past and present.
	delivered, dropped uint64
}

// subscriptionState is how a subscription stands with the registry. A new
// connection counts as a change, and every state can lead to subEnded.
//
//	subNew --Subscribe is sent--> subSent <--> subChanged
type subscriptionState uint8

const (
	subNew     subscriptionState = iota // its first request is queued
	subSent                             // the newest filters have been sent
	subChanged                          // another request is queued
	subEnded
)

// subscription is what the caller asked for, and what has arrived for it.
type subscription struct {
	subscriber *subscriber

	state subscriptionState
	spec  wire.Spec
	// accepted is the last filters that any broker agreed to, at acceptedVersion.
	accepted        []topic.Filter
	acceptedVersion uint64
	// confirmed is the last version that the broker agreed to on this connection.
	confirmed uint64
	// attachments are by the ID of their source, which is zero for the broker.
	attachments ordered.Map[message.PeerID, *attachment]

	inbox
	pacing
	groupMember
	forgetting
	retainedValues
}

func (sub *subscription) id() CallID { return sub.spec.Subscription }

func (sub *subscription) toBroker() *attachment { return sub.attachments.Get(0) }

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

func (s *subscriber) subscribe(id CallID, call *Call) error {
	spec := wire.Spec{
		Subscription: id, Version: firstVersion, Filters: union(nil, call.Filters), Overflow: call.Overflow, Group: call.Group, NoRetained: call.NoRetained,
		QueueBytes: cmp.Or(call.QueueBytes, min(DefaultQueueBytes, s.terms.QueueBytes)), Stall: cmp.Or(call.Stall, DefaultStall),
	}
	if err := cmp.Or(spec.Check(s.terms), s.session.loggedOut); err != nil {
		return err
	}
	if s.subscriptions.Len() >= s.terms.Subscriptions {
		return fmt.Errorf("%w: a client may have %d subscriptions", message.ErrLimit, s.terms.Subscriptions)
	}
	sub := &subscription{subscriber: s, spec: spec, inbox: newInbox(call, &s.config)}
	sub.reportAt, sub.forgetAt, s.someIdle = machine.Never, machine.Never, true
	sub.topics.Limit = s.config.Streams
	s.subscriptions.Put(id, sub)
	sub.attachTo(s.broker)
	s.session.ask(&registryRequest{owner: sub})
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

func (s *subscriber) changeFilters(call *openCall) error {
	sub := s.subscriptions.Get(call.Subscription)
	if sub == nil {
		return message.ErrClosed
	}
	if sub.isMember() && call.Op == OpRemoveFilters {
		return fmt.Errorf("%w: a member of a group cannot remove filters, since that would discard the group's messages", message.ErrInvalid)
	}
	spec := sub.spec
	if call.Op == OpAddFilters {
		spec.Filters = union(spec.Filters, call.Filters)
	} else {
		spec.Filters = without(spec.Filters, call.Filters)
	}
	if err := spec.Check(s.terms); err != nil {
		return err
	}
	sub.setFilters(spec.Filters)
	call.version = sub.spec.Version
	return nil
}

func (s *subscriber) pollFilters(call *openCall) error {
	sub := s.subscriptions.Get(call.Subscription)
	if sub == nil {
		return message.ErrClosed
	}
	return waitUnless(sub.inEffect(call.version))
}

func (sub *subscription) setFilters(filters []topic.Filter) {
	narrower := len(filters) < len(sub.spec.Filters)
	sub.spec.Filters = filters
	sub.spec.Version++
	if narrower {
		sub.unfollow(func(s *stream) bool { return !sub.spec.Matches(s.Topic) })
		for i := range sub.backlogs {
			sub.backlogs[i].KeepOnly(func(s *flow.Stream) bool { return sub.spec.Matches(s.Topic) })
		}
		sub.offerCredit()
		sub.forgetValues()
	}
	if sub.state == subSent {
		sub.state = subChanged
		sub.subscriber.session.ask(&registryRequest{owner: sub})
	}
}

// prepare implements registrant.
func (sub *subscription) prepare() bool { return sub.subscriber.overlay.join() }

// send implements registrant.
func (sub *subscription) send(r *registryRequest) bool {
	if sub.state == subEnded {
		return false
	}
	if sub.isMember() && !sub.subscriber.features.RealTime() {
		sub.accepted = nil
		sub.refuse(errNoGroups)
		return false
	}
	sub.state, r.version, sub.inboxChanged = subSent, sub.spec.Version, true
	sub.subscriber.session.conn.Send(&wire.Subscribe{Spec: sub.spec})
	sub.awaitValues()
	sub.toBroker().want = sub.spec.Version
	sub.toBroker().sendAttach()
	return true
}

// answered implements registrant.
func (sub *subscription) answered(r *registryRequest, err error) {
	switch {
	case sub.state == subEnded || r.version < sub.spec.Version:
		// The answer about the newest version decides for the older versions.
	case err != nil:
		sub.refuse(err)
	default:
		sub.confirmed, sub.accepted, sub.acceptedVersion = r.version, sub.spec.Filters, r.version
		sub.settle()
		for _, a := range sub.attachments.All() {
			a.dropIfUnlisted()
		}
	}
}

// refuse fails the calls that added filters since a broker last agreed, and goes
// back to the other filters. If there are none, the subscription ends.
func (sub *subscription) refuse(err error) {
	s := sub.subscriber
	s.Cover("subscriber.refused")
	subscribing := sub.acceptedVersion == 0 && s.calls.open.Has(sub.id())
	for _, call := range s.calls.polled.All() {
		if call.Subscription == sub.id() && call.version > sub.acceptedVersion && call.Op != OpRemoveFilters {
			s.calls.finish(call, err)
		}
	}
	if rest := sub.fallback(); len(rest) > 0 {
		sub.setFilters(rest)
		return
	}
	s.unsubscribe(sub.id())
	if !subscribing {
		s.revoked.Put(sub.id(), err)
	}
}

// fallback returns the filters that are left if those added since a broker last agreed
// are refused. It returns none if none have been added.
func (sub *subscription) fallback() []topic.Filter {
	added := without(sub.spec.Filters, sub.accepted)
	if len(added) == 0 {
		return nil
	}
	return without(sub.spec.Filters, added)
}

// unsubscribe ends a subscription here, and returns the request that ends it in
// the registry, if one is needed.
func (s *subscriber) unsubscribe(id CallID) *registryRequest {
	s.revoked.Delete(id)
	sub := s.subscriptions.Get(id)
	if sub == nil {
		return nil
	}
	known := sub.state != subNew
	sub.leaveGroup()
	sub.state = subEnded
	s.subscriptions.Delete(id)
	for _, a := range sub.attachments.All() {
		a.remove("")
	}
	sub.wakeReader()
	if !known {
		return nil
	}
	return s.session.ask(&registryRequest{frame: &wire.Unsubscribe{Subscription: id}})
}

func (s *subscriber) beginClose() {
	for id := range s.subscriptions.All() {
		s.unsubscribe(id)
	}
}

// rejoin states every subscription on a new connection, on which the broker will
// introduce their publishers afresh.
func (s *subscriber) rejoin() {
	s.broker.conn, s.broker.address = s.session.conn, s.session.address
	for _, sub := range s.subscriptions.All() {
		if sub.state != subNew {
			sub.state, sub.spec.Rejoin = subChanged, true
			s.session.ask(&registryRequest{owner: restatement{sub}})
		}
		for _, a := range sub.attachments.All() {
			if a.listing == listed {
				a.listing = unlisted
			}
		}
		s.session.ask(&registryRequest{owner: sub})
	}
}

func (s *subscriber) brokerLost() {
	for _, sub := range s.subscriptions.All() {
		sub.confirmed = 0
		sub.stopAwaitingValues()
	}
	s.broker.detachAll(s.session.backoff.cause, false)
}

// advance ends the interruption from the broker for each subscription that is as
// fully in effect as when its OpSubscribe ended.
func (s *subscriber) advance() {
	if !s.recovering || s.session.state != ready {
		return
	}
	s.recovering = false
	for _, a := range s.broker.attachments.All() {
		if a.interrupted && a.sub.inEffect(a.sub.spec.Version) {
			a.resume()
		}
		s.recovering = s.recovering || a.interrupted
	}
}

func (s *subscriber) tick() {
	for _, sub := range s.subscriptions.All() {
		for _, a := range sub.attachments.All() {
			a.tick()
		}
		sub.forgetDeparted()
		if s.Due(sub.reportAt) {
			sub.reportProgress()
		}
	}
	for _, src := range s.sources.All() {
		src.tickBypass()
		src.redial()
	}
}
