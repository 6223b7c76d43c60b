// Package porttest gives tests addresses that stay theirs while nothing listens there.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package porttest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// These ports are below those that a system picks for other sockets.
const (
	firstPort = 30_000
	ports     = 2_700
	maxTries  = 100
)

// Reserve returns a free TCP address on loopback. The test holds the UDP port of the
// same number until it ends, so no other test is given that address, in any process.
func Reserve(t testing.TB) string {
	t.Helper()
	var config net.ListenConfig
	for range maxTries {
		address := fmt.Sprint("127.0.0.1:", firstPort+rand.IntN(ports))
		claim, err := config.ListenPacket(t.Context(), "udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if !isListenedOn(t, address) {
			return address
		}
	}
	t.Fatalf("found no free port in %d tries", maxTries)
	return ""
}

// isListenedOn dials, and does not try to listen. A process that another test is starting
// at that moment would inherit the listener, and keep the port until it has been loaded.
func isListenedOn(t testing.TB, address string) bool {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
