package predict

import (
	"math"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/sim/explain"
	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/tally"
)

const (
	// headStart is how early the lab's publishers wake.
	headStart = 100 * time.Microsecond
	// loneWrites is how many messages of a burst the real client writes one by one.
	loneWrites = 3
)

// stream is a publisher's place in its schedule.
type stream struct {
	scenario.Stream
	host     *host
	topic    *tally.Topic
	schedule *scenario.Schedule
	next     int // the message to send next, which is in the schedule's burst
	// heldBack says that the client has no room for that message. The host's other streams go on.
	heldBack bool
}

// publish sends what is due.
func (a *application) publish() { a.publishAfter(0) }

// publishAfter goes on from so many messages in a row. As on real sockets, the
// first few are each written at once, and those that follow share their writes.
func (a *application) publishAfter(written int) {
	if written == loneWrites {
		a.send(math.MaxInt)
	} else if a.send(1) {
		a.Drain()
		a.Do(func() { a.publishAfter(written + 1) })
	}
}

// send publishes up to count messages in the order of their times, and reports whether more are due.
func (a *application) send(count int) bool {
	r := a.run
	for now := r.Now(); r.err == nil; {
		s := a.earliest()
		switch {
		case s == nil:
			return false
		case r.start+s.schedule.Due > r.Now():
			a.sleepUntil(r.start + s.schedule.Due)
			return false
		case count == 0:
			return true
		}
		if cost, taken := a.offer(s, now); taken {
			a.Spend(cost)
			now += cost
			count--
		} else {
			s.heldBack = true
		}
	}
	return false
}

// earliest returns the stream whose turn comes next, or nil. Of two that are due together it is the file's first.
func (a *application) earliest() (next *stream) {
	for _, s := range a.host.streams {
		if !s.heldBack && !s.schedule.Over() && (next == nil || s.schedule.Due < next.schedule.Due) {
			next = s
		}
	}
	return next
}

// offer gives the client a stream's next message, and returns what that cost if the client took it.
func (a *application) offer(s *stream, now time.Duration) (cost time.Duration, taken bool) {
	r := a.run
	record := sent{stamp: r.messages.stamp(now), stream: s, index: s.next, due: s.schedule.Due, at: now - r.start}
	m := message.Message{Topic: s.Topic, Payload: r.messages.payload(s.Size(s.next), record.stamp), Expiry: s.Expiry, Retain: s.Retain}
	var journey *explain.Journey
	var err error
	switch s.Call {
	case scenario.Publish:
		_, _, err = a.Model.Publish(a.Now(), &m, record.stamp)
	case scenario.Confirm:
		err = a.confirm(&m, record, func() { journey.Confirmed(r.Now()) })
	case scenario.Request:
		a.request(m, record)
	}
	if !a.proceed(err) {
		return 0, false
	}
	if r.options.Explain && r.tracer.Follows(s.topic.Index) {
		journey = r.tracer.Published(a.Process, m.Payload, record.stamp, r.start+record.due, s.Call == scenario.Confirm)
	}
	r.messages.sent, r.lastMove = append(r.messages.sent, record), now
	s.next++
	if s.next == s.schedule.End {
		s.schedule.Advance()
	}
	if r.options.Explain && (record.index == 0 || s.schedule.Over()) {
		r.tracer.Active(s.topic.Index)
	}
	return a.costOf(m.Payload), true
}

// confirm starts a confirmed publish, and calls confirmed if it succeeds.
func (a *application) confirm(m *message.Message, record sent, confirmed func()) (refusal error) {
	r := a.run
	call := a.PublishConfirmed(m, time.Duration(record.stamp), durable.PublishOptions{}, func(result client.Result) {
		if result.Call == 0 {
			refusal = result.Err
			return
		}
		r.unconfirmed--
		if result.Err == nil {
			a.Spend(r.options.Calibration.Message)
			r.tally.Confirm(record.stream.Topic, r.Now()-r.start-record.due)
			confirmed()
		}
	})
	if call != 0 {
		r.unconfirmed++
	}
	return refusal
}

// request sends a request, which is lost unless a reply comes before its expiry.
func (a *application) request(m message.Message, record sent) {
	r, topic := a.run, record.stream.topic
	m.Payload = slices.Clone(m.Payload) // The client keeps a request that has to wait.
	call := a.Call(client.Call{Op: client.OpRequest, Message: &m, UnixNanos: record.stamp}, func(result client.Result) {
		if result.Err != nil {
			r.tally.Report(topic.Name, 1)
			r.noteProgress(topic)
			return
		}
		cost := r.options.Calibration.Message
		a.Spend(cost)
		a.deliver(&record, r.Now()+cost, r.tracer.Taken(a.Process, result.Reply, r.Now()+cost))
	})
	a.After(record.stream.Expiry, func() { a.Model.Cancel(a.Now(), call) })
}

// sleepUntil wakes early and spins, as a punctual sender has to.
func (a *application) sleepUntil(due time.Duration) {
	if a.sleeping && a.alarm <= due {
		return
	}
	r, costs := a.run, &a.run.options.Calibration
	a.alarm, a.sleeping = due, true
	r.At(max(r.Now(), due-max(headStart, costs.Wake+costs.Resume)), func() {
		a.Do(func() {
			if !a.sleeping || a.alarm != due {
				return // An earlier alarm has taken its place.
			}
			a.SpinUntil(due)
			r.tracer.Spun(a.Process, due-r.Now())
			a.Do(func() {
				a.sleeping = false
				a.publish()
			})
		})
	})
}
