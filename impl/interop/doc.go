// Package interop has only tests. They put a broker on real sockets among peers
// that Tandem did not write: libzmq through Python, and zmq4's own sockets.
package interop
