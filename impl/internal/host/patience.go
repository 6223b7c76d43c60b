package host

import (
	"cmp"
	"context"
	"net"
	"time"

	"example.com/tandem/model/machine"
)

// leastPatience keeps a short lease from cutting off the handshakes of a busy machine.
const leastPatience = 5 * time.Second

// patience limits a handshake by the peer's silences, so that it works on a link of any
// length whose round trip is within the limit.
type patience struct {
	limit time.Duration
	timer *time.Timer
}

// withPatience returns a context that ends once the peer has been silent for limit. It also
// ends after as many such times as a handshake has steps, for a peer that drips its bytes.
func withPatience(parent context.Context, limit time.Duration) (context.Context, *patience, context.CancelFunc) {
	bounded, release := context.WithTimeout(parent, machine.HandshakeSteps*limit)
	ctx, cancel := context.WithCancelCause(bounded)
	p := &patience{limit, time.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) })}
	return ctx, p, func() {
		p.timer.Stop()
		release()
	}
}

func (p *patience) heard() { p.timer.Reset(p.limit) }

// within runs a handshake, which returns the socket to go on with. The socket is
// closed if the handshake fails or ctx ends first.
func (p *patience) within(ctx context.Context, socket net.Conn, handshake func(net.Conn) (net.Conn, error)) (net.Conn, error) {
	p.heard()
	stop := context.AfterFunc(ctx, func() { closeSocket(socket) })
	watched := &watchedSocket{socket, p}
	ready, err := handshake(watched)
	watched.patience = nil
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		closeSocket(socket)
	}
	if ready == net.Conn(watched) {
		ready = socket
	}
	return ready, err
}

// watchedSocket renews a patience whenever bytes come. It stays beneath TLS or CURVE after the
// handshake, and then has no patience.
type watchedSocket struct {
	net.Conn
	patience *patience
}

func (w *watchedSocket) Read(into []byte) (int, error) {
	count, err := w.Conn.Read(into)
	if count > 0 && w.patience != nil {
		w.patience.heard()
	}
	return count, err
}

// CloseWrite lets CURVE, which has no last record of its own, end its half of the stream.
func (w *watchedSocket) CloseWrite() error {
	return w.Conn.(interface{ CloseWrite() error }).CloseWrite()
}

// patience is how long a peer may be silent in a handshake. The caller holds the lock.
func (h *Host) patience() time.Duration {
	if h.options.Lease == nil {
		return cmp.Or(h.options.HandshakeTimeout, leastPatience)
	}
	return cmp.Or(h.options.HandshakeTimeout, max(leastPatience, h.options.Lease()))
}
