// Package stock lets unmodified ZeroMQ sockets publish and subscribe at a broker.
//
//	PUB, PUSH ─▶ source ─┬─ frames, as they came ──────────▶ sink ─▶ SUB
//	                     └─ runs ─▶ the broker ─▶ its taps ───┘
//
// Between stock sockets frames are matched and copied, never converted. Runs are
// made only of messages that a native subscription or another service wants.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package stock

import (
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// Config is the service's settings. Start from DefaultConfig.
type Config struct {
	// Taps is the addresses of PUB sockets to dial.
	Taps []string
	// Overflow is what happens when a SUB socket's queue is full: Block or Drop.
	Overflow   message.Overflow
	QueueBytes int
	// Stall is how long a SUB socket may take no bytes and still hold publishers back.
	Stall time.Duration
}

// DefaultConfig returns settings under which a socket that freezes is found out
// before its queue is full, and so holds nobody back, at up to 8 MiB a second.
func DefaultConfig() Config { return Config{QueueBytes: 8 << 20, Stall: time.Second} }

// Check returns an error that names the first unusable setting.
func (c Config) Check() error {
	const maxQueueBytes = 1 << 30
	switch {
	case c.Overflow != message.Block && c.Overflow != message.Drop:
		return fmt.Errorf("%w: a stock subscriber's overflow policy is block or drop, not %v", message.ErrInvalid, c.Overflow)
	case c.QueueBytes < 1 || c.QueueBytes > maxQueueBytes:
		return fmt.Errorf("%w: a stock subscriber's queue is %d bytes; it must be from 1 to %d", message.ErrInvalid, c.QueueBytes, maxQueueBytes)
	case c.Stall < time.Millisecond || c.Stall > time.Hour:
		return fmt.Errorf("%w: a stock subscriber's stall time is %v; it must be from 1ms to 1h", message.ErrInvalid, c.Stall)
	}
	return nil
}

// Service implements broker.Service and broker.Gateway.
type Service struct {
	// WallAtZero is the Unix time, in nanoseconds, at which the machine's clock
	// read zero. Messages are stamped by it.
	WallAtZero int64

	broker *broker.Broker
	config Config
	terms  wire.Terms

	sources ordered.Map[machine.ConnID, *source]
	paused  ordered.Map[machine.ConnID, *source]
	sinks   ordered.Map[machine.ConnID, *sink]
	dialers []*dialer

	prefixes *topic.Trie[*sink]
	// longest is at least the length of every prefix. No later byte can matter.
	longest int
	// readable is what sinks may be sent.
	readable access.Scope

	relay   relay
	encoded encoded
	totals  Counts
}

// New adds the service to b, before b's first input.
func New(b *broker.Broker, config Config) (*Service, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	s := &Service{broker: b, config: config, terms: b.Config().Terms, readable: b.Config().Access.Port(machine.XPub).Subscribe}
	s.prefixes = topic.NewTrie[*sink](s.terms.Names())
	for _, address := range config.Taps {
		s.dialers = append(s.dialers, &dialer{address: address})
	}
	b.AddGateway(s)
	return s, nil
}

// Event implements broker.Service.
func (s *Service) Event(event machine.Event) bool {
	if event.Kind == machine.Accepted {
		return s.accept(event)
	}
	if p := s.sources.Get(event.Conn); p != nil {
		if err := p.handle(event); err != nil {
			p.close(err)
		}
		return true
	}
	if k := s.sinks.Get(event.Conn); k != nil {
		if err := k.handle(event); err != nil {
			k.close(err)
		}
		return true
	}
	return false
}

func (s *Service) accept(event machine.Event) bool {
	switch {
	case event.Port == machine.Native:
		return false
	case s.broker.Shut():
		s.broker.Emit(machine.Effect{Kind: machine.Close, Conn: event.Conn})
	case event.Port == machine.XPub:
		k := &sink{socket: s.newSocket(event.Conn, event.Port, event.Remote), wroteAt: machine.Never}
		s.sinks.Put(k.conn, k)
	default:
		s.newSource(event.Conn, event.Port, event.Remote).opened()
	}
	return true
}

// PollSend implements broker.Service.
func (s *Service) PollSend(conn machine.ConnID, out *machine.Outgoing) {
	if k := s.sinks.Get(conn); k != nil {
		k.poll(out)
	} else if p := s.sources.Get(conn); p != nil {
		p.pollControl(out)
	}
}

// Sweep implements broker.Service.
func (s *Service) Sweep() {
	s.Relieved() // the grace may have ended
	for _, p := range s.sources.All() {
		if err := p.sweep(); err != nil {
			p.close(err)
		}
	}
	for _, k := range s.sinks.All() {
		if err := k.sweep(); err != nil {
			k.close(err)
		}
	}
	for _, d := range s.dialers {
		s.redial(d)
	}
}

// Relieved implements broker.Gateway.
func (s *Service) Relieved() {
	for _, p := range s.paused.All() {
		p.pace()
	}
}

// Drained implements broker.Gateway.
func (s *Service) Drained() bool {
	for _, k := range s.sinks.All() {
		if k.awake && !k.stalled {
			return false
		}
	}
	return true
}

var errStopped = errors.New("the broker has stopped serving")

// Stop implements broker.Gateway.
func (s *Service) Stop() {
	for _, p := range s.sources.All() {
		p.close(errStopped)
	}
	for _, k := range s.sinks.All() {
		k.close(errStopped)
	}
}

// Frame implements broker.Service. Stock sockets have no frames of their own.
func (*Service) Frame(*broker.Session, wire.Kind, []byte) error { return nil }

// Disconnected implements broker.Service.
func (*Service) Disconnected(*broker.Session) {}

// Ended implements broker.Service.
func (*Service) Ended(*broker.Session) {}
