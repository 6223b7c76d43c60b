package queue

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// A window holds only the label of a message that is stored as a body. The body is read
// when a consumer has been chosen, and all the consumers that hold it share one copy.

const (
	// maxRecentBytes bounds the bodies that are kept in case a consumer wants them soon.
	maxRecentBytes = 24 << 20
	// bodyOverheadBytes is about what a body costs in memory beyond its size.
	bodyOverheadBytes = 160
)

// body is a message's record, in memory or on its way from the disk.
type body struct {
	number uint64
	size   int64
	record wire.Record
	loaded bool
	// users counts the consumers that hold it, and one more while it is recent.
	users int
	// waiting is the sessions that have a delivery of it to send.
	waiting []*Session
}

// bodies is the leader's cache of them.
type bodies struct {
	byNumber    map[uint64]*body
	recent      ordered.Ring[*body]
	recentBytes int64
	// wanted is those whose reads have yet to be asked for.
	wanted []*body
	// reads counts those in progress.
	reads int
}

// addBody starts to keep a message's body, which is not in the cache.
func (s *Service) addBody(m *ledger.Message) *body {
	cache, added := &s.bodies, &body{number: m.Body, size: m.Size, users: 1}
	cache.trim(int64(s.Limit(maxRecentBytes)) - m.Size)
	cache.byNumber[m.Body] = added
	cache.recent.Push(added)
	cache.recentBytes += m.Size + bodyOverheadBytes
	return added
}

// trim forgets recent bodies, oldest first, until they take no more than limit.
func (cache *bodies) trim(limit int64) {
	for cache.recent.Len() > 0 && cache.recentBytes > limit {
		oldest := cache.recent.Pop()
		cache.recentBytes -= oldest.size + bodyOverheadBytes
		cache.release(oldest)
	}
}

func (cache *bodies) release(held *body) {
	held.users--
	if held.users == 0 {
		delete(cache.byNumber, held.number)
	}
}

// rememberBody keeps the body of a new message, so that a queue which is keeping up reads nothing.
func (s *Service) rememberBody(m *ledger.Message, record wire.Record) {
	if s.bodies.byNumber[m.Body] == nil {
		added := s.addBody(m)
		added.record, added.loaded = record, true
	}
}

// acquireBody returns the body of a message that is about to be delivered, which the caller
// must release. If that takes a read, the bodies of the messages behind it are read too.
func (s *Service) acquireBody(m *cachedMessage) *body {
	cache := &s.bodies
	if found := cache.byNumber[m.Message.Body]; found != nil {
		found.users++
		return found
	}
	wanted := s.addBody(m.Message)
	wanted.users++
	cache.wanted = append(cache.wanted, wanted)
	room := m.window.backlog.readAhead().Bytes - m.Message.Size
	for i := 0; m.chain != nil && i < m.chain.ahead.Len() && room > 0; i++ {
		if item := m.chain.ahead.At(i); !m.window.dropped(item) {
			room = s.readBodyAhead(item.Message, room)
		}
	}
	ready := m.window.lanes[m.Message.Priority].ready.items
	for i := 0; i < len(ready) && room > 0; i++ {
		room = s.readBodyAhead(ready[i].Message, room)
	}
	return wanted
}

// readBodyAhead has a message's body read if it fits, and returns the room that is left.
func (s *Service) readBodyAhead(m *ledger.Message, room int64) int64 {
	room -= m.Size + bodyOverheadBytes
	if room >= 0 && needsBody(m) && s.bodies.byNumber[m.Body] == nil {
		s.bodies.wanted = append(s.bodies.wanted, s.addBody(m))
	}
	return room
}

func needsBody(m *ledger.Message) bool { return m.Body != 0 && !m.Transient }

// readBodies asks for the wanted bodies, with one read for each stretch of consecutive ones.
func (s *Service) readBodies() {
	wanted := s.bodies.wanted
	s.bodies.wanted = nil
	slices.SortFunc(wanted, func(a, b *body) int { return cmp.Compare(a.number, b.number) })
	for len(wanted) > 0 {
		count, bytes := 1, wanted[0].size
		for count < len(wanted) && wanted[count].number == wanted[0].number+uint64(count) && bytes < pageBytes {
			count, bytes = count+1, bytes+wanted[count].size
		}
		s.read(ledger.BodySpan(wanted[0].number, wanted[0].number+uint64(count)), count, math.MaxInt, &bodyRead{&s.bodies, wanted[:count]})
		s.bodies.reads++
		wanted = wanted[count:]
	}
}

// bodyRead is consecutive bodies that one read is for.
type bodyRead struct {
	cache  *bodies
	wanted []*body
}

func (r *bodyRead) take(page *ledger.Page, _ bool) error {
	r.cache.reads--
	for _, wanted := range r.wanted {
		number, record, err := page.NextBody()
		if err != nil || number != wanted.number {
			return cmp.Or(err, fmt.Errorf("%w: body %d is missing", wire.ErrMalformed, wanted.number))
		}
		wanted.record, wanted.loaded = record, true
	}
	for _, wanted := range r.wanted {
		for _, c := range wanted.waiting {
			if !c.closed {
				c.handler.Wake()
			}
		}
		wanted.waiting = nil
	}
	return nil
}
