//go:build unix

package address

import (
	"errors"
	"syscall"
)

// reuseAddress lets a dial from a fixed port follow a connection that has just ended.
func reuseAddress(_, _ string, socket syscall.RawConn) error {
	var refusal error
	err := socket.Control(func(descriptor uintptr) {
		refusal = syscall.SetsockoptInt(int(descriptor), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	})
	return errors.Join(err, refusal)
}
