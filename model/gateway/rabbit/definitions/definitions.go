// Package definitions lists, creates and deletes AMQP's virtual hosts, exchanges, queues and
// bindings for callers that have no AMQP connection: the command line and the console. Its
// requests and answers are JSON, with the field names of RabbitMQ's exported definitions.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package definitions

import (
	"fmt"

	"example.com/tandem/model/gateway/rabbit"
)

// Gateway is the name under which a client calls this package.
const Gateway = "amqp"

// DefaultVirtualHost is the one that every broker has.
const DefaultVirtualHost = rabbit.DefaultVirtualHost

// Operation is what a Request asks for.
type Operation string

// The operations.
const (
	// List returns the exchanges and bindings that the caller may see, in the virtual hosts that
	// the request names, or else in all.
	List Operation = "list"
	// ListVirtualHosts returns only the virtual hosts.
	ListVirtualHosts Operation = "list_vhosts"
	// Create makes whatever is missing. It checks all before it changes anything.
	Create Operation = "create"
	// Import is Create, except that it leaves out what Tandem does not support, and says so.
	Import Operation = "import"
	// Delete removes the bindings, queues, exchanges and virtual hosts, in that order.
	Delete Operation = "delete"
)

// Request is one call.
type Request struct {
	Operation Operation `json:"operation"`
	// DryRun has Create or Import report its changes, and make none.
	DryRun bool `json:"dry_run,omitempty"`
	Definitions
}

// Answer is the result of a call that succeeded.
type Answer struct {
	// Definitions is what a listing found.
	Definitions
	Changes   []Item     `json:"changes,omitempty"`
	Omissions []Omission `json:"omissions,omitempty"`
}

// Definitions is a part of a broker's topology. An empty virtual host is the default one.
type Definitions struct {
	VirtualHosts []VirtualHost `json:"vhosts,omitempty"`
	Exchanges    []Exchange    `json:"exchanges,omitempty"`
	Queues       []Queue       `json:"queues,omitempty"`
	Bindings     []Binding     `json:"bindings,omitempty"`
}

// VirtualHost is a space of names for exchanges and queues.
type VirtualHost struct {
	Name string `json:"name"`
}

// Exchange is the declaration of an exchange.
type Exchange struct {
	VirtualHost string    `json:"vhost"`
	Name        string    `json:"name"`
	Type        string    `json:"type"`
	Durable     bool      `json:"durable"`
	AutoDelete  bool      `json:"auto_delete"`
	Internal    bool      `json:"internal"`
	Arguments   Arguments `json:"arguments"`
}

// Queue is the declaration of a queue.
type Queue struct {
	VirtualHost string    `json:"vhost"`
	Name        string    `json:"name"`
	Durable     bool      `json:"durable"`
	AutoDelete  bool      `json:"auto_delete"`
	Arguments   Arguments `json:"arguments"`
}

// Binding leads from an exchange to a queue or to another exchange.
type Binding struct {
	VirtualHost string `json:"vhost"`
	Source      string `json:"source"`
	Destination string `json:"destination"`
	// DestinationType is KindQueue or KindExchange.
	DestinationType string    `json:"destination_type"`
	RoutingKey      string    `json:"routing_key"`
	Arguments       Arguments `json:"arguments"`
}

// The kinds of Item that a broker has.
const (
	KindVirtualHost = "vhost"
	KindExchange    = "exchange"
	KindQueue       = "queue"
	KindBinding     = "binding"
)

// Item names one definition in a report.
type Item struct {
	Kind        string `json:"kind"`
	VirtualHost string `json:"vhost,omitempty"`
	Name        string `json:"name"`
}

// String returns the item in words, which hold users' text unescaped.
func (i Item) String() string {
	if i.VirtualHost == "" || i.VirtualHost == DefaultVirtualHost {
		return i.Kind + " " + i.Name
	}
	return i.Kind + " " + i.Name + " in vhost " + i.VirtualHost
}

// Omission is something that an import does not carry over.
type Omission struct {
	Item
	Reason string `json:"reason"`
}

// Item returns the virtual host's name in a report.
func (v VirtualHost) Item() Item { return Item{Kind: KindVirtualHost, Name: v.Name} }

// Item returns the exchange's name in a report.
func (e Exchange) Item() Item { return Item{KindExchange, e.VirtualHost, e.Name} }

// Item returns the queue's name in a report.
func (q Queue) Item() Item { return Item{KindQueue, q.VirtualHost, q.Name} }

// Item returns the binding's name in a report, which has all that tells it from another.
func (b Binding) Item() Item {
	name := fmt.Sprintf("from %s to %s %s", b.Source, b.DestinationType, b.Destination)
	if b.RoutingKey != "" {
		name += " with key " + b.RoutingKey
	}
	if len(b.Arguments) > 0 {
		name += " if " + b.Arguments.String()
	}
	return Item{KindBinding, b.VirtualHost, name}
}
