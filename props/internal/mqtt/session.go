package mqtt

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
)

// session is what a device knows of one of its sessions.
type session struct {
	device *device
	// visit is its latest connection.
	visit *visit
	// lasting says that it outlasts its connection. inherited says that it may be older than the device knows.
	lasting, inherited bool

	// unanswered is the device's messages, and unreleased the identifiers of the broker's of QoS 2.
	unanswered []*write
	unreleased map[uint16]bool

	subscriptions []*subscription
	// had has the QoS at which each message last came, other than as a retained value.
	had map[*write]uint8
	// perhapsHad is those that came with the retain flag, and may have been live.
	perhapsHad map[*write]bool
	// latest is the newest message of each stream, and newest the last that retains on each topic.
	latest map[stream]*write
	newest map[string]*write
	// values is when each topic's retained message last came.
	values map[string]history.Time
}

// stream is messages that must come in order.
type stream struct {
	from                    *device
	topic                   string
	publishedAt, receivedAt uint8
}

// subscription is a filter with certain options.
type subscription struct {
	packet.Filter
	identifier uint32
	// made is the first SUBSCRIBE, and ending the request that replaced or removed it.
	made, ending history.Span
	// wantsValues says that it surely asked for the retained values.
	wantsValues bool
}

// request is a SUBSCRIBE or an UNSUBSCRIBE.
type request struct {
	removes bool
	filters []packet.Filter
	id      uint16
}

func (d *device) beginSession(inherited bool) {
	s := &session{
		device: d, inherited: inherited, lasting: d.Stored && (d.version == packet.V5 || !d.visit.clean),
		unreleased: map[uint16]bool{}, had: map[*write]uint8{}, perhapsHad: map[*write]bool{},
		latest: map[stream]*write{}, newest: map[string]*write{}, values: map[string]history.Time{},
	}
	// What an earlier session subscribed to is asked for again, as a client's program would.
	if last := d.session; last != nil {
		for _, sub := range last.subscriptions {
			if sub.ending.Begin == history.Never {
				d.requests = append(d.requests, &request{filters: []packet.Filter{sub.Filter}})
			}
		}
	}
	d.session, d.sessions = s, append(d.sessions, s)
}

func (r *run) newRequest(d *device, s step) *request {
	filter := packet.Filter{Pattern: suite.At(filters, s.Topic), Options: packet.Options(s.QoS % 3)}
	if options := s.Options & (packet.NoLocal | packet.RetainAsPublished | packet.RetainedIfNew | packet.RetainedNever); d.version == packet.V5 && !options.Has(packet.RetainedIfNew|packet.RetainedNever) {
		filter.Options |= options
	}
	if filter.Pattern == sharedFilter {
		filter.Options = packet.Options(r.plan.ShareQoS % 3)
	}
	q := &request{removes: s.Do == unsubscribe, filters: []packet.Filter{filter}}
	for i := range s.More {
		q.filters = append(q.filters, packet.Filter{Pattern: fmt.Sprint("quiet/", i), Options: packet.Options(i % 3)})
	}
	return q
}

func (d *device) change(q *request) {
	d.requests = append(d.requests, q)
	d.sendWaiting()
}

// identifierOf gives some subscriptions an identifier, which follows from their filter and options.
func (d *device) identifierOf(q *request) uint32 {
	if f := q.filters[0]; d.version == packet.V5 && !q.removes && len(f.Pattern)%2 == 1 {
		return uint32(len(f.Pattern))<<8 | uint32(f.Options)
	}
	return 0
}

func (d *device) sendRequest() {
	q, s, now := d.request, d.session, d.run.trial.Now()
	q.id = d.newID() | 1<<15 // The lower identifiers are for messages.
	p := packet.Subscribe{Type: packet.SUBSCRIBE, ID: q.id, Filters: q.filters}
	if q.removes {
		p.Type = packet.UNSUBSCRIBE
	}
	if identifier := d.identifierOf(q); identifier != 0 {
		p.Properties = p.Properties.AppendNumber(packet.SubscriptionID, identifier)
	}
	d.Send(p.Append(nil, d.version))

	// Only the first filter of a request ever matches anything.
	f, isNew, repeated := q.filters[0], !s.inherited, false
	for _, sub := range s.subscriptions {
		if sub.Pattern != f.Pattern || sub.ending.End != history.Never {
			continue
		}
		isNew = false
		if !q.removes && sub.Filter == f && sub.ending.Begin == history.Never {
			repeated = true
		} else {
			sub.ending.Begin = min(sub.ending.Begin, now)
		}
	}
	if !q.removes && !repeated {
		s.subscriptions = append(s.subscriptions, &subscription{
			Filter: f, identifier: d.identifierOf(q), made: history.Span{Begin: now, End: history.Never}, ending: history.Span{Begin: history.Never, End: history.Never},
			wantsValues: !f.Options.Has(packet.RetainedNever) && (isNew || !f.Options.Has(packet.RetainedIfNew)),
		})
	}
}

func (d *device) takeSuback(p *packet.Suback) {
	q, r := d.request, d.run
	if q == nil || p.ID != q.id || len(p.Reasons) != len(q.filters) && (!q.removes || d.version == packet.V5) {
		d.failf(conforms, "%v %d does not answer a request", p.Type, p.ID)
	}
	d.request = nil
	f, now := q.filters[0], r.trial.Now()
	refused := len(p.Reasons) > 0 && p.Reasons[0].Failed()
	mustRefuse := !q.removes && (strings.HasSuffix(f.Pattern, "/bad") || r.plan.Secured && f.Pattern == secretTopic)
	if refused != mustRefuse && (!refused || len(r.faults) == 0) || !q.removes && !refused && uint8(p.Reasons[0]) != f.Options.QoS() {
		d.failf(conforms, "%v gives %q the codes %x", p.Type, f.Pattern, p.Reasons)
	}
	for _, sub := range d.session.subscriptions {
		switch {
		case sub.Pattern != f.Pattern || sub.ending.End != history.Never:
		case refused && mustRefuse:
			sub.ending = history.Span{Begin: sub.made.Begin, End: sub.made.Begin}
		case refused:
		case sub.ending.Begin != history.Never:
			sub.ending.End = now
		default:
			sub.made.End = min(sub.made.End, now)
		}
	}
}

func (sub *subscription) matches(name string) bool {
	if sub.Pattern == sharedFilter {
		return name == sharedTopic
	}
	return topic.Filter{Pattern: sub.Pattern}.Matches(name)
}

// mayBring returns the subscriptions that may have brought a message.
func (s *session) mayBring(w *write, asValue bool) (found []*subscription) {
	for _, sub := range s.subscriptions {
		if sub.matches(w.topic) && (asValue || sub.ending.End > w.Begin) && sub.ending.End > sub.made.Begin {
			found = append(found, sub)
		}
	}
	return found
}

// surelyBrings returns the highest QoS of the subscriptions that were in effect from before a
// message was published until the end of the session, or false if there are none.
func (s *session) surelyBrings(w *write) (qos uint8, brings bool) {
	d := s.device
	if d.run.plan.Secured && w.topic == secretTopic || d.SmallPackets && w.large {
		return 0, false
	}
	for _, sub := range s.subscriptions {
		if sub.matches(w.topic) && sub.made.End < w.Begin && sub.ending.Begin == history.Never && (w.from != d || !sub.Options.Has(packet.NoLocal)) {
			qos, brings = max(qos, min(sub.Options.QoS(), w.publishedQoS())), true
		}
	}
	return qos, brings
}

// lastedToEnd reports whether the session's device is still connected to it.
func (s *session) lastedToEnd() bool { return s == s.device.session && s.device.connected() }

// hasChanged reports whether any subscription that matches a topic has been made or ended since a time.
func (s *session) hasChanged(name string, since history.Time) bool {
	return slices.ContainsFunc(s.subscriptions, func(sub *subscription) bool {
		return sub.matches(name) && (sub.made.End > since || sub.ending.Begin != history.Never && sub.ending.End > since)
	})
}
