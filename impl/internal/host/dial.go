package host

import (
	"cmp"
	"context"
	"net"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/model/machine"
)

func (h *Host) startDial(dial machine.Effect) {
	if h.closed {
		return
	}
	ctx, patience, cancel := withPatience(h.lifetime, cmp.Or(dial.Timeout, h.patience()))
	c := &connection{host: h, id: dial.Conn, cancelDial: cancel}
	h.connections[c.id] = c
	h.goroutines.Go(func() {
		defer cancel()
		socket, event, err := h.dial(ctx, patience, dial)
		h.Lock()
		wanted := c.phase == dialling && !h.closed
		switch {
		case wanted && err == nil:
			c.establish(socket, event)
		case wanted:
			delete(h.connections, c.id)
			h.handle(machine.Event{Kind: machine.Closed, Conn: c.id, Cause: describe(err), Refusal: trust.Classify(err)})
		}
		h.Unlock()
		if !wanted && err == nil {
			closeSocket(socket)
		}
	})
}

func (h *Host) dial(ctx context.Context, patience *patience, dial machine.Effect) (net.Conn, machine.Event, error) {
	event := machine.Event{Kind: machine.Connected, Port: dial.Port}
	if link := h.options.Embedded; link != nil && dial.Peer == 0 && dial.Address == link.Address {
		event.Local, event.Remote = link.Address, link.Address
		socket, err := link.Dial(h.options.Dialer.Key.ID())
		return socket, event, err
	}
	remote, err := address.Parse(dial.Address)
	if err != nil {
		return nil, event, err
	}
	socket, err := remote.Dial(ctx, h.options.Congestion)
	if err != nil {
		return nil, event, cmp.Or(context.Cause(ctx), err)
	}
	event.Local, event.Remote = endpoints(socket, remote)
	ready, err := patience.within(ctx, socket, func(socket net.Conn) (net.Conn, error) {
		return h.gate.Load().dialer.Handshake(socket, remote.Host, dial)
	})
	return ready, event, err
}

// endpoints names both ends of a socket. An IPC socket has just the one name.
func endpoints(socket net.Conn, known address.Address) (local, remote string) {
	if known.Path != "" {
		return known.String(), known.String()
	}
	return address.Of(socket.LocalAddr()).String(), address.Of(socket.RemoteAddr()).String()
}
