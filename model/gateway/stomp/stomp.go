// Package stomp is the gateway for STOMP.
package stomp

import (
	"errors"

	"example.com/tandem/model/access"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/status"
)

// Gateway implements gateway.Gateway.
type Gateway struct{}

// New returns the gateway of one stretch of serving.
func New(_ *gateway.Host, _ *rabbit.Broker) *Gateway { return &Gateway{} }

// Opening is a gateway.Opener.
func Opening([]byte) gateway.Opening {
	return gateway.Opening{Err: errUnsupported}
}

var errUnsupported = errors.New("STOMP is not supported yet")

// FrameBytes returns the length of the frame that data begins with, or zero if that is not whole.
func FrameBytes(data []byte) int { return len(data) }

// Accept implements gateway.Gateway.
func (*Gateway) Accept(conn *gateway.Conn) gateway.Handler { return refuser{conn} }

// Section implements gateway.Gateway.
func (*Gateway) Section(access.Grant, int) status.Section { return status.Section{Name: "stomp"} }

// Audit implements gateway.Gateway.
func (*Gateway) Audit(*machine.Audit) {}

type refuser struct{ conn *gateway.Conn }

func (r refuser) Receive([]byte)       { r.conn.Close(errUnsupported) }
func (refuser) Fill(*machine.Outgoing) {}
func (refuser) Tick()                  {}
func (refuser) Regrant()               {}
func (refuser) Closed(error)           {}
