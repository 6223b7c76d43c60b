package mqtt

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
)

const (
	messageExpiry = time.Second
	// serialName is the user property that names a message whose payload is empty.
	serialName = "serial"
)

// write is one message.
type write struct {
	// Span is from its first sending until its acknowledgement.
	history.Span
	serial int
	// from is nil for a native client's.
	from  *device
	visit *visit
	topic string
	qos   uint8

	retains, clears, properties, expires, large bool
	// resent says that it has been sent again, and confirmed and refused what the answer was.
	resent, confirmed, refused bool
	// shared has the QoS of each time that a member of the share has had it.
	shared []uint8

	id       uint16
	released bool
}

func (r *run) publish(d *device, s step, position int) {
	w := &write{from: d, topic: suite.At(topics, s.Topic), qos: s.QoS % 3, properties: s.Properties, expires: s.Expires, large: s.Large}
	switch s.Do {
	case publishNative:
		w.from = nil
		r.native.publish(w)
		return
	case retain, clearValue:
		w.topic, w.retains, w.clears = fmt.Sprintf("r/%s/%d", d.name, (int(s.Topic%3)+position)%3), true, s.Do == clearValue
	}
	if d.version != packet.V5 {
		w.properties, w.expires = false, false
		if r.mustRefuse(w) && d.Stored {
			w.qos = 0 // The device could only be told by a close, and would send it again for ever.
		}
	}
	d.waiting = append(d.waiting, w)
	d.sendWaiting()
}

func (r *run) begin(w *write) {
	w.serial, w.Span = len(r.writes), history.Span{Begin: r.trial.Now(), End: history.Never}
	r.writes = append(r.writes, w)
}

// payload is a number, and so fits checkedTopic's schema, unless it is large.
func (w *write) payload() []byte {
	switch {
	case w.clears:
		return nil
	case w.large:
		return append(fmt.Append(nil, w.serial, " "), bytes.Repeat([]byte("x"), 10<<10)...)
	}
	return fmt.Append(nil, w.serial)
}

func (r *run) mustRefuse(w *write) bool {
	return w.from != nil && r.plan.Secured && w.topic == forbiddenTopic || w.topic == checkedTopic && w.large
}

// forwarded returns the properties that must reach a subscriber.
func (w *write) forwarded() (p packet.Properties) {
	if !w.properties {
		return nil
	}
	p = p.AppendText(packet.ContentType, "text/plain").AppendText(packet.ResponseTopic, "answers").AppendText(packet.CorrelationData, "\xff")
	if w.from != nil {
		p = p.AppendNumber(packet.PayloadFormat, 1).AppendUser(serialName, "an earlier value")
	}
	return p.AppendUser(serialName, strconv.Itoa(w.serial))
}

// isSingle reports whether the broker has been given the message only once, as far as MQTT can tell.
// A native client sends a new broker the plain messages that the last did not confirm.
func (r *run) isSingle(w *write) bool {
	if w.from == nil {
		return w.qos > 0 || len(r.faults) == 0
	}
	return !w.resent || w.qos == packet.MaxQoS && !w.from.strayClean
}

// publishedQoS is the most at which the message can be delivered.
func (w *write) publishedQoS() uint8 {
	if w.from == nil {
		return packet.MaxQoS
	}
	return w.qos
}

func (d *device) sendFirst(w *write) {
	d.run.begin(w)
	w.visit = d.visit
	if w.qos > 0 {
		w.id = d.session.freeID()
		d.session.unanswered = append(d.session.unanswered, w)
	}
	d.sendWrite(w)
}

// freeID returns the lowest, so that identifiers are used again as early as the standards allow.
func (s *session) freeID() (id uint16) {
	for id = 1; slices.ContainsFunc(s.unanswered, func(w *write) bool { return w.id == id }); id++ {
	}
	return id
}

func (d *device) sendWrite(w *write) {
	p := packet.Publish{Topic: []byte(w.topic), QoS: w.qos, Retain: w.retains, Duplicate: w.resent, ID: w.id, Properties: w.forwarded(), Payload: w.payload()}
	d.visit.doomed = d.visit.doomed || w.qos > 0 && d.version != packet.V5 && d.run.mustRefuse(w)
	if w.expires {
		p.Properties = p.Properties.AppendNumber(packet.MessageExpiry, uint32(messageExpiry/time.Second))
	}
	if v := d.visit; d.Aliases > 0 {
		if slices.Contains(v.ourAliases, w.topic) {
			p.Topic = nil
		} else {
			v.ourAliases = append(v.ourAliases, w.topic)
		}
		p.Properties = p.Properties.AppendNumber(packet.TopicAlias, uint32(slices.Index(v.ourAliases, w.topic)+1))
	}
	d.Send(p.Append(nil, d.version))
}

func (d *device) resend() {
	for _, w := range d.session.unanswered {
		if w.released {
			d.Send((&packet.Ack{Type: packet.PUBREL, ID: w.id}).Append(nil, d.version))
		} else {
			w.resent = true
			d.sendWrite(w)
		}
	}
}

func (d *device) takeAnswer(p *packet.Ack) {
	r, s := d.run, d.session
	awaits := func(w *write) bool {
		return p.Type == packet.PUBACK && w.qos == 1 || w.qos == packet.MaxQoS && p.Type != packet.PUBACK && w.released == (p.Type == packet.PUBCOMP)
	}
	i := slices.IndexFunc(s.unanswered, awaits)
	if i < 0 || s.unanswered[i].id != p.ID {
		d.failf(guarantee.Ordered, "%v %d does not answer the oldest message that awaits one", p.Type, p.ID)
	}
	w := s.unanswered[i]
	if p.Type != packet.PUBCOMP {
		w.End, w.confirmed, w.refused = r.trial.Now(), !p.Reason.Failed(), p.Reason.Failed()
		if w.refused != r.mustRefuse(w) && (w.confirmed || len(r.faults) == 0) {
			d.failf(conforms, "message %d on %q is answered with %#x %s", w.serial, w.topic, p.Reason, p.Properties.Text(packet.ReasonString))
		}
	}
	if p.Type == packet.PUBREC && w.confirmed {
		w.released = true
		d.Send((&packet.Ack{Type: packet.PUBREL, ID: p.ID}).Append(nil, d.version))
	} else {
		s.unanswered = slices.Delete(s.unanswered, i, i+1)
	}
}

// reachedBroker reports whether the message was surely published.
func (r *run) reachedBroker(w *write) bool {
	if w.qos > 0 {
		return w.confirmed
	}
	return r.calmUntil(w.Begin+travelTime) && !r.mustRefuse(w) && (w.from == nil && w.confirmed || w.from != nil && (w.visit.alive > w.Begin || w.visit.farewell))
}
