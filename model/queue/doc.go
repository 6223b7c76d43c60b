// Package queue is the broker's durable service: subscriptions that keep
// messages until a consumer acknowledges them.
//
// It has two halves. The ledger (package ledger) is what brokers agree on: a
// deterministic function of a log of commands, kept in one key range of the
// disk. Applying a command never reads the disk. The service, in this package,
// runs on the broker that leads. It pages the head of each queue into memory,
// lends messages to consumers, and turns whatever must last into a command.
// All that it holds can be dropped at any moment and read again.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package queue
