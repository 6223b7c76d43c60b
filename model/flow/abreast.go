package flow

// On the ring, feeds that send a run at the same moment share one packet, and a
// feed that sends it later needs a copy of its own. So a Block feed there does
// not let a queue form behind its credit: it holds publishers back as soon as
// another run could not leave at once, and all such feeds stay abreast.

// wouldLag reports whether a run pushed now would fall behind its other copies.
func (f *Feed) wouldLag() bool {
	ch := &f.channel
	if ch.link == nil || ch.link.Carrier() == nil {
		return false
	}
	waiting := f.backlog.Bytes()
	return ch.sent+uint64(waiting) >= ch.limit || f.flightBytes+waiting >= f.flightLimit
}
