// Package client is the state machine of a client, which may publish, subscribe
// and use durable queues at once. It holds what its caller has asked for, and
// makes the broker and its peers agree with that on every new connection.
//
// A [Client] only dispatches. The work is done by four parts, each in the files
// that bear its name:
//
//	publisher      subscriber      queueClient
//	      \            |            /
//	                session
//
// The session keeps the connection to the broker. The other three send through
// the session and never call one another, and the Client tells them when a broker
// comes or goes. What needs several parts belongs to the Client: Flush (flush.go),
// Close (close.go), and request and reply (request.go). Outside routing mode, the
// publisher and the subscriber reach their peers through the listener and the overlay.
//
// Start with client.go for the inputs, call.go for what a caller may ask, and
// dispatch.go for the part that each call and frame goes to. Each part's first
// file lists what the Client asks of it. The scripts in testdata show them at work.
//
// No method blocks. A driver owes each method that takes the time the same duties
// as any input of a [machine.Machine].
//
// [Admin] is a separate, small machine for an operator's calls.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package client
