package mqtt

import (
	"fmt"
	"hash/fnv"
	"math"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
)

const (
	// neverExpires is the Session Expiry Interval of a session that is kept for ever.
	neverExpires = math.MaxUint32
	// unknownMessage is higher than any message's ID.
	unknownMessage = math.MaxUint64
	// retryPause is the time before a change that the queues refused is tried again.
	retryPause = time.Second
)

// client names a session. Each user has client identifiers of its own, so that no user can take
// over, read or even learn of another's session.
type client struct{ user, id string }

// session is all that the gateway knows of a client. One connection at a time has it, and between
// two it makes one change at a time, so nothing of one connection can overlap the next.
type session struct {
	gateway *Gateway
	// env has the alarm for its will and its expiry.
	env *machine.Env
	client
	number uint64
	queue  string
	// fingerprint stands for the client in its messages, for No Local.
	fingerprint uint64

	// holder has the session, and claimant waits for it. Either may be nil.
	holder, claimant *connection
	// claimedAt is when the client came back, in Unix nanoseconds. It counts while there is a claimant.
	claimedAt int64
	// changing says that a change between connections is not yet safe. retryAt follows one that failed.
	changing bool
	retryAt  machine.Time

	// stored says that the session has a queue and records.
	stored bool
	sessionState
	// departureUnwritten says that the records still show the client as connected.
	departureUnwritten bool
	will               *will
	subscriptions      subscriptions
	// received has the identifiers of the client's messages of QoS 2, until they are released. The
	// value says that the message is safe.
	received ordered.Map[uint16, bool]
	// exchanges is by packet identifier. It has only what is safe.
	exchanges ordered.Map[uint16, exchange]
}

// sessionState is what a session's own record has, besides its client.
type sessionState struct {
	// expiry is in seconds.
	expiry uint32
	// leftAt is when the last connection ended, in Unix nanoseconds, or zero during a connection.
	leftAt int64
	// sentUpTo is the highest ID that the client has been sent from its queue, or unknownMessage.
	sentUpTo uint64
}

func (g *Gateway) sessionOf(who client) *session {
	if s := g.sessions.Get(who); s != nil {
		return s
	}
	return g.addSession(who, g.newNumber())
}

func (g *Gateway) addSession(who client, number uint64) *session {
	hash := fnv.New64a()
	_, _ = fmt.Fprintf(hash, "%q%s", who.user, who.id)
	s := &session{gateway: g, client: who, number: number, queue: queueName(number), fingerprint: hash.Sum64() | 1}
	s.env = g.env.NewPart(s)
	g.sessions.Put(who, s)
	return s
}

// declaration returns the request that gives the session a queue with these bindings.
func (s *session) declaration(filters []topic.Filter, attended bool) *durable.Manage {
	operation := durable.CreateQueue
	if s.stored {
		operation = durable.UpdateQueue
	}
	request := s.gateway.declaration(operation, s.queue, filters, attended)
	request.Traits.SkipAtMostOnce = true
	return request
}

// claim has a connection take the session over, once the last has finished with it.
func (s *session) claim(c *connection) {
	if earlier := s.claimant; earlier != nil {
		earlier.phase, earlier.deferred = finished, nil
		earlier.conn.Close(errTakenOver)
	} else {
		s.claimedAt = s.env.Wall()
	}
	s.claimant = c
	if s.holder != nil && !s.holder.conn.Closed() {
		s.env.Cover("mqtt.taken-over")
		s.holder.conn.Close(errTakenOver)
	}
	s.advance()
}

// leave follows the end of the holder's last call.
func (s *session) leave() {
	s.holder = nil
	if s.leftAt == 0 {
		s.leftAt, s.departureUnwritten = s.env.Wall(), s.stored
	}
	s.advance()
}

// Tick implements machine.Part.
func (s *session) Tick() { s.advance() }

// advance takes the next step between two connections.
func (s *session) advance() {
	if s.holder != nil || s.changing || s.gateway.host.Ended() || !s.env.Due(s.retryAt) {
		return
	}
	ends := !s.stored || s.hasLasted(s.expiry) || s.claimant != nil && s.claimant.connect.CleanStart
	switch {
	case s.will != nil && (ends || s.hasLasted(s.will.delay)) && (s.claimant != nil || !s.will.loaded || s.env.Due(s.gateway.willsFrom)):
		s.publishWill()
	case ends && s.will != nil: // The will waits for its readers to come back.
	case ends && s.stored:
		s.gateway.deleteQueue(s.queue, s.change(s.forget))
	case s.claimant != nil:
		if ends {
			s.forget()
		}
		s.holder, s.claimant = s.claimant, nil
		s.holder.join()
	case ends:
		s.forget()
		s.env.Retire()
		s.gateway.sessions.Delete(s.client)
	case s.departureUnwritten:
		request := s.declaration(s.subscriptions.queued(nil), false)
		request.Changes = []durable.Change{s.stateChange(s.sessionState)}
		written := s.change(func() { s.departureUnwritten = false })
		s.gateway.housekeeping().Manage(request, func(_ *durable.Managed, err error) { written(err) })
	}
}

// hasLasted reports whether the client has been away for so many seconds, and otherwise asks for a
// Tick when it has. The time that a client waits for its CONNACK is no part of its absence.
func (s *session) hasLasted(seconds uint32) bool {
	leftAfter := func(wall int64) time.Duration {
		return time.Duration(seconds)*time.Second - max(0, time.Duration(wall-s.leftAt))
	}
	switch {
	case seconds == neverExpires:
		return false
	case s.claimant != nil:
		return leftAfter(s.claimedAt) <= 0
	}
	return s.env.Due(s.env.Now.Add(leftAfter(s.env.Wall())))
}

// change begins a change, and returns the function that takes its result.
func (s *session) change(succeeded func()) func(error) {
	s.changing = true
	return func(err error) {
		s.changing = false
		if err == nil {
			succeeded()
		} else {
			s.retryAt = s.env.Now.Add(retryPause)
			if c := s.claimant; c != nil {
				s.claimant, c.phase, c.deferred = nil, finished, nil
				c.conn.Close(err)
			}
		}
		s.advance()
	}
}

// forget follows the end of the session, whose client may begin another.
func (s *session) forget() {
	for _, sub := range s.subscriptions.all() {
		if sub.share != nil {
			sub.share.leave()
		}
	}
	s.stored, s.departureUnwritten, s.sessionState, s.subscriptions = false, false, sessionState{}, subscriptions{}
	s.received, s.exchanges = ordered.Map[uint16, bool]{}, ordered.Map[uint16, exchange]{}
}
