package host

import (
	"cmp"
	"log/slog"
	"time"

	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/model/machine"
)

// Options adjusts a Host. The zero value of each field picks its default.
type Options struct {
	// Logger takes the machine's log lines and the host's own. The default
	// discards them. It is never called under the lock.
	Logger *slog.Logger
	// Notify takes the machine's Notify effects. It is called under the lock.
	Notify func(token uint64)
	// Effect takes Disk and Post effects, under the lock. Deliver answers them.
	Effect func(machine.Effect)
	// Streaming is told the size of each large read, outside the lock.
	Streaming func(bytes int)
	// HandshakeTimeout bounds a dial and its handshake, or an accepted peer's.
	HandshakeTimeout time.Duration
	// MaxHandshakes bounds accepted peers that have yet to finish the
	// handshake. At the limit, the oldest is evicted for the newest.
	MaxHandshakes int
	// MaxConnections bounds accepted peers. One more is refused.
	MaxConnections int
	// Linger bounds the last write and read on a connection that the machine closed.
	Linger time.Duration
	// Dialer is what this end shows and expects when it dials.
	Dialer trust.Dialer
	// Acceptor says who may connect.
	Acceptor trust.Acceptor
}

// The defaults.
const (
	DefaultHandshakeTimeout = 5 * time.Second
	DefaultMaxHandshakes    = 1024
	DefaultMaxConnections   = 65536
	defaultLinger           = time.Second
)

func (o Options) withDefaults() Options {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.HandshakeTimeout = cmp.Or(o.HandshakeTimeout, DefaultHandshakeTimeout)
	o.MaxHandshakes = cmp.Or(o.MaxHandshakes, DefaultMaxHandshakes)
	o.MaxConnections = cmp.Or(o.MaxConnections, DefaultMaxConnections)
	o.Linger = cmp.Or(o.Linger, defaultLinger)
	if o.Notify == nil {
		o.Notify = func(uint64) {}
	}
	return o
}
