// Package stomp tests the STOMP gateway over real sockets: with raw frames over TCP and WebSocket,
// and with Debian's python3-stomp. It has only tests.
package stomp
