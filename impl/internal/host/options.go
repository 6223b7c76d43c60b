package host

import (
	"cmp"
	"log/slog"
	"time"

	"example.com/tandem/impl/driver"
	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/embedded"
	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/model/machine"
)

// Options adjusts a Host. The zero value of each field picks its default.
type Options struct {
	// Logger takes the machine's log lines and the host's own. The default
	// discards them. It is called through a logqueue.Queue.
	Logger *slog.Logger
	// Notify takes the machine's Notify effects. It is called under the lock.
	Notify func(token uint64)
	// Effect takes Disk, Post and Check effects, under the lock. Deliver answers them.
	Effect func(machine.Effect)
	// Lease returns the silence after which the machine gives up a peer, which is also
	// the silence that ends a handshake. It is called under the lock.
	Lease func() time.Duration
	// HandshakeTimeout, if set, stands in for that, and bounds an accepted peer's whole handshake.
	HandshakeTimeout time.Duration
	// MaxHandshakes bounds accepted peers that have yet to finish the
	// handshake. At the limit, the oldest is evicted for the newest.
	MaxHandshakes int
	// MaxConnections bounds accepted peers. One more is refused.
	MaxConnections int
	// LeavesTooFew, if set, refuses one more to a user or a stock port that holds too many of them.
	LeavesTooFew func(held, taken, limit int) bool
	// AdmitStock, if set, may refuse a stock socket before its handshake ends. It is called under the lock.
	AdmitStock func(port machine.Port, user string) error
	// Linger bounds the last write and read on a connection that the machine closed.
	Linger time.Duration
	// Congestion is the algorithm of every TCP socket that the host dials or accepts.
	Congestion address.Congestion
	// Drift, if set, makes the machine's clock run fast or slow.
	Drift driver.Drift
	// Dialer is what this end shows and expects when it dials.
	Dialer trust.Dialer
	// Embedded, if set, stands in for a socket to the broker that this process runs.
	Embedded *embedded.Link
	// Acceptor says who may connect.
	Acceptor trust.Acceptor
}

// The defaults.
const (
	DefaultMaxHandshakes  = 1024
	DefaultMaxConnections = 65536
	defaultLinger         = time.Second
)

func (o Options) withDefaults() Options {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.MaxHandshakes = cmp.Or(o.MaxHandshakes, DefaultMaxHandshakes)
	o.Linger = cmp.Or(o.Linger, defaultLinger)
	if o.Notify == nil {
		o.Notify = func(uint64) {}
	}
	return o
}
