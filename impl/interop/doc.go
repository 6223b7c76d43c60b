// Package interop has only tests. They run a broker on real sockets as a deployment
// meets it: through libzmq, zmq4's own sockets, HTTP and the operator's questions.
package interop
