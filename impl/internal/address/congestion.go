package address

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"example.com/tandem/model/message"
)

// Congestion names a TCP congestion control algorithm, such as "cubic" or "bbr". The
// empty name leaves the choice to the system. IPC sockets have no such thing.
type Congestion string

// Check refuses an algorithm that this process cannot give to a socket.
func (c Congestion) Check() error {
	if c == "" {
		return nil
	}
	if err := probeCongestion(c.name()); err != nil {
		return fmt.Errorf("%w congestion control %q: %w", message.ErrInvalid, string(c), err)
	}
	return nil
}

func (c Congestion) name() string { return strings.ToLower(strings.TrimSpace(string(c))) }

// DialContext is net.Dialer's, for sockets that use the algorithm.
func (c Congestion) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return c.dial(ctx, net.Dialer{}, network, address)
}

func (c Congestion) dial(ctx context.Context, dialer net.Dialer, network, address string) (net.Conn, error) {
	other := dialer.Control
	dialer.Control = func(network, address string, socket syscall.RawConn) error {
		if other == nil {
			return c.control(network, address, socket)
		}
		return errors.Join(other(network, address, socket), c.control(network, address, socket))
	}
	conn, err := dialer.DialContext(ctx, network, address)
	if err == nil {
		c.overrideRoute(conn)
	}
	return conn, err
}

func (c Congestion) listen(ctx context.Context, network, address string) (net.Listener, error) {
	listener, err := (&net.ListenConfig{Control: c.control}).Listen(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return congestionListener{listener, c}, nil
}

// control sets the algorithm before the TCP handshake, in which some algorithms ask for ECN.
func (c Congestion) control(_, _ string, socket syscall.RawConn) error {
	if c == "" {
		return nil
	}
	var refusal error
	err := socket.Control(func(descriptor uintptr) { refusal = setCongestion(descriptor, c.name()) })
	return errors.Join(err, refusal)
}

// overrideRoute sets the algorithm again on a connected socket, since Linux has by then
// replaced it with the route's, if the route names one. A route that locks its own keeps it.
func (c Congestion) overrideRoute(conn net.Conn) {
	if socket, err := conn.(*net.TCPConn).SyscallConn(); err == nil {
		_ = c.control("", "", socket)
	}
}

type congestionListener struct {
	net.Listener
	congestion Congestion
}

func (l congestionListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.congestion.overrideRoute(conn)
	}
	return conn, err
}
