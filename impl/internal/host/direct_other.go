//go:build !linux

package host

import (
	"errors"
	"net"
)

// These systems use every socket through net.Conn, as Linux does for TLS.
type (
	directSocket struct{}
	writeVectors struct{}
)

func newDirectSocket(net.Conn) *directSocket        { return nil }
func (*directSocket) read(*readBuffer) (int, error) { return 0, errors.ErrUnsupported }
func (*directSocket) tryWrite(*write) int           { return 0 }
