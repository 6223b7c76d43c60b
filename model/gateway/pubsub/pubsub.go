// Package pubsub is the gateway for Google Pub/Sub.
package pubsub

import (
	"errors"

	"example.com/tandem/model/access"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/status"
)

// Gateway implements gateway.Gateway.
type Gateway struct{}

// New returns the gateway of one stretch of serving.
func New(_ *gateway.Host) *Gateway { return &Gateway{} }

// Opening is a gateway.Opener.
func Opening([]byte) gateway.Opening {
	return gateway.Opening{Complete: true}
}

var errUnsupported = errors.New("Google Pub/Sub is not supported yet")

// Accept implements gateway.Gateway.
func (*Gateway) Accept(conn *gateway.Conn) gateway.Handler { return refuser{conn} }

// Section implements gateway.Gateway.
func (*Gateway) Section(access.Grant, int) status.Section { return status.Section{Name: "pubsub"} }

// Audit implements gateway.Gateway.
func (*Gateway) Audit(*machine.Audit) {}

type refuser struct{ conn *gateway.Conn }

func (r refuser) Receive([]byte)       { r.conn.Close(errUnsupported) }
func (refuser) Fill(*machine.Outgoing) {}
func (refuser) Tick()                  {}
func (refuser) Regrant()               {}
func (refuser) Closed(error)           {}
