package circuit

import (
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
)

// urgentSegments numbers each urgency's segments apart. They have their places in the
// circuit's sequence too, by which they are acknowledged and resent. But relays let them
// pass the others, and the link is given each as soon as it has had those of the same urgency.
type urgentSegments struct {
	sent, read [message.MaxUrgency + 1]uint64
	// early holds the bodies that have passed one of their own urgency. Each is in outOfOrder too.
	early map[urgentKey][]byte

	expected message.Urgency
	lastSent machine.Time
}

type urgentKey struct {
	urgency message.Urgency
	number  uint64
}

// ExpectUrgency implements link.Carrier. An empty segment readies each link on the way.
func (c *circuit) ExpectUrgency(urgency message.Urgency) {
	c.urgent.expected = urgency
	c.pushData(urgency, nil)
}

// tickUrgent readies the links again after a heartbeat with nothing urgent, since the way may have changed.
func (c *circuit) tickUrgent() {
	if u := &c.urgent; u.expected > 0 && !c.link.Closed() && c.parent.env.Now.Sub(u.lastSent) >= c.parent.terms.Heartbeat {
		c.pushData(u.expected, nil)
	}
}

func (c *circuit) pushData(urgency message.Urgency, body []byte) {
	seg := segment{kind: ring.DataType(urgency), bulk: true, body: body}
	if urgency > 0 {
		seg.number = c.urgent.sent[urgency]
		c.urgent.sent[urgency]++
		c.urgent.lastSent = c.parent.env.Now
	}
	c.push(seg)
}

// takeUrgent is given an urgent segment when it arrives, and again at its turn in the sequence.
func (c *circuit) takeUrgent(seg segment) {
	u, urgency := &c.urgent, seg.kind.Urgency()
	at := urgentKey{urgency, seg.number}
	switch {
	case urgency == 0 || at.number < u.read[urgency]:
		return
	case at.number > u.read[urgency]:
		if u.early == nil {
			u.early = map[urgentKey][]byte{}
		}
		if len(u.early) < c.outOfOrder.Len() { // Only a peer that numbers its segments wrongly could have more.
			u.early[at] = seg.body
		}
		return
	}
	for body, found := seg.body, true; found; body, found = u.early[at] {
		delete(u.early, at)
		at.number++
		u.read[urgency] = at.number
		if len(body) > 0 && !c.link.Closed() {
			c.link.ReadAs(urgency)
			c.parent.owner.Received(c.link, body)
			c.link.ReadAs(0)
		}
	}
}
