package host

import (
	"context"
	"errors"
	"fmt"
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

// Listen accepts peers of one kind until Close, and returns the bound address.
func (h *Host) Listen(port machine.Port, text string) (bound string, err error) {
	wanted, err := address.Parse(text)
	if err != nil {
		return "", err
	}
	listener, err := wanted.Listen(h.lifetime)
	if err != nil {
		return "", err
	}
	if err := h.serve(port, listener); err != nil {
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

func (h *Host) serve(port machine.Port, listener net.Listener) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.closed {
		return net.ErrClosed
	}
	h.goroutines.Go(func() { h.accept(port, listener) })
	h.goroutines.Go(func() {
		<-h.lifetime.Done()
		_ = listener.Close()
	})
	return nil
}

func (h *Host) accept(port machine.Port, listener net.Listener) {
	local := address.Of(listener.Addr())
	pause := shortestAcceptPause
	for h.lifetime.Err() == nil {
		socket, err := listener.Accept()
		if err != nil {
			h.warnLimited("cannot accept connections", "address", local.String(), "cause", describe(err))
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
			h.admit(ctx, socket, port, local)
		})
	}
}

// admit takes an accepted socket through its handshake.
func (h *Host) admit(ctx context.Context, socket net.Conn, port machine.Port, local address.Address) {
	ctx, cancel := context.WithTimeout(ctx, h.options.HandshakeTimeout)
	defer cancel()
	event := machine.Event{Kind: machine.Accepted, Port: port}
	event.Local, event.Remote = endpoints(socket, local)
	reserved := false
	var peer trust.Accepted
	err := within(ctx, socket, func() (err error) {
		peer, err = h.options.Acceptor.Handshake(socket, port, func() error {
			err := h.reserveSlot(port)
			reserved = err == nil
			return err
		})
		return err
	})
	event.Identity, event.Peer = peer.Identity, peer.Peer

	h.Lock()
	admitted := err == nil && !h.closed
	if admitted {
		h.lastAccepted += 2
		c := &connection{host: h, id: h.lastAccepted}
		c.establish(peer.Socket, event)
	} else if reserved {
		h.accepted--
	}
	h.Unlock()
	if !admitted {
		closeSocket(socket)
	}
	if err != nil {
		h.warnLimited("turned a peer away", "peer", event.Remote, "address", event.Local, "cause", describe(err))
	}
}

func (h *Host) reserveSlot(port machine.Port) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.accepted < h.options.MaxConnections {
		h.accepted++
		return nil
	}
	reason := fmt.Sprintf("the limit of %d connections is reached", h.options.MaxConnections)
	if port != machine.Native {
		return errors.New(reason) // libzmq never redials a peer that gave it a reason
	}
	return trust.Crowded(reason)
}
