package pubsub

import (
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
// Nothing is delivered meanwhile. After a crash the next gateway begins again at step 2.

// expiryMargin is how near to its end a message in a history must be for a seek not to rely on it.
const expiryMargin = time.Minute

func (j *job) seek(call *api.Call) error {
	s, err := j.subscription(call.Name, j.caller.Grant, mayAdminister)
	if err != nil {
		return err
	}
	if (call.UnixNanos == nil) == (call.Other == "") {
		return invalid("A seek needs either a time or a snapshot.")
	}
	j.holding(&s.copying, func() error {
		if err := s.checkAttached(); err != nil {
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
	j.holding(&j.changing, func() error {
		j.editSubscription(s, func(r *subscriptionRecord) { r.replay, r.hasCopies = *a, true })
		return s.checkAttached()
	})
	j.do(func() { j.refill(s) })
}

func (g *Gateway) resumeSeek(s *subscription) {
	g.env.Cover("pubsub.seek-resumed")
	done := func(answer *api.Answer) {
		if answer.Error.Code != api.OK {
			g.env.Log(machine.Warn, "a seek that was interrupted could not be finished", "subscription", s.Name, "cause", answer.Error.Text)
		}
	}
	g.start(ownPeer(), done, func(j *job) error {
		j.holding(&s.copying, func() error {
			a := s.replay
			a.ending = false
			j.replace(s, &a)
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
	edit := func(change func(*subscriptionRecord)) {
		j.holding(&j.changing, func() error {
			j.editSubscription(s, change)
			return nil
		})
	}
	// If the copy fails, as on a full disk, the subscription must still get new messages.
	finish := func() error {
		endPause()
		edit(func(r *subscriptionRecord) { r.replay = archive{} })
		return nil
	}
	j.rescue = finish
	j.use(a.head, a.tail)
	j.then(s.checkAttached)
	j.manage(&durable.Manage{Operation: durable.PurgeQueue, Name: queue})
	j.copy(&copier{from: a.head, to: queue, check: s.checkAttached, wanted: matches})
	j.copy(tail)
	j.copy(tail) // What arrived during a long copy would make for a long pause.
	j.do(func() { endPause = j.pauseTopic(s.Topic) })
	edit(func(r *subscriptionRecord) { r.replay.ending = true })
	j.copy(tail)
	j.then(finish)
}
