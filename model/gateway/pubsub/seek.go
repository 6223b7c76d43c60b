package pubsub

import (
	"errors"
	"math"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/where"
	"example.com/tandem/model/wire"
)

// A seek may bring a subscription messages that it never had, from a snapshot of another or from
// its topic's history. So a seek replaces the whole backlog with copies from an archive:
//
//  1. The queue is unbound, and its record names the archive. New messages gather in the archive's tail.
//  2. The queue is purged, and the archive is copied into it.
//  3. Pub/Sub's publishers are held back while the queue is bound again and the last few messages
//     are copied, so that no message overtakes another or comes twice.
//
// Nothing is delivered meanwhile. After a crash or a failure, the seek begins again by itself.

const (
	// expiryMargin is how near to its end a message in a history must be for a seek not to rely on it.
	expiryMargin = time.Minute
	// seekRetry is the wait before a seek that has failed begins again.
	seekRetry = 2 * time.Second
)

// checkCopyable returns why a seek or a snapshot cannot begin, once it has the subscription's lock.
func (s *subscription) checkCopyable() error {
	if s.replaying() {
		return api.Errorf(api.Unavailable, "An earlier seek of the subscription has yet to finish.")
	}
	return s.checkAttached()
}

func (j *job) seek(call *api.Call) error {
	s, err := j.subscription(call.Name, j.caller.Grant, mayAdminister)
	if err != nil {
		return err
	}
	if (call.UnixNanos == nil) == (call.Other == "") {
		return invalid("A seek needs either a time or a snapshot.")
	}
	j.holding(&s.copying, func() error {
		if err := s.checkCopyable(); err != nil {
			return err
		}
		if call.UnixNanos != nil {
			j.seekToTime(s, *call.UnixNanos)
			return nil
		}
		r, err := j.snapshot(call.Other, mayInspect)
		if err != nil {
			return err
		}
		if r.Topic != s.Topic || r.Topic == api.DeletedTopic {
			return api.Errorf(api.FailedPrecondition, "The snapshot's topic is %s, and the subscription's is %s.", r.Topic, s.Topic)
		}
		j.env.Cover("pubsub.seek-to-snapshot")
		j.use(r.head, r.tail)
		j.replace(s, new(r.archive))
		return nil
	})
	return nil
}

func (j *job) seekToTime(s *subscription, since int64) {
	request := &durable.Manage{Operation: durable.SeekQueue, Name: s.queue.Config.Name, Target: durable.Target{Kind: durable.AtTime, UnixNanos: since}}
	if since >= j.env.Wall() && !s.queue.Config.KeepAcked {
		request.Target = durable.Target{Kind: durable.End}
		j.manage(request)
		return
	}
	histories := [...]string{s.history, orZero(j.topics[s.Topic]).history}
	var oldest [len(histories)]*durable.Peeked
	j.use(histories[:]...)
	for i, history := range histories {
		if history != "" {
			j.peek(history, 0, &oldest[i])
		}
	}
	j.do(func() {
		// The archive's tail is the history that goes back furthest, and its head is the backlog from before that.
		a, firstID, safeFrom := &archive{since: since}, uint64(math.MaxUint64), int64(0)
		for i, p := range oldest {
			if p != nil && p.ID < firstID {
				a.tail, firstID = histories[i], p.ID
				safeFrom = j.env.Wall() - int64(j.host.Catalog.Queue(a.tail).Config.Retention-expiryMargin)
			}
		}
		switch {
		case a.tail != "":
			j.env.Cover("pubsub.seek-in-history")
		case !s.hasCopies:
			j.manage(request)
			return
		case s.receives():
			a.tail = j.keepHidden("", s.Topic, "", maxRetention)
		default:
			a.tail = j.keepHidden("", "", "", maxRetention)
		}
		j.capture(s, a, func(id uint64, record *wire.Record) bool {
			return record.UnixNanos >= since && (id < firstID || record.UnixNanos < safeFrom)
		})
		j.replace(s, a)
	})
}

// replace adds the steps that make an archive the subscription's backlog.
func (j *job) replace(s *subscription, a *archive) {
	j.then(func() error {
		if j.host.Catalog.DiskLow() { // The subscription could not be drained to make room.
			return durable.ErrDiskFull
		}
		return nil
	})
	j.editDuringSeek(s, func(r *subscriptionRecord) { r.replay, r.hasCopies = *a, true })
	j.do(func() { j.refill(s) })
}

func (j *job) editDuringSeek(s *subscription, edit func(*subscriptionRecord)) {
	j.holding(&j.changing, func() error {
		j.editSubscription(s, edit)
		return s.checkAttached()
	})
}

// Tick implements machine.Part. It takes up a seek that was left unfinished.
func (s *subscription) Tick() {
	done := func(answer *api.Answer) {
		if answer.Error.Code != api.OK {
			s.env.Log(machine.Warn, "a seek could not be finished", "subscription", s.Name, "cause", answer.Error.Text)
			s.env.WakeAt(s.env.Now.Add(seekRetry))
		}
	}
	s.gateway.start(ownPeer(), done, func(j *job) error {
		j.holding(&s.copying, func() error {
			if a := s.replay; s.replaying() {
				s.env.Cover("pubsub.seek-resumed")
				a.ending = false
				j.replace(s, &a)
			}
			return nil
		})
		return nil
	})
}

func (j *job) refill(s *subscription) {
	a, queue := s.replay, s.queue.Config.Name
	filter, _ := where.Parse(s.Filter) // The queue has checked it.
	matches := func(_ uint64, record *wire.Record) bool {
		var m message.Message
		record.Fill(&m)
		return filter.Matches(m.Attributes)
	}
	tail := &copier{from: a.tail, to: queue, check: s.checkAttached, wanted: func(id uint64, record *wire.Record) bool {
		return id > a.lastID && record.UnixNanos >= a.since && matches(id, record)
	}}
	endPause := func() {}
	finish := func(r *subscriptionRecord) { r.replay = archive{} }
	j.rescue = func(cause error) {
		endPause()
		s.env.WakeAt(s.env.Now.Add(seekRetry))
		if errors.Is(cause, durable.ErrQueueFull) { // Only consuming can make room, so the seek must stop short.
			j.editDuringSeek(s, finish)
		}
	}
	j.use(a.head, a.tail)
	j.then(s.checkAttached)
	j.manage(&durable.Manage{Operation: durable.PurgeQueue, Name: queue})
	j.copy(&copier{from: a.head, to: queue, check: s.checkAttached, wanted: matches})
	j.copy(tail)
	j.copy(tail) // What arrived during a long copy would make for a long pause.
	j.do(func() { endPause = j.pauseTopic(s.Topic) })
	j.editDuringSeek(s, func(r *subscriptionRecord) { r.replay.ending = true })
	j.copy(tail)
	j.editDuringSeek(s, finish)
	j.do(func() { endPause() })
}
