package mqtt

import (
	"slices"
	"strconv"
	"time"

	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
)

// judgeEnd requires what the session was owed. One that has ended was owed only the messages
// ahead of those that it had.
func (s *session) judgeEnd() {
	d, r := s.device, s.device.run
	for _, w := range r.writes {
		qos, brings := s.surelyBrings(w)
		if _, had := s.had[w]; had || s.perhapsHad[w] || !brings || w.expires || w.clears || w.topic == sharedTopic || !r.reachedBroker(w) {
			continue
		}
		latest := s.latest[stream{w.from, w.topic, w.qos, qos}]
		passedOver := latest != nil && latest.serial > w.serial && !w.resent
		// A full backlog misses messages, but must not leave its client connected and unaware.
		unaware := s.lastedToEnd() && s.visit.accepted < w.Begin
		if qos > 0 && w.qos > 0 && (s.lastedToEnd() || passedOver) && (unaware || !s.lasting || !r.excusedByBacklog()) {
			d.failf(atLeastOnce, "message %d on %q was acknowledged, and has not come", w.serial, w.topic)
		}
		if s.wasListening(w) && !s.hasChanged(w.topic, w.Begin) && !d.excusedByOwnPublishes(w) {
			d.failf(guarantee.NoMissedJoin, "message %d on %q was published after the SUBACK, and has not come", w.serial, w.topic)
		}
	}
	if s.lastedToEnd() {
		s.judgeValues()
		if len(s.unreleased) > 0 && !d.strayClean {
			d.failf(exactlyOnce, "the broker never releases %d messages, so their identifiers are spoilt", len(s.unreleased))
		}
	}
}

// travelTime is ample for a message to reach its subscribers when nothing fails.
const travelTime = time.Second / 2

// wasListening reports whether the session had one healthy connection all through a message's journey.
func (s *session) wasListening(w *write) bool {
	r, arrival := s.device.run, w.Begin+travelTime
	if w.resent {
		arrival = w.End + travelTime // The broker may have had only the last copy.
	}
	return r.plan.Backlog == 0 && slices.ContainsFunc(r.visits, func(v *visit) bool {
		return v.session == s && v.accepted < w.Begin && v.alive > arrival && r.calmUntil(arrival)
	})
}

// judgeValues requires, for each subscription, the value that a topic had or a later message that retains.
func (s *session) judgeValues() {
	d, r := s.device, s.device.run
	for _, sub := range s.subscriptions {
		if !sub.wantsValues || sub.ending.Begin != history.Never || sub.made.End == history.Never {
			continue
		}
		for _, w := range r.writes {
			if !w.retains || !sub.matches(w.topic) || s.values[w.topic] > sub.made.Begin || w.from == d && sub.Options.Has(packet.NoLocal) {
				continue
			}
			stored := s.lasting && sub.Options.QoS() > 0 && !sub.Options.Has(packet.RetainedIfNew)
			mayMiss := func(w *write) bool {
				return w == nil || w.clears || w.expires || w.large && d.SmallPackets || s.visit.accepted > sub.made.Begin && (!stored || w.qos == 0)
			}
			if slices.ContainsFunc(r.candidates(w.topic, history.Span{Begin: sub.made.Begin, End: history.Never}), mayMiss) {
				continue
			}
			if s.visit.accepted <= sub.made.Begin || !r.trial.Excuses(valueWithoutRoom, r.shortOfSpace) && !r.excusedByBacklog() {
				d.failf(lastValue, "the subscription to %q has not had the value of %q", sub.Pattern, w.topic)
			}
		}
	}
}

// judgeShare requires each message of a share that had a member throughout. At QoS 2 a message
// belongs to the first member that is given it, and so every member must have stayed.
func (r *run) judgeShare() {
	var stayers []*session
	allStayed := true
	for _, d := range r.devices {
		for _, s := range d.sessions {
			for _, sub := range s.subscriptions {
				if sub.Pattern == sharedFilter && s.lastedToEnd() && sub.ending.Begin == history.Never && !d.SmallPackets {
					stayers = append(stayers, s)
				} else if sub.Pattern == sharedFilter {
					allStayed = false
				}
			}
		}
	}
	for _, w := range r.writes {
		if w.topic != sharedTopic || len(w.shared) > 0 || w.expires || w.large || !w.confirmed || w.qos == 0 {
			continue
		}
		for _, s := range stayers {
			if qos, _ := s.surelyBrings(w); (qos == 1 || qos == packet.MaxQoS && allStayed) && !r.excusedByBacklog() {
				r.trial.Failf(atLeastOnce, "", "message %d was acknowledged, and no member of the share has had it", w.serial)
			}
		}
	}
}

// willDelay is how long after a visit's end its will is due, unless the session is ended first.
func (v *visit) willDelay() time.Duration {
	return min(time.Duration(v.device.WillDelay)*time.Second, v.device.expiry())
}

// returns returns the device's later visits.
func (r *run) returns(v *visit) []*visit {
	return slices.DeleteFunc(slices.Clone(r.visits), func(other *visit) bool { return other.device != v.device || other.Begin <= v.Begin })
}

func (r *run) judgeWill(p *packet.Publish) {
	const clockError = 50 * time.Millisecond
	serial, err := strconv.Atoi(string(p.Payload))
	if err != nil || serial >= len(r.visits) || string(p.Topic) != "will/"+r.visits[serial].device.name || !r.visits[serial].device.Will {
		r.trial.Failf(lastWill, "", "a will comes on %q that nobody made", p.Topic)
	}
	v := r.visits[serial]
	d, returns, earliest := v.device, r.returns(v), max(v.Begin, v.alive)+v.willDelay()-clockError
	ended := d.strayClean || slices.ContainsFunc(returns, func(next *visit) bool { return next.clean })
	v.wills++
	switch {
	case v.wills > 1:
		d.failf(lastWill, "the will of connection %d is published twice", serial)
	case v.farewell && !v.doomed && r.calmUntil(v.End+time.Second) && !slices.ContainsFunc(returns, func(next *visit) bool { return next.Begin < v.End+clockError }):
		d.failf(lastWill, "the will of connection %d is published after its DISCONNECT", serial)
	case r.Now() < earliest && !ended:
		d.failf(lastWill, "the will of connection %d is published %v early", serial, earliest-r.Now())
	case v.accepted != 0 && !ended && slices.ContainsFunc(returns, func(next *visit) bool { return next.resumed && next.accepted < earliest }):
		d.failf(lastWill, "the will of connection %d is published, though the device came back within its delay", serial)
	}
}

// judgeWills requires the will of each connection that was accepted, and ended without a farewell.
func (r *run) judgeWills() {
	for serial, v := range r.visits {
		d := v.device
		switch {
		case !d.Will || v.accepted == 0:
		case v.End == history.Never && v.wills > 0:
			d.failf(lastWill, "the will of connection %d is published, and that is still open", serial)
		case v.End == history.Never || v.farewell || v.wills > 0 || v.End > r.Now()-willsTime:
		case len(r.returns(v)) > 0 && (v.willDelay() > 0 || r.trial.Excuses(willWithoutRoom, r.shortOfSpace)):
			// The device came back within the delay, or was let in while there was no room for its will.
		case !r.excusedByBacklog():
			d.failf(lastWill, "connection %d ended without a DISCONNECT, and its will has not been published", serial)
		}
	}
}
