package flow

import "example.com/tandem/model/access"

// Restrict changes the topics that the feed may carry, and discards what it holds on any
// others. No mark is left, since the subscriber may not hear of those topics.
func (f *Feed) Restrict(within access.Bounds) {
	if within.Equal(f.Spec.Within) {
		return
	}
	f.Spec.Within, f.restricted = within, true
	f.hub.generation++
	f.discardForbidden()
}

// discardForbidden spares the batches that the present channel has sent, so it is
// called again for the next channel.
func (f *Feed) discardForbidden() {
	if f.restricted {
		f.Discard(func(s *Stream) bool { return f.Spec.Within.Permits(s.Topic) })
		f.restricted = f.Attached() && f.InFlight()
	}
}
