package retention

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
)

// serialKey is the attribute that names a message, since one that clears has no payload.
const serialKey = "n"

// write is one publish. Each topic has one writer, so the order of the calls is the topic's.
type write struct {
	// Span is that of the call.
	history.Span
	serial                  int
	topic                   string
	retains, clears, misfit bool
	expiry                  time.Duration
	confirmed, refused      bool
}

// lasting reports whether the write leaves a value that does not expire.
func (w *write) lasting() bool { return !w.clears && w.expiry == 0 }

func (r *run) publishAll(s step) {
	for i := range uint(s.More) + 1 {
		position := s.Topic
		if s.Spread {
			position += i
		}
		a := suite.At(r.writers, position)
		r.open++
		r.After(time.Duration(i)*time.Millisecond, func() { a.Do(func() { r.publish(a, suite.At(topics, position), s) }) })
	}
}

func (r *run) publish(a *app, name string, s step) {
	w := &write{
		Span: history.Span{Begin: r.Now(), End: history.Never}, serial: len(r.writes), topic: name,
		retains: s.Do != plain, clears: s.Do == clearValue,
	}
	r.writes = append(r.writes, w)
	m := &message.Message{Topic: name, Retain: w.retains, Attributes: map[string]string{serialKey: strconv.Itoa(w.serial)}}
	if s.Do == retain {
		w.expiry, w.misfit = s.For.Duration(), s.Misfit && name == checkedTopic && !r.plan.NoDisk
	}
	m.Payload, m.Expiry = w.payload(), w.expiry
	done := func(err error) {
		r.open--
		w.End, w.confirmed, w.refused = r.Now(), err == nil, err != nil && !errors.Is(err, durable.ErrInDoubt)
		if w.retains && !r.mayReturn(w, err) {
			r.trial.Failf(LastValue, a.Name(), "retained message %d on %q returns the error %v", w.serial, name, err)
		}
	}
	if w.retains {
		a.PublishConfirmed(m, r.Now(), durable.PublishOptions{}, func(result client.Result) { done(result.Err) })
	} else {
		a.Publish(m, func(_ uint64, err error) { done(err) })
	}
}

func (w *write) payload() []byte {
	switch {
	case w.clears:
		return nil
	case w.misfit:
		return fmt.Append(nil, "not ", w.serial)
	}
	return fmt.Append(nil, w.serial)
}

func (r *run) mayReturn(w *write, err error) bool {
	switch {
	case r.excusesRefusal(err):
		return true
	case r.plan.Secured && w.topic == forbiddenTopic:
		return errors.Is(err, message.ErrDenied)
	case w.misfit:
		return errors.Is(err, durable.ErrSchema)
	}
	return err == nil || errors.Is(err, message.ErrLimit) && r.limited() && !w.clears
}

// excusesRefusal reports whether a fault explains why the broker could not store something.
func (r *run) excusesRefusal(err error) bool {
	unavailable := errors.Is(err, durable.ErrUnavailable)
	return r.diskFault && (unavailable || errors.Is(err, durable.ErrDiskFull)) || r.plan.Cluster && r.calmAt > 0 && unavailable
}

// candidates returns the retained writes that may have been a topic's last at some moment of a
// span. The first is the last that was confirmed before it, or nil if there is none.
func (r *run) candidates(name string, span history.Span) []*write {
	found := []*write{nil}
	for _, w := range r.writes {
		switch {
		case w.topic != name || !w.retains || w.refused || w.Begin > span.End:
		case w.confirmed && w.End < span.Begin:
			found = []*write{w}
		default:
			found = append(found, w)
		}
	}
	return found
}

// hasValue reports whether the broker surely had a value for a topic all through a span.
func (r *run) hasValue(name string, span history.Span) bool {
	found := r.candidates(name, span)
	return !slices.ContainsFunc(found, func(w *write) bool { return w == nil || !w.lasting() }) && !r.forgottenSince(found[0].Begin)
}

// mayRepeat reports whether a write may have gone to a broker with no disk and then to the next.
func (r *run) mayRepeat(w *write) bool { return slices.ContainsFunc(r.forgotten, w.Overlaps) }

// judgeLimits looks at the values that a subscription to everything has had.
func (r *run) judgeLimits(s *subscription) {
	values, bytes := 0, 0
	for _, name := range topics {
		if t := s.topics[name]; t != nil && t.cost > 0 {
			values, bytes = values+1, bytes+t.cost
		}
	}
	live := &r.Config.Server.Live
	if values > live.RetainedValues || bytes > live.RetainedBytes || r.plan.Secured && r.plan.UserBytes > 0 && bytes > int(r.plan.UserBytes) {
		r.trial.Failf(LastValue, "", "the broker keeps %d values of %d bytes, which is over a limit", values, bytes)
	}
}
