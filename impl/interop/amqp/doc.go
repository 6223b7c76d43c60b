// Package amqp has only tests. They use a broker's AMQP port over real sockets, with RabbitMQ's own
// Go client and with raw frames.
package amqp
