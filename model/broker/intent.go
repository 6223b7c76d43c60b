package broker

import (
	"fmt"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// A publisher waits for the Reply to a Register for two reasons, and in routing mode a
// Permit settles both for a whole range of topics.
//
// The topic might be refused, have a schema, or be one that never waits by the broker's
// settings. So a Permit leaves all those out.
//
// The topic's subscribers must know of the publisher, so that they are told if it dies with
// messages unsent. A Register on its way may be lost with those messages. So when a connection
// that has an intent breaks, the publisher is introduced to every subscription that it may
// have published for. Until then nobody else notices the intent.

// maxExcludedBytes bounds the filters that a Permit leaves out. Beyond it, nothing is permitted.
const maxExcludedBytes = 16 << 10

// intent is a connection's last Intend.
type intent struct {
	number   uint64
	prefixes access.Scope
	// paused says that a new topic has been held, and that nothing is permitted until a hold ends.
	paused bool
	// refusedBefore follows the highest stream that has been refused under an intent. Rules
	// can change while a Permit is on its way, so batches may follow such a Register.
	refusedBefore uint64
}

func (s *Session) intend(frame *wire.Intend) error {
	b := s.broker
	tooLong := func(prefix string) bool { return len(prefix) > b.config.Terms.TopicBytes }
	if b.config.Mode != message.Routing || len(frame.Prefixes) > wire.MaxPrefixes || slices.ContainsFunc(frame.Prefixes, tooLong) {
		return fmt.Errorf("%w: an Intend is for routing mode, and has at most %d prefixes of topics", wire.ErrMalformed, wire.MaxPrefixes)
	}
	s.intent.number, s.intent.prefixes = frame.Number, access.Scope{}
	for _, prefix := range frame.Prefixes {
		s.intent.prefixes.Allow = append(s.intent.prefixes.Allow, topic.Filter{Dialect: topic.Prefix, Pattern: prefix})
	}
	if s.intent.prefixes.IsEmpty() {
		b.intending.Delete(s.ID)
		s.intent.paused = false
	} else {
		b.intending.Put(s.ID, s)
		s.sendPermit()
	}
	return nil
}

func (s *Session) sendPermit() {
	const ruleOverheadBytes = 8
	scope, size := s.intent.prefixes, 0
	scope.Deny = slices.DeleteFunc(slices.Clone(s.broker.config.NeverWait), func(f topic.Filter) bool { return !s.intendsSome(f) })
	for name := range s.broker.checked.All() {
		if s.intends(name) {
			scope.Deny = append(scope.Deny, topic.Filter{Pattern: name})
		}
	}
	for _, rule := range scope.Deny {
		size += len(rule.Pattern) + ruleOverheadBytes
	}
	if size > maxExcludedBytes || s.intent.paused {
		scope = access.Scope{}
	}
	s.Send(&wire.Permit{Number: s.intent.number, Within: access.Within(scope, s.Grant.Publish.Toward(s.intent.prefixes))})
}

func (s *Session) intends(name string) bool {
	return s.intent.prefixes.Permits(name) && s.Grant.Publish.Permits(name)
}

func (s *Session) intendsSome(filter topic.Filter) bool {
	return s.intent.prefixes.Touches(filter) && s.Grant.Publish.Touches(filter)
}

// renewPermits follows the coming or going of a topic's schema.
func (b *Broker) renewPermits(name string) {
	for _, s := range b.intending.All() {
		if s.intends(name) {
			s.sendPermit()
		}
	}
}

// pauseIntent follows a Hold on a new topic, or the end of any hold. Such a Hold comes too late
// for a publisher that has a Permit, which would go on to other new topics until it lost all its credit.
func (s *Session) pauseIntent(paused bool) {
	if s.intent.paused != paused && !s.intent.prefixes.IsEmpty() {
		s.intent.paused = paused
		s.sendPermit()
	}
}

func (s *Session) dropIntent() {
	s.intent = intent{}
	s.broker.intending.Delete(s.ID)
}

// pairByIntent pairs the publisher with a subscription that its unread Registers might match, and
// reports whether the pair is new.
func (s *Session) pairByIntent(sub *subscription) bool {
	readable := slices.ContainsFunc(s.intent.prefixes.Allow, sub.session.Grant.Subscribe.Touches)
	return readable && slices.ContainsFunc(sub.spec.Filters, s.intendsSome) && s.broker.pair(s, sub, "")
}

// introduceByIntent follows the break of the publisher's connection.
func (s *Session) introduceByIntent() {
	b := s.broker
	if s.intent.prefixes.IsEmpty() {
		return
	}
	for key := range b.hub.Feeds() {
		if sub := b.subscription(key); sub != nil && s.pairByIntent(sub) {
			b.Cover("broker.introduced-by-intent")
			b.introduce(s, sub, false)
		}
	}
}

// pairWithAbsent pairs a subscription with the publishers that may still be going by a Permit from a broken connection.
func (b *Broker) pairWithAbsent(sub *subscription) {
	for _, s := range b.intending.All() {
		if s.conn == nil {
			s.pairByIntent(sub)
		}
	}
}
