// Package zmq is the gateway for stock sockets: those of unmodified ZeroMQ programs.
//
//	PUB, PUSH ─▶ source ─▶ the edge ─▶ sink ─▶ SUB
//
// A socket stays connected while its broker has no edge, which is so on a member
// of a cluster that knows no leader. A source is then not read, and a sink keeps
// its prefixes. Each gets a new session when there is an edge again.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package zmq

import (
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Config is the gateway's settings. Start from DefaultConfig.
type Config struct {
	// Taps is the addresses of PUB sockets to dial. In a cluster the leader dials them.
	Taps []string
	// Overflow is what happens when a SUB socket's queue is full: Block or Drop.
	Overflow   message.Overflow
	QueueBytes int
	// Stall is how long a SUB socket may take no bytes and still hold publishers back.
	Stall time.Duration
	// LeaderOnly makes a follower hang up on stock sockets, for programs that
	// connect one socket to every member.
	LeaderOnly bool
	// Heartbeats says that every source sends PINGs, so that one is kept alive even
	// before its first has been read. That cannot be assumed: a PONG to a socket that
	// has been closed makes its system discard what it has yet to send.
	Heartbeats bool
	// ForwardSubscriptions asks PUB sockets for what has subscribers, and not for everything.
	ForwardSubscriptions bool
}

// DefaultConfig returns settings under which a socket that freezes is found out
// before its queue is full, and so holds nobody back, at up to 8 MiB a second.
func DefaultConfig() Config { return Config{QueueBytes: 8 << 20, Stall: time.Second} }

// Outbox returns the limits on each subscriber's queue.
func (c Config) Outbox() edge.Limits {
	return edge.Limits{Bytes: c.QueueBytes, Overflow: c.Overflow, Stall: c.Stall}
}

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

// Gateway is all the stock sockets of one broker.
type Gateway struct {
	env    *machine.Env
	config Config
	terms  wire.Terms
	policy *access.Policy

	// edge is nil while there is no leader to reach.
	edge     edge.Edge
	leading  bool
	draining bool

	sources ordered.Map[machine.ConnID, *source]
	sinks   ordered.Map[machine.ConnID, *sink]
	taps    []*tap
	encoder encoder
	// users counts the sockets by their user's name.
	users map[string]int
}

// New returns a gateway that has no edge yet, for settings that have passed their Check.
func New(env *machine.Env, terms wire.Terms, policy *access.Policy, config Config) *Gateway {
	g := &Gateway{env: env, config: config, terms: terms, policy: policy, users: map[string]int{}}
	for _, address := range config.Taps {
		g.taps = append(g.taps, newTap(g, address))
	}
	return g
}

var errNotLeading = errors.New("the broker has stopped serving")

// Accept takes a connection on one of the stock ports.
func (g *Gateway) Accept(event machine.Event) {
	switch {
	case g.config.LeaderOnly && !g.leading:
		g.env.Emit(machine.Effect{Kind: machine.Close, Conn: event.Conn})
	case g.checkLogin(event.Identity, event.Credential) != nil:
		// The driver checked the login before a reload.
		g.env.Emit(machine.Effect{Kind: machine.Close, Conn: event.Conn})
	case event.Port == machine.XPub:
		g.newSink(event).openSession()
	default:
		g.newSource(event).opened()
	}
}

// NeedsEdge reports whether any socket is connected.
func (g *Gateway) NeedsEdge() bool { return g.sources.Len()+g.sinks.Len() > 0 }

// SetEdge says where sessions are opened from now on, and whether this broker
// leads. The sessions of the last edge have ended. With nil, sockets wait.
func (g *Gateway) SetEdge(e edge.Edge, leading bool) {
	if e == g.edge && leading == g.leading {
		return
	}
	g.edge, g.leading = e, leading
	if e != nil && !leading {
		g.env.Log(machine.Info, "stock sockets are carried to the leader; one that is connected to several members "+
			"gets or sends each message once for each, unless the members have --stock-leader-only")
	}
	// Sinks go first, so that they miss nothing that a source has kept waiting.
	for _, sink := range g.sinks.All() {
		if g.config.LeaderOnly && !leading {
			sink.Close(errNotLeading)
		} else {
			sink.openSession()
		}
	}
	for _, source := range g.sources.All() {
		if (g.config.LeaderOnly || source.tap != nil) && !leading {
			source.Close(errNotLeading)
		} else {
			source.openSession()
		}
	}
	for _, t := range g.taps {
		t.Tick()
	}
}

// Drain stops reading from sources, at the start of a shutdown.
func (g *Gateway) Drain() {
	g.draining = true
	for _, source := range g.sources.All() {
		source.updatePause()
	}
}

// Drained reports whether every sink that keeps up has been sent all its messages.
func (g *Gateway) Drained() bool {
	for _, sink := range g.sinks.All() {
		if sink.outbox.Busy() {
			return false
		}
	}
	return true
}
