//go:build !unix

package address

import "syscall"

// reuseAddress does nothing, since on Windows the option would let a dial take a port that is in use.
func reuseAddress(_, _ string, _ syscall.RawConn) error { return nil }
