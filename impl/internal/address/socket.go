package address

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"runtime"
	"syscall"
)

// Dial connects to a.
func (a Address) Dial(ctx context.Context) (net.Conn, error) {
	var dialer net.Dialer
	if a.Path != "" {
		return dialer.DialContext(ctx, "unix", a.Path)
	}
	return dialer.DialContext(ctx, "tcp", a.hostPort())
}

// Listen binds a. It takes over an IPC socket that a dead process left behind,
// but never one that is in use, nor a file of another kind.
func (a Address) Listen(ctx context.Context) (net.Listener, error) {
	listener, err := a.bind(ctx)
	if err != nil && a.isStale(ctx) && os.Remove(a.Path) == nil {
		listener, err = a.bind(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", a, Cause(err))
	}
	return listener, nil
}

func (a Address) bind(ctx context.Context) (net.Listener, error) {
	var config net.ListenConfig
	switch {
	case a.Path != "":
		return config.Listen(ctx, "unix", a.Path)
	case a.Host == everyInterface:
		// Plain "tcp" would open IPv6 as well, which nobody asked for.
		return config.Listen(ctx, "tcp4", a.hostPort())
	}
	return config.Listen(ctx, "tcp", a.hostPort())
}

func (a Address) isStale(ctx context.Context) bool {
	info, err := os.Lstat(a.Path)
	if err != nil || info.Mode()&fs.ModeSocket == 0 {
		return false
	}
	conn, err := a.Dial(ctx)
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
