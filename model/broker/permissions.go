package broker

import (
	"errors"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// Permissions are applied when topics and subscriptions meet, and never to each
// message: a registration must be permitted, and a subscription carries bounds
// that keep it from being matched with a topic that its holder may not read.

var errSecured = errors.New("the broker has been given rules, so its clients start afresh")

// grant returns a user's permissions for one incarnation of a client, which may
// also read the replies to its own requests.
func (b *Broker) grant(identity string, id message.PeerID) access.Grant {
	grant := b.config.Access.User(identity)
	if !grant.Subscribe.IsAll() && isKeyed(id) {
		grant.Subscribe.Allow = append(slices.Clip(grant.Subscribe.Allow), topic.Filter{Pattern: message.ReplyTopic(id)})
	}
	return grant
}

func isKeyed(id message.PeerID) bool { return id&access.KeyedBit != 0 }

// keepsFeeds reports whether messages may be kept for s after it has expired. They may
// not if its ID needs no proof, since anybody could come back under that ID.
func (b *Broker) keepsFeeds(s *Session) bool { return !b.config.Terms.Secured || isKeyed(s.ID) }

// directBounds bounds what a subscriber takes from a publisher directly. It is told of
// the publisher's rules only as far as they bear on what it may read.
func directBounds(subscriber, publisher *Session) access.Bounds {
	readable := subscriber.Grant.Subscribe
	return access.Within(readable, publisher.Grant.Publish.Toward(readable))
}

// specFor returns a subscription as a direct publisher must serve it. The subscriber's rules
// are right only for the topics that the publisher may have, and after a reload the publisher
// may still have others, so its own rules bound the feed too.
func (sub *subscription) specFor(publisher *Session) wire.Spec {
	spec := sub.spec
	if !publisher.features.RealTime() {
		// A member must not be caught up on what another member may have had.
		spec.Features, spec.Group, spec.Rejoin = 0, "", spec.Rejoin && spec.Group == ""
	}
	spec.Within = access.Within(sub.session.Grant.Subscribe.Toward(publisher.Grant.Publish), publisher.Grant.Publish)
	return spec
}
