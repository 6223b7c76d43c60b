package host

import (
	"context"
	"net"
	"time"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/model/machine"
)

// The pauses after a failed accept, which mostly means no descriptors are left.
const (
	shortestAcceptPause = 5 * time.Millisecond
	longestAcceptPause  = time.Second
)

// Entrance is how one kind of peer gets in.
type Entrance struct {
	Port      machine.Port
	Handshake Handshake
}

// Handshake is like trust.Acceptor's method of that name. It is given the acceptor that is in force.
type Handshake func(acceptor *trust.Acceptor, socket net.Conn, reserve func(user string) error) (trust.Accepted, error)

// Listen accepts ZMTP's peers of one kind until Close, and returns the bound address.
func (h *Host) Listen(port machine.Port, text string) (bound string, err error) {
	return h.ListenAt(zmtpEntrance(port), text)
}

func zmtpEntrance(port machine.Port) Entrance {
	return Entrance{port, func(acceptor *trust.Acceptor, socket net.Conn, reserve func(string) error) (trust.Accepted, error) {
		return acceptor.Handshake(socket, port, reserve)
	}}
}

// ListenAt is Listen for any entrance.
func (h *Host) ListenAt(entrance Entrance, text string) (bound string, err error) {
	wanted, err := address.Parse(text)
	if err != nil {
		return "", err
	}
	listener, err := wanted.Listen(h.lifetime, h.options.Congestion)
	if err != nil {
		return "", err
	}
	if err := h.serve(entrance, listener); err != nil {
		_ = listener.Close()
		return "", err
	}
	return address.Of(listener.Addr()).String(), nil
}

// startListening carries out a Listen effect.
func (h *Host) startListening(text string) {
	if h.closed {
		return
	}
	h.goroutines.Go(func() {
		if bound, err := h.Listen(machine.Native, text); err != nil {
			h.Deliver(machine.Event{Kind: machine.ListenFailed, Cause: err.Error()})
		} else {
			h.Deliver(machine.Event{Kind: machine.Listening, Local: bound})
		}
	})
}

func (h *Host) serve(entrance Entrance, listener net.Listener) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.closed {
		return net.ErrClosed
	}
	h.goroutines.Go(func() { h.accept(entrance, listener) })
	h.goroutines.Go(func() {
		<-h.lifetime.Done()
		_ = listener.Close()
	})
	return nil
}

func (h *Host) accept(entrance Entrance, listener net.Listener) {
	local := address.Of(listener.Addr())
	pause := shortestAcceptPause
	for h.lifetime.Err() == nil {
		socket, err := listener.Accept()
		if err != nil {
			if h.lifetime.Err() == nil {
				h.options.Logger.Warn("cannot accept connections", "address", local.String(), "cause", describe(err))
			}
			select {
			case <-time.After(pause):
			case <-h.lifetime.Done():
			}
			pause = min(2*pause, longestAcceptPause)
			continue
		}
		pause = shortestAcceptPause
		ctx, leave := h.handshakes.enter(h.lifetime)
		h.goroutines.Go(func() {
			defer leave()
			here, remote := endpoints(socket, local)
			_ = h.admit(ctx, socket, entrance, here, remote) // It has been logged.
		})
	}
}

// Admit takes a connection that the caller has accepted, or has made within the process. It returns
// after the handshake, and has closed the connection if it returns an error.
func (h *Host) Admit(entrance Entrance, socket net.Conn, local, remote string) error {
	ctx, leave := h.handshakes.enter(h.lifetime)
	defer leave()
	return h.admit(ctx, socket, entrance, local, remote)
}

// admit takes an accepted socket through its handshake.
func (h *Host) admit(ctx context.Context, socket net.Conn, entrance Entrance, local, remote string) error {
	if limit := h.options.HandshakeTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	h.mutex.Lock()
	ctx, patience, cancel := withPatience(ctx, h.patience())
	h.mutex.Unlock()
	defer cancel()
	port := entrance.Port
	event := machine.Event{Kind: machine.Accepted, Port: port, Local: local, Remote: remote}
	by, reserved := holder{port: port}, false
	var peer trust.Accepted
	ready, err := patience.within(ctx, socket, func(socket net.Conn) (_ net.Conn, err error) {
		peer, err = entrance.Handshake(&h.gate.Load().acceptor, socket, func(user string) error {
			by = holderOf(port, user)
			err := h.reserveSlot(port, by)
			reserved = err == nil
			return err
		})
		return peer.Socket, err
	})
	event.Identity, event.Credential, event.Peer = peer.Identity, peer.Credential, peer.Peer

	h.Lock()
	admitted := err == nil && !h.closed
	if admitted {
		h.lastAccepted += 2
		c := &connection{host: h, id: h.lastAccepted, holder: by}
		c.establish(ready, event)
		if len(peer.Received) > 0 {
			h.settle()
			h.handle(machine.Event{Kind: machine.Received, Conn: c.id, Data: peer.Received})
		}
	} else if reserved {
		h.releaseSlot(by)
	}
	h.Unlock()
	if admitted {
		return nil
	}
	closeSocket(socket)
	if err == nil {
		return net.ErrClosed
	}
	h.logFailedHandshake(event, err)
	return err
}
