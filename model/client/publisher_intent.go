package client

import (
	"cmp"
	"slices"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// topicsBeforeIntent is how many new topics, each within a heartbeat of the last, make a
// publisher ask for a Permit.
const topicsBeforeIntent = 16

// intent spares a publisher of many topics the round trip for each, in routing mode. It tells
// the broker how the new topics begin, and the broker's Permit says which of those may be
// used as soon as their Register has been sent. The zero value is no intent.
//
// If the connection breaks, every subscription within the prefixes is interrupted. So each
// prefix is the longest that covers its topics, and all are given up a heartbeat after the last new topic.
type intent struct {
	prefixes []string
	// topics counts the new topics, up to topicsBeforeIntent, and endsAt is a heartbeat after the last.
	topics int
	endsAt machine.Time
	// first is the number of the first Intend, or zero if none has been sent.
	first uint64
	// within is the last Permit's, if permitted is set.
	within    access.Bounds
	permitted bool
}

// permits reports whether a topic may be published on before the broker has answered its Register.
func (i *intent) permits(name string) bool { return i.permitted && i.within.Permits(name) }

// noteNewTopic follows each registration that a publish begins. The topics that begin with $ are
// left out, since they are those of replies, each of which has a subscriber of its own.
func (p *publisher) noteNewTopic(name string) {
	i := &p.intent
	if p.mode != message.Routing || !p.features.ManyTopics() || p.session.state != ready || strings.HasPrefix(name, "$") {
		return
	}
	i.topics, i.endsAt = min(i.topics+1, topicsBeforeIntent), p.Now.Add(p.terms.Heartbeat)
	if widened := i.cover(name); i.topics >= p.Limit(topicsBeforeIntent) && (widened || i.first == 0) {
		p.lastIntend++
		i.first = cmp.Or(i.first, p.lastIntend)
		p.session.conn.Send(&wire.Intend{Number: p.lastIntend, Prefixes: i.prefixes})
	}
}

// cover makes the prefixes cover a topic, and reports whether they had to change. Topics with
// the same first level share one prefix, which ends where they differ.
func (i *intent) cover(name string) (widened bool) {
	if slices.ContainsFunc(i.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		return false
	}
	for at, prefix := range i.prefixes {
		if common := commonLevels(prefix, name); common != "" {
			i.prefixes[at] = common
			return true
		}
	}
	i.prefixes = append(i.prefixes, strings.Clone(commonLevels(name, name)))
	if len(i.prefixes) > wire.MaxPrefixes {
		i.prefixes = []string{""}
	}
	return true
}

// commonLevels returns the longest start of both that ends with a separator, in any dialect.
func commonLevels(a, b string) string {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return a[:strings.LastIndexAny(a[:n], "/.")+1]
}

// handlePermit ignores one that belongs to an intent which has ended.
func (p *publisher) handlePermit(frame *wire.Permit) {
	if i := &p.intent; i.first != 0 && frame.Number >= i.first {
		i.within, i.permitted = frame.Within, true
	}
}

// tickIntent sets no alarm, because heartbeats bring Ticks often enough.
func (p *publisher) tickIntent() {
	if i := &p.intent; i.topics > 0 && p.Now >= i.endsAt {
		if i.first != 0 {
			p.session.conn.Send(&wire.Intend{})
		}
		*i = intent{}
	}
}
