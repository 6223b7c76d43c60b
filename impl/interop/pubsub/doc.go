// Package pubsub has only tests. They use a broker's Pub/Sub port over real sockets, with Google's
// own Go client and with REST. Every client is given a connection to loopback, and no credentials.
package pubsub
