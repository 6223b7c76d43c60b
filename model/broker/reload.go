package broker

import (
	"cmp"
	"errors"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/ring/registry"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// New rules are enforced without the help of the client that loses a right. The broker
// stops routing for it and gives its direct peers new bounds, in frames that every release
// knows. Telling the client is a separate step: a Revoke, or for a client that does not
// know that frame, the end of its connection, after which it asks again and is refused.

// Reload puts new settings in force. Only those that the server lets change may differ.
func (b *Broker) Reload(config Config) {
	secures := config.Terms.Secured && !b.config.Terms.Secured
	b.config = config
	var changed, evicted []*Session
	for _, s := range b.sessions.All() {
		before := s.Grant
		s.Grant = b.grant(s.Identity, s.ID)
		if secures || config.Access.CheckLogin(s.login) != nil {
			s.Grant, evicted = access.Grant{}, append(evicted, s)
		} else if !s.Grant.SameRights(before) {
			changed = append(changed, s)
		}
	}
	// The bounds of a pair depend on both its grants, so every grant is set before anybody is told.
	losesRelay := slices.ContainsFunc(slices.Concat(evicted, changed), (*Session).mustLeaveRing)
	for _, s := range evicted {
		s.evict(cmp.Or(config.Access.CheckLogin(s.login), errSecured))
	}
	for _, s := range changed {
		s.applyGrant()
	}
	for key, feed := range b.hub.Feeds() {
		if s := b.sessions.Get(key.Subscriber); s != nil {
			feed.Restrict(access.Within(s.Grant.Subscribe))
		}
	}
	if secures {
		b.secure()
	} else if losesRelay {
		b.ring.Recheck()
	}
	b.ring.Settle()
}

// secure follows the first rules of a broker that had none, once every session has ended.
// No ID was proved until now, so nothing that was kept under one may be handed over.
func (b *Broker) secure() {
	b.Cover("reload.secured")
	for key := range b.hub.Feeds() {
		b.hub.Forget(key, false)
	}
	b.ring = registry.New(b.Env, &b.config.Terms, b.epoch, true)
	if b.phase >= serving {
		b.ring.Serve()
	}
}

// evict ends the session of a client whose login has been withdrawn, and its direct links.
func (s *Session) evict(cause error) {
	b := s.broker
	b.Cover("reload.evicted")
	if errors.Is(cause, message.ErrDenied) {
		s.revoke(&wire.Revoke{}, cause)
	}
	if b.config.Mode != message.Routing {
		b.reintroduce(s) // Its subscribers are to take nothing more, even if it goes on sending.
		for _, sub := range s.subscriptions.All() {
			b.introducePublishers(sub) // Nor is it to take anything from a publisher that goes on.
		}
		for key := range s.audience.All() {
			s.Send(&wire.Forget{Subscriber: key.Subscriber, Subscription: key.Subscription})
		}
	}
	s.rememberUplink()
	s.clear(&wire.Leave{})
	if s.conn != nil {
		s.conn.Close(cause)
	}
	s.end()
}

func (s *Session) mustLeaveRing() bool { return s.broker.ring.Node(s.ID) != 0 && s.checkRelay() != nil }

// applyGrant brings all that the client has into line with its new rights.
func (s *Session) applyGrant() {
	b := s.broker
	if s.mustLeaveRing() {
		b.Cover("reload.left-the-ring")
		b.ring.Ended(s.ID)
		s.Send(&ring.Joined{Refusal: wire.Refuse(s.checkRelay())})
	}
	if b.intending.Has(s.ID) {
		s.sendPermit()
	}
	ended := s.revokeRegistrations()
	for _, sub := range s.subscriptions.All() {
		ended = cmp.Or(ended, sub.revokeFilters())
		sub.spec.Within = access.Within(s.Grant.Subscribe)
		b.introducePublishers(sub)
	}
	if b.config.Mode != message.Routing {
		b.reintroduce(s)
	}
	if ended != nil && s.conn != nil && !s.knowsRevoke() {
		b.Cover("reload.told-by-closing")
		s.conn.Close(ended)
	}
}

// revokeRegistrations ends those that the client may no longer have, and returns why it ended the first.
func (s *Session) revokeRegistrations() (first error) {
	for _, r := range s.registrations.All() {
		err := s.Grant.CheckPublish(r.Topic)
		if err == nil {
			continue
		}
		if first == nil {
			first = err
			s.report() // What is unconfirmed after this is what the client has lost.
		}
		s.broker.Cover("reload.stream-revoked")
		s.broker.removeRegistration(r)
		s.revoked.Put(r.Number, err)
		s.revoke(&wire.Revoke{Stream: r.Number}, err)
	}
	return first
}

// revokeFilters tells the client of the filters that would now be refused, and returns why
// if that is all of them. The client removes them. Until it has, they bring it nothing.
func (sub *subscription) revokeFilters() error {
	grant := sub.session.Grant
	refused := slices.DeleteFunc(slices.Clone(sub.spec.Filters), func(f topic.Filter) bool { return grant.CheckSubscribe(f) == nil })
	if len(refused) == 0 {
		return nil
	}
	err := grant.CheckSubscribe(refused[0])
	sub.session.revoke(&wire.Revoke{Subscription: sub.key.Subscription, Filters: refused}, err)
	if len(refused) < len(sub.spec.Filters) {
		return nil
	}
	return err
}

func (s *Session) knowsRevoke() bool { return s.features&wire.KnowsRevoke != 0 }

func (s *Session) revoke(frame *wire.Revoke, cause error) {
	s.broker.Log(machine.Debug, "a right is withdrawn", "client", s.ID.String(), "name", s.Name, "cause", cause.Error())
	if s.knowsRevoke() {
		frame.Reason = wire.Refuse(cause)
		s.Send(frame)
	}
}
