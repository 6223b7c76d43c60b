// Package defaults gives the command line's help the limits that the socket
// driver applies where a broker's settings are zero. It is not part of the
// offered API, so a release may change them.
package defaults

import (
	"example.com/tandem/impl/internal/checker"
	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/store"
	"example.com/tandem/impl/internal/trust"
)

// The defaults of a broker's Limits.Connections and Limits.Handshakes.
const (
	Connections = host.DefaultMaxConnections
	Handshakes  = host.DefaultMaxHandshakes
)

// The defaults of a broker's Limits.SchemaTime and Limits.SchemaMemory.
const (
	SchemaTime   = checker.DefaultTime
	SchemaMemory = checker.DefaultMemory
)

// InMemoryBytes is the default of a broker's Limits.InMemoryBytes.
const InMemoryBytes = store.DefaultMemoryBytes

// SharedUser is the name of whoever has a broker's one shared token.
const SharedUser = trust.SharedUser
