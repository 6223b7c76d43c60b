package host

import (
	"cmp"
	"errors"
	"fmt"

	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// gate is the options that decide who gets in, which can change while the host runs.
type gate struct {
	acceptor       trust.Acceptor
	dialer         trust.Dialer
	maxConnections int
	leavesTooFew   func(held, taken, limit int) bool
}

// SetGate takes a new Acceptor, Dialer, MaxConnections and LeavesTooFew, for the handshakes
// that begin from now on. It ignores the other options, and closes no connection.
func (h *Host) SetGate(o Options) {
	h.gate.Store(&gate{o.Acceptor, o.Dialer, cmp.Or(o.MaxConnections, DefaultMaxConnections), o.LeavesTooFew})
}

// holder is whom a connection counts against: a user, or the unnamed stock sockets of one port.
type holder struct {
	port machine.Port
	user string
}

func holderOf(port machine.Port, user string) holder {
	if user != "" {
		return holder{user: user}
	}
	return holder{port: port}
}

// reserveSlot counts an authenticated peer toward MaxConnections, or refuses it.
func (h *Host) reserveSlot(port machine.Port, by holder) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if port != machine.Native && h.options.AdmitStock != nil {
		if err := h.options.AdmitStock(port, by.user); err != nil {
			return err
		}
	}
	var reason string
	switch g := h.gate.Load(); {
	case h.accepted >= g.maxConnections:
		reason = fmt.Sprintf("the limit of %d connections is reached", g.maxConnections)
	case g.leavesTooFew != nil && g.leavesTooFew(h.held[by], h.accepted, g.maxConnections):
		reason = fmt.Sprintf("this user has %d connections, and the rest of the limit of %d is kept for others", h.held[by], g.maxConnections)
	default:
		h.accepted++
		h.held[by]++
		return nil
	}
	switch {
	case port == machine.Native:
		return trust.Crowded(reason)
	case port.IsGateway():
		return fmt.Errorf("%w: %s", message.ErrLimit, reason)
	default:
		return errors.New(reason) // libzmq never redials a peer that gave it a reason
	}
}

// releaseSlot is called under the lock.
func (h *Host) releaseSlot(by holder) {
	h.accepted--
	h.held[by]--
	if h.held[by] == 0 {
		delete(h.held, by)
	}
}
