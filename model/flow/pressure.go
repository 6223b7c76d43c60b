package flow

// Pressure is how hard a route's subscribers push back.
type Pressure uint8

// The degrees of pressure.
const (
	// Free lets the publisher go on.
	Free Pressure = iota
	// Held stops the publisher on this route.
	Held
	// Overrun stops the publisher on all its routes.
	Overrun
)

// Pressure returns the greatest pressure that any of route's feeds exerts. A group exerts
// that of the member who would be given the next message.
func (h *Hub) Pressure(route *Route) Pressure {
	pressure := Free
	for _, feed := range h.Targets(route) {
		if feed.group == nil {
			pressure = max(pressure, feed.pressure(route.Stream))
		}
	}
	for _, members := range route.groups {
		pressure = max(pressure, choose(members, route.Stream).pressure(route.Stream))
	}
	return pressure
}

func (f *Feed) pressure(stream *Stream) Pressure {
	switch {
	case !f.Holds(stream):
		return Free
	case f.laneFor(stream).overrun():
		return Overrun
	default:
		return Held
	}
}

// SetNeverWaits changes whether a stream waits, also for its batches in the hub's feeds and in uplink.
func (h *Hub) SetNeverWaits(route *Route, uplink *Feed, neverWaits bool) {
	if route.NeverWaits == neverWaits {
		return
	}
	route.NeverWaits, h.relieved = neverWaits, true
	if route.Next == 0 {
		return
	}
	uplink.recount(route.Stream)
	for _, feed := range h.feeds.All() {
		feed.recount(route.Stream)
	}
}

func (f *Feed) recount(stream *Stream) {
	if int(stream.Urgency) < len(f.lanes) {
		f.lanes[stream.Urgency].backlog.KeepOnly(everyStream)
	} else {
		f.lanes[0].backlog.KeepOnly(everyStream)
	}
	f.checkStall()
}
