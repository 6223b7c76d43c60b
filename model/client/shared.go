package client

import (
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// maxEvents bounds the events that wait for PollEvent. The oldest are dropped.
const maxEvents = 1 << 14

// shared is the state that every part of a client may use.
type shared struct {
	*machine.Env

	config Config
	id     message.PeerID
	// terms, mode and features are the last broker's. Only the session sets them.
	features wire.Features
	terms    wire.Terms
	mode     message.Mode
	phase    phase

	conns ordered.Map[machine.ConnID, *conn]
	// dials counts the Hellos sent, so that a peer can tell which is the newest.
	dials  uint64
	calls  callTable
	events mailbox[message.Event]
	// publishBlocked and requestBlocked say who has met ErrWait since the last unblock.
	publishBlocked, requestBlocked bool
}

func newShared(config Config) shared {
	env := machine.NewEnv(config.Seed)
	s := shared{
		Env: env, config: config, id: config.ID, terms: wire.DefaultTerms(),
		calls:  callTable{next: firstCall, results: mailbox[Result]{env: env, token: TokenResults}},
		events: mailbox[message.Event]{env: env, token: TokenEvents},
	}
	for s.id == 0 {
		s.id = message.PeerID(env.Random())
	}
	env.Resolution, env.Shrink = s.terms.Resolution(), config.Shrink
	return s
}

// report queues an event for PollEvent.
func (s *shared) report(event message.Event) {
	if s.events.Len() == maxEvents {
		s.events.Pop()
	}
	s.events.put(event)
}

// unblock lets the publishes and requests that had to wait try again.
func (s *shared) unblock() {
	if s.publishBlocked {
		s.Notify(TokenPublish)
	}
	if s.requestBlocked {
		s.WakeAt(s.Now)
	}
	s.publishBlocked, s.requestBlocked = false, false
}

// mailbox is a queue that the driver empties when it is notified with token.
type mailbox[T any] struct {
	ordered.Ring[T]
	env   *machine.Env
	token uint64
}

func (m *mailbox[T]) put(value T) {
	if m.Len() == 0 {
		m.env.Notify(m.token)
	}
	m.Push(value)
}

func (m *mailbox[T]) take() (value T, ok bool) {
	if m.Len() == 0 {
		return value, false
	}
	return m.Pop(), true
}
