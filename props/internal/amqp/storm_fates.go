package amqp

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/props/internal/amqp/reference"
)

// fates is what the clients of a storm know of every message.
type fates struct {
	storm *storm
	// parcels is by serial number, and is nil for messages that are not a storm's.
	parcels []*parcel
}

// parcel is a publish.
type parcel struct {
	*letter
	lives []*life
	// sender is the connection on which it was sent, and transaction is nil unless it was in one.
	sender      string
	transaction *transaction

	confirmed, returned bool
}

// life is a parcel's copy in one of the queues to which it was routed, with the dead letters that follow from that.
type life struct {
	*parcel
	queue string
	// stages is by the number of times that the copy has died.
	stages []*stage
}

// stage is a life between two deaths.
type stage struct {
	*life
	deaths int
	// deliveries counts all, and unmarked those that were not marked as redelivered.
	deliveries, unmarked int
	// requeues, acked and rejected are what clients have sent outside transactions, which a fault may lose.
	requeues        int
	acked, rejected bool
	// ackedIn is the transactions that have tried to commit its ack.
	ackedIn []*transaction
	drained bool
}

// transaction is some publishes and perhaps an ack. Its messages are persistent.
type transaction struct {
	// committing says that the commit has been sent, and committedAt is when it was answered, or zero.
	committing  bool
	committedAt time.Duration
	// seen says that one of its messages has been delivered.
	seen bool
}

func (t *transaction) tookEffect() bool { return t.seen || t.committedAt > 0 }

func (s *stage) String() string {
	return fmt.Sprintf("the copy of message %d that was routed to %q and has died %d times", s.Serial, s.queue, s.deaths)
}

func (p *peer) connectionName() string { return fmt.Sprint(p.name, "/", p.Opened) }

// send publishes a message on a client's channel.
func (f *fates) send(from *peer, m reference.Message, size int, t *transaction) (*parcel, uint64) {
	p := &parcel{letter: f.storm.newLetter(m, size, false), sender: from.connectionName(), transaction: t}
	p.mandatory = true
	for _, name := range f.storm.routes.Route(reference.DefaultHost, m) {
		p.lives = append(p.lives, &life{parcel: p, queue: name})
	}
	f.parcels = append(f.parcels, make([]*parcel, p.Serial+1-len(f.parcels))...)
	f.parcels[p.Serial] = p
	return p, from.publish(1, p.letter)
}

func (f *fates) parcelOf(to *peer, e event) *parcel {
	serial := f.storm.letterOf(to.name, e.body).Serial
	to.require(serial < len(f.parcels) && f.parcels[serial] != nil, Routes, "it gets message %d, which was for another queue", serial)
	return f.parcels[serial]
}

func (l *life) stage(deaths int) *stage {
	for len(l.stages) <= deaths {
		l.stages = append(l.stages, &stage{life: l, deaths: len(l.stages)})
	}
	return l.stages[deaths]
}

// expected returns the queue in which a stage lies, and the history that it has there.
func (s *stage) expected() (queue string, history []reference.Death) {
	first := reference.Death{Queue: s.queue, Reason: "rejected", Exchange: s.Exchange, Keys: slices.Concat([]string{s.Key}, s.CC), Count: 1}
	switch {
	case s.deaths == 0:
		return s.queue, nil
	case s.queue == retry && s.deaths%2 == 0:
		first.Count = int64(s.deaths / 2)
		return retry, []reference.Death{{Queue: waiting, Reason: "expired", Keys: []string{waiting}, Count: first.Count}, first}
	case s.queue == capped && s.deaths == 1:
		first.Reason = "maxlen"
		return graveyard, []reference.Death{first}
	case s.queue == work && s.deaths == 1:
		return graveyard, []reference.Death{first}
	}
	return "", nil
}

// delivered judges a delivery from a queue, and returns what it is of.
func (f *fates) delivered(to *peer, queue string, e event) *stage {
	p, deaths, origin := f.parcelOf(to, e), 0, queue
	history, first := e.deaths()
	for _, death := range history {
		deaths, origin = deaths+int(death.Count), first.Queue
	}
	i := slices.IndexFunc(p.lives, func(l *life) bool { return l.queue == origin })
	to.require(i >= 0, Routes, "message %d was in %q, to which it was not routed", p.Serial, origin)
	s := p.lives[i].stage(deaths)
	wantQueue, wantHistory := s.expected()
	to.require(queue == wantQueue && fmt.Sprint(history) == fmt.Sprint(wantHistory), DeadLetters, "%s comes from %q with the history %v", s, queue, history)
	if deaths > 0 && origin != capped {
		to.require(s.stages[(deaths-1)&^1].rejected, DeadLetters, "%s is delivered, although nobody rejected it", s)
	}
	if t := p.transaction; t != nil {
		to.require(t.committing, Transactions, "message %d is delivered, although its transaction was never committed", p.Serial)
		t.seen = true
	}
	f.judgeRepeat(to, s, e.Method.(*codec.BasicDeliver).Redelivered)
	return s
}

func (f *fates) judgeRepeat(to *peer, s *stage, marked bool) {
	s.deliveries++
	if !marked {
		s.unmarked++
	}
	// Clients may see deliveries in another order than they were made, so only their numbers are judged.
	to.require(s.unmarked <= 1, Redelivers, "%s comes a second time, and is not marked as redelivered", s)
	if !f.storm.faulty && !f.storm.retiring() {
		to.require(s.deliveries <= 1+s.requeues && s.unmarked == 1, Redelivers,
			"%s has come %d times, %d of them unmarked, after %d requeues", s, s.deliveries, s.unmarked, s.requeues)
	}
	to.require(f.storm.faulty || !s.acked && !s.rejected, Redelivers, "%s comes again after it was answered", s)
	for _, t := range s.ackedIn {
		to.require(t.committedAt == 0 || t.committedAt >= to.openedAt, Transactions, "%s comes on a connection that was made after its ack was committed", s)
	}
}

func (f *fates) drained(to *peer, s *stage) {
	for _, other := range s.stages {
		to.require(!other.drained, Routes, "%s is in the queues beside another copy", s)
	}
	s.drained = true
}

func (f *fates) forgetDrained() {
	for l := range f.lives {
		for _, s := range l.stages {
			s.drained = false
		}
	}
}

func (f *fates) lives(yield func(*life) bool) {
	for _, p := range f.parcels {
		for i := 0; p != nil && i < len(p.lives); i++ {
			if !yield(p.lives[i]) {
				return
			}
		}
	}
}

// promised reports whether the broker has no excuse for losing a parcel.
func (f *fates) promised(p *parcel) bool {
	switch {
	case !f.storm.faulty && p.transaction == nil:
		return true
	case p.transaction != nil:
		return p.transaction.tookEffect()
	}
	return p.confirmed && (p.Persistent || !f.storm.brokerFaulty)
}

// unaccounted returns what is wrong with the first life that has not come to a proper end.
func (f *fates) unaccounted() *fault {
	for l := range f.lives {
		last := l.stage(max(len(l.stages)-1, 0))
		for _, s := range l.stages {
			commits := len(slices.DeleteFunc(slices.Clone(s.ackedIn), func(t *transaction) bool { return !t.tookEffect() }))
			switch {
			case commits > 1:
				return &fault{Transactions, "", fmt.Errorf("%d transactions that acknowledged %s have taken effect", commits, s)}
			case commits == 1 && (s.drained || s != last):
				return &fault{Transactions, "", fmt.Errorf("%s lives on, although a transaction that acknowledged it has taken effect", s)}
			case s.drained && s != last:
				return &fault{DeadLetters, "", fmt.Errorf("%s is still in its queue, although it has been dead-lettered", s)}
			case s != last || s.drained || s.acked || commits == 1 || !f.promised(l.parcel):
			case s.rejected:
				return &fault{DeadLetters, "", fmt.Errorf("%s was rejected, and is lost", s)}
			case len(s.ackedIn) > 0 || s.deliveries == 0 && l.transaction != nil:
				return &fault{Transactions, "", fmt.Errorf("%s is lost, so a transaction has taken effect in part", s)}
			case s.deliveries > 0:
				return &fault{Redelivers, "", fmt.Errorf("%s was never acknowledged, and does not come again", s)}
			default:
				return &fault{Confirms, "", fmt.Errorf("%s is lost", s)}
			}
		}
	}
	return nil
}
