package broker

import (
	"crypto/sha256"
	"encoding/hex"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// groupOf returns the name by which sources know a subscription's group. Each user has
// groups of their own, so that no reader can take messages that are meant for another's.
func (s *Session) groupOf(spec *wire.Spec) string {
	const nameBytes = 16
	if spec.Group == "" {
		return ""
	}
	sum := sha256.Sum256(wire.AppendFields(nil, &[]string{s.Identity, spec.Group}, func(c *wire.Codec, names *[]string) {
		wire.List(c, names, (*wire.Codec).String)
	}))
	return hex.EncodeToString(sum[:nameBytes])
}

func (s *Session) inbox(frame *wire.Inbox) {
	if feed := s.broker.hub.Feed(flow.FeedKey{Subscriber: s.ID, Subscription: frame.Subscription}); feed != nil && feed.Spec.Group != "" {
		feed.SetInbox(frame.Held)
	}
}

// A direct publisher that does not know groups gives everything to every subscription that it
// is told of. So it is paired with only one member of a group for each topic.

func (b *Broker) ignoresGroup(publisher *Session, sub *subscription) bool {
	return sub.spec.Group != "" && b.config.Mode != message.Routing && !publisher.features.RealTime()
}

func (b *Broker) servesGroupAlready(publisher *Session, sub *subscription, topic string) bool {
	if !b.ignoresGroup(publisher, sub) {
		return false
	}
	for _, other := range publisher.audience.All() {
		if other.spec.Group == sub.spec.Group && other.spec.Matches(topic) {
			return true
		}
	}
	return false
}

// replaceMember follows the end of a member that such a publisher served. Others take its place,
// and all that may have missed something are interrupted, since that publisher cannot say what.
func (b *Broker) replaceMember(publisher *Session, gone *subscription) {
	if !b.ignoresGroup(publisher, gone) {
		return
	}
	for _, feed := range b.hub.Members(gone.spec.Group) {
		sub := b.subscription(feed.Key)
		if sub == nil {
			continue
		}
		feed.Doubt()
		for _, r := range publisher.registrations.All() {
			if sub.spec.Matches(r.Topic) && b.pair(publisher, sub, r.Topic) {
				b.introduce(publisher, sub, true)
			}
		}
	}
}
