package guarantee

import (
	"fmt"

	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// stream is what one subscription had of one publisher's messages on one topic.
type stream struct {
	reader    *reader
	publisher *publisher
	topic     string
	published []*history.Publish
	// seen holds the messages and the gaps.
	seen []*history.Seen
	// losses are the messages that were owed and never came.
	losses []loss
}

// loss is a message that was published while a filter for it was in effect, and
// was still missing when a later one came or the run ended.
type loss struct {
	*stream
	message *history.Publish
	// since is when the filter took effect, and shownAt when the loss showed.
	since, shownAt history.Time
	// gaps is how many messages the stream's gaps had counted by then.
	gaps uint64
	// last says that no later message came.
	last bool
	// previous is the last message to come before it under that filter, or nil.
	previous *history.Publish
}

func (e *indexed) streamsOf(r *reader) (streams []*stream) {
	type key struct {
		publisher message.PeerID
		topic     string
	}
	seen := map[key][]*history.Seen{}
	for i := range r.Seen {
		s := &r.Seen[i]
		k := key{s.ID.Publisher, s.Topic}
		if !s.IsMessage() {
			k = key{s.Event.Peer, s.Event.Topic}
		}
		if s.IsMessage() || s.Event.Kind == message.Gap && s.Event.Cause == "" {
			seen[k] = append(seen[k], s)
		}
	}
	for _, client := range e.Clients {
		p := e.publishers[client.ID]
		for _, name := range p.topics {
			s := &stream{reader: r, publisher: p, topic: name, published: p.byTopic[name], seen: seen[key{p.ID, name}]}
			if r.Group == "" { // What a group is owed is one-member's concern.
				s.findLosses(e.End)
			}
			streams = append(streams, s)
		}
	}
	return streams
}

func (s *stream) findLosses(end history.Time) {
	covered, rest := s.reader.surelySubscribed(s.topic), s.published
	next := loss{stream: s}
	skipTo := func(sequence uint64, at history.Time) {
		for ; len(rest) > 0 && rest[0].Sequence < sequence; rest = rest[1:] {
			filter, owed := enclosing(covered, span{Begin: rest[0].Begin, End: at})
			if !owed || rest[0].Outcome != history.OK {
				continue
			}
			l := next
			l.message, l.since, l.shownAt = rest[0], filter.Begin, at
			if l.previous != nil && l.previous.Begin < filter.Begin {
				l.previous = nil
			}
			s.losses = append(s.losses, l)
		}
	}
	for _, seen := range s.seen {
		if !seen.IsMessage() {
			next.gaps += seen.Event.Count
			continue
		}
		skipTo(seen.ID.Sequence, seen.At)
		if len(rest) > 0 && rest[0].Sequence == seen.ID.Sequence {
			next.previous, rest = rest[0], rest[1:]
		}
	}
	next.last = true
	skipTo(^uint64(0), end)
}

// uncounted returns the first loss that concerns the caller, that has no exemption, and that
// the gaps cannot stand for, or nil. A gap has a count but no position, except that it
// comes ahead of the messages that followed those which it counts.
func (e *indexed) uncounted(concerns func(*loss) bool, exemption func(*loss) Exemption) *loss {
	for _, r := range e.readers {
		for _, s := range r.streams {
			var all, owed uint64
			for i := range s.losses {
				l := &s.losses[i]
				if !concerns(l) {
					continue
				}
				all++
				if x := exemption(l); x != none {
					e.Excuses(x, all > l.gaps)
					continue
				}
				owed++
				if owed > l.gaps {
					return l
				}
			}
		}
	}
	return nil
}

func noExemption(*loss) Exemption { return none }

// violates returns the violation that the loss is, for the reason given.
func (l *loss) violates(name, reason string) *Violation {
	return Violated(name, l.shownAt, l.reader.client.Name, "%s never got %s, %s",
		l.reader.Name, describe(l.publisher.Name, l.message.Sequence, l.topic), reason)
}

func describe(publisher string, sequence uint64, topic string) string {
	return fmt.Sprintf("message %d of %s on %q", sequence, publisher, topic)
}
