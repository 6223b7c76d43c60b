// Package rabbit is RabbitMQ's model of exchanges and queues, which AMQP and STOMP share.
package rabbit

import "example.com/tandem/model/gateway"

// Broker is all the virtual hosts.
type Broker struct{}

// New returns the broker of one stretch of serving.
func New(*gateway.Host) *Broker { return &Broker{} }
