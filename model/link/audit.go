package link

import "example.com/tandem/model/machine"

// Audit checks a link that some part has in its table.
func (l *Link) Audit(a *machine.Audit) {
	a.Conns = append(a.Conns, l.ID)
	a.Require(!l.closed, "a closed link is in no table")
	a.Require(l.awake || !l.open || !l.canSend(), "a link with something to send has asked to send it")
	a.Require(l.env.Armed(l.expiry()), "a link has an alarm for its peer's silence")
	a.Require(!l.open || l.env.Armed(l.nextHeartbeat()), "a link has an alarm for its next heartbeat")
	a.Require(len(l.control) <= maxControlBytes || !l.open && l.env.Armed(l.env.Now), "a link that has dropped a frame is about to close")
}

func (l *Link) canSend() bool {
	if l.scheduler == nil {
		return len(l.control) > 0 || l.sources.Len() > 0
	}
	_, ok := l.nextLevel()
	return ok || len(l.control) > 0 && !l.scheduler.levels[0].holdsControl
}

// Offered reports whether source is taking turns on the link.
func (l *Link) Offered(source Source) bool {
	sources := l.sourcesFor(source)
	for i := range sources.Len() {
		if *sources.At(i) == source {
			return true
		}
	}
	return false
}
