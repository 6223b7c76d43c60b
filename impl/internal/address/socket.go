package address

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// Dial connects to a.
func (a Address) Dial(ctx context.Context, congestion Congestion) (net.Conn, error) {
	var dialer net.Dialer
	switch {
	case a.isAnyPath():
		return nil, errors.New("ipc://* is only for listening; dial the path that the listener was given")
	case a.Path != "":
		return dialer.DialContext(ctx, "unix", a.Path)
	case a.Source != "":
		source, err := parseEndpoint(a.Source)
		if err != nil {
			return nil, err
		}
		dialer.LocalAddr, err = net.ResolveTCPAddr("tcp", source.onInterface().hostPort())
		if err != nil {
			return nil, err
		}
		dialer.Control = reuseAddress
	}
	return congestion.dial(ctx, dialer, "tcp", a.hostPort())
}

// Listen binds a. It takes over an IPC socket that a dead process left behind,
// but never one that is in use, nor a file of another kind.
func (a Address) Listen(ctx context.Context, congestion Congestion) (net.Listener, error) {
	listener, err := a.bind(ctx, congestion)
	if err != nil && a.isStale(ctx) && os.Remove(a.Path) == nil {
		listener, err = a.bind(ctx, congestion)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", a, Cause(err))
	}
	return listener, nil
}

func (a Address) bind(ctx context.Context, congestion Congestion) (net.Listener, error) {
	switch {
	case a.Source != "":
		return nil, errors.New("a source before a semicolon is only for dialling")
	case a.isAnyPath():
		return listenAtNewPath(ctx)
	case a.Path != "":
		return new(net.ListenConfig).Listen(ctx, "unix", a.Path)
	case a.Host == everyInterface:
		// Plain "tcp" would open IPv6 as well, which nobody asked for.
		return congestion.listen(ctx, "tcp4", a.hostPort())
	}
	return congestion.listen(ctx, "tcp", a.onInterface().hostPort())
}

// onInterface replaces a host that names a network interface with that interface's
// first IPv4 address or, if it has none, its first IPv6 one.
func (a Address) onInterface() Address {
	interfaces, _ := net.Interfaces() // Without the list, the name is a host's.
	at := slices.IndexFunc(interfaces, func(i net.Interface) bool { return strings.EqualFold(i.Name, a.Host) })
	if at < 0 {
		return a
	}
	addresses, _ := interfaces[at].Addrs()
	var best netip.Addr
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && (!best.IsValid() || best.Is6() && prefix.Addr().Is4()) {
			best = prefix.Addr()
		}
	}
	if best.IsLinkLocalUnicast() {
		best = best.WithZone(interfaces[at].Name)
	}
	if best.IsValid() {
		a.Host = best.String()
	}
	return a
}

// temporaryListener is an IPC socket in a folder of its own, which goes when it is closed.
type temporaryListener struct {
	net.Listener
	folder string
}

func listenAtNewPath(ctx context.Context) (net.Listener, error) {
	folder, err := os.MkdirTemp("", "tandem")
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(folder, "socket"))
	if err != nil {
		return nil, errors.Join(err, os.Remove(folder))
	}
	return temporaryListener{listener, folder}, nil
}

func (l temporaryListener) Close() error {
	return errors.Join(l.Listener.Close(), os.Remove(l.folder))
}

func (a Address) isStale(ctx context.Context) bool {
	info, err := os.Lstat(a.Path)
	if err != nil || info.Mode()&fs.ModeSocket == 0 {
		return false
	}
	conn, err := a.Dial(ctx, "")
	if err == nil {
		_ = conn.Close()
		return false
	}
	const windowsRefused = syscall.Errno(10061)
	return errors.Is(err, syscall.ECONNREFUSED) || runtime.GOOS == "windows" && errors.Is(err, windowsRefused)
}

// Cause strips a socket error of the operation and addresses that Go puts in
// front of it, for messages that already name the endpoint.
func Cause(err error) error {
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Addr != nil {
		return operation.Err
	}
	return err
}
