package mqtt

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
)

func (d *device) takePublish(p *packet.Publish) {
	v, s := d.visit, d.session
	if alias := p.Properties.Number(packet.TopicAlias, 0); alias > uint32(d.Aliases) || len(p.Topic) == 0 && v.theirAliases[alias] == "" {
		d.failf(conforms, "a message has the alias %d", alias)
	} else if len(p.Topic) == 0 {
		p.Topic = []byte(v.theirAliases[alias])
	} else if alias > 0 {
		v.theirAliases[alias] = string(p.Topic)
	}
	if p.QoS > 0 {
		if v.unacknowledged[p.ID] || d.Window > 0 && len(v.unacknowledged) >= int(d.Window) {
			d.failf(conforms, "message %d comes while that identifier is in use, or beyond the window", p.ID)
		}
		v.unacknowledged[p.ID] = true
		d.acknowledge(packet.PUBACK+packet.Type(p.QoS-1), p.ID)
	}
	if p.QoS == packet.MaxQoS {
		if s.unreleased[p.ID] {
			return
		}
		s.unreleased[p.ID] = true
	}
	switch {
	case d == d.run.witness:
		d.run.judgeWill(p)
	case len(p.Payload) > 0:
		s.judge(p, d.run.writeOf(string(p.Topic), p.Payload, d.name))
	case !strings.HasPrefix(string(p.Topic), "r/"):
		d.failf(conforms, "an empty message comes on %q", p.Topic)
	default:
		s.values[string(p.Topic)] = d.run.trial.Now()
	}
}

func (d *device) takeRelease(p *packet.Ack) {
	delete(d.session.unreleased, p.ID)
	d.acknowledge(packet.PUBCOMP, p.ID)
}

func (d *device) acknowledge(t packet.Type, id uint16) {
	ack := packet.Ack{Type: t, ID: id}
	if d.withholding > 0 {
		d.visit.withheld = append(d.visit.withheld, ack)
		return
	}
	if t != packet.PUBREC {
		delete(d.visit.unacknowledged, id)
	}
	d.Send(ack.Append(nil, d.version))
}

// writeOf returns the message that has come, and fails unless somebody could have published it.
func (r *run) writeOf(name string, payload []byte, reader string) *write {
	number, _, _ := bytes.Cut(payload, []byte(" "))
	serial, err := strconv.Atoi(string(number))
	if err != nil || serial >= len(r.writes) || r.writes[serial].topic != name || !bytes.Equal(payload, r.writes[serial].payload()) {
		r.trial.Failf(conforms, reader, "a message comes on %q that nobody published there", name)
	}
	w := r.writes[serial]
	if w.refused && !w.resent || r.mustRefuse(w) && !r.trial.Excuses(schemasUnread, w.from == nil && w.qos == 0 && r.diskUnusable) {
		r.trial.Failf(conforms, reader, "message %d comes, which was or should have been refused", serial)
	}
	return w
}

func (s *session) judge(p *packet.Publish, w *write) {
	s.judgeTerms(p, w)
	switch {
	case w.topic == sharedTopic:
		s.judgeShared(p, w)
	case p.Retain:
		s.judgeValue(p, w)
	default:
		s.judgeLive(p, w)
	}
	if w.retains {
		s.values[w.topic] = s.device.run.trial.Now()
		if newest := s.newest[w.topic]; newest == nil || newest.serial < w.serial {
			s.newest[w.topic] = w
		}
	}
}

// judgeTerms checks that a subscription asks for the message as it has come.
func (s *session) judgeTerms(p *packet.Publish, w *write) {
	d := s.device
	subs := s.mayBring(w, p.Retain || w.topic == sharedTopic)
	some := func(test func(*subscription) bool) bool { return s.inherited || slices.ContainsFunc(subs, test) }
	switch {
	case d.run.plan.Secured && w.topic == secretTopic:
		d.failf(conforms, "message %d comes, which the user may not read", w.serial)
	case p.QoS > w.publishedQoS() || !some(func(sub *subscription) bool { return sub.Options.QoS() >= p.QoS }):
		d.failf(conforms, "message %d comes at QoS %d, which no subscription brings", w.serial, p.QoS)
	case w.from == d && !p.Retain && !s.hasChanged(w.topic, w.Begin) && !some(func(sub *subscription) bool { return !sub.Options.Has(packet.NoLocal) }):
		d.failf(conforms, "the device's own message %d comes in spite of No Local", w.serial)
	case p.Retain && !w.retains:
		d.failf(lastValue, "message %d comes as retained, and was not", w.serial)
	}
	if qos, brings := s.surelyBrings(w); brings && p.QoS < qos && !p.Retain && !s.hasChanged(w.topic, w.Begin) {
		d.failf(conforms, "message %d comes at QoS %d, and should at %d", w.serial, p.QoS, qos)
	}
	if d.version != packet.V5 {
		return
	}
	var forwarded packet.Properties
	for property := range p.Properties.All() {
		switch property.ID {
		case packet.SubscriptionID:
			if !some(func(sub *subscription) bool { return sub.identifier == property.Number }) {
				d.failf(conforms, "message %d has the subscription identifier %d", w.serial, property.Number)
			}
		case packet.TopicAlias, packet.MessageExpiry:
		default:
			forwarded = append(forwarded, property.Encoded...)
		}
	}
	if !bytes.Equal(forwarded, w.forwarded()) || p.Properties.Has(packet.MessageExpiry) != w.expires {
		d.failf(conforms, "message %d comes with the properties %x", w.serial, p.Properties)
	}
	if late := d.run.Now() - w.Begin - messageExpiry; w.expires && !p.Duplicate && !w.resent && late > time.Second/2 && len(d.run.faults) == 0 {
		d.failf(guarantee.NeverLate, "message %d comes %v after its expiry", w.serial, late)
	}
}

func (s *session) judgeLive(p *packet.Publish, w *write) {
	d, r := s.device, s.device.run
	if before, repeated := s.had[w]; repeated {
		if r.isSingle(w) && (before != 1 || p.QoS == 0 || p.QoS == 1 && !p.Duplicate) {
			d.failf(exactlyOnce, "message %d comes at QoS %d, and has come at QoS %d", w.serial, p.QoS, before)
		}
		s.had[w] = p.QoS
		return
	}
	s.had[w] = p.QoS
	key := stream{w.from, w.topic, w.qos, p.QoS}
	latest := s.latest[key]
	if latest == nil || latest.serial < w.serial {
		s.latest[key] = w
		return
	}
	if s.perhapsHad[w] {
		return
	}
	// A message that is sent again comes late to a subscriber that had no claim to the first, or
	// after a refusal of MQTT 5 that was lost with its connection.
	_, owed := s.surelyBrings(w)
	owed = owed && w.from != nil && p.QoS > 0 && !w.expires
	if r.isSingle(w) && !w.resent || owed && !r.trial.Excuses(refusalLost, r.shortOfSpace && w.from.version == packet.V5) && !r.excusedByBacklog() {
		d.failf(guarantee.Ordered, "message %d comes after %d", w.serial, latest.serial)
	}
}

// judgeValue takes a message that has the retain flag, which may be live if a subscription asks for that.
func (s *session) judgeValue(p *packet.Publish, w *write) {
	d := s.device
	subs := s.mayBring(w, true)
	if s.inherited || slices.ContainsFunc(subs, func(sub *subscription) bool { return sub.Options.Has(packet.RetainAsPublished) }) {
		s.perhapsHad[w] = true
		return
	}
	if !slices.ContainsFunc(subs, func(sub *subscription) bool { return !sub.Options.Has(packet.RetainedNever) }) {
		d.failf(lastValue, "value %d comes, and no subscription asks for values", w.serial)
	}
	downgraded := !slices.ContainsFunc(subs, func(sub *subscription) bool { return min(sub.Options.QoS(), w.qos) <= p.QoS })
	if downgraded && !p.Duplicate && !d.run.trial.Excuses(valueWithoutRoom, d.run.shortOfSpace) {
		d.failf(lastValue, "value %d comes at QoS %d, which is less than its subscription's", w.serial, p.QoS)
	}
	if w.resent || p.Duplicate {
		return
	}
	if newest := s.newest[w.topic]; newest != nil && newest.serial > w.serial && d.run.isSingle(newest) && newest.qos > 0 {
		d.failf(lastValue, "value %d comes after %d, which replaced it", w.serial, newest.serial)
	}
	if last := d.run.candidates(w.topic, history.Span{Begin: subs[0].made.Begin})[0]; last != nil && last.serial > w.serial {
		d.failf(lastValue, "value %d comes, though %d had replaced it before the subscription", w.serial, last.serial)
	}
}

// candidates returns the writes that may have been a topic's value at some moment of a span. The
// first is the last that was confirmed before it, or nil if there is none.
func (r *run) candidates(name string, span history.Span) []*write {
	found := []*write{nil}
	for _, w := range r.writes {
		switch {
		case w.topic != name || !w.retains:
		case w.confirmed && w.End < span.Begin:
			found = []*write{w}
		case w.Begin < span.End:
			found = append(found, w)
		}
	}
	return found
}

func (s *session) judgeShared(p *packet.Publish, w *write) {
	if s.device.run.isSingle(w) && slices.ContainsFunc(w.shared, func(before uint8) bool { return before != 1 || p.QoS == 0 }) {
		s.device.failf(exactlyOnce, "the share has message %d at QoS %d, and has had it at %v", w.serial, p.QoS, w.shared)
	}
	w.shared = append(w.shared, p.QoS)
}
