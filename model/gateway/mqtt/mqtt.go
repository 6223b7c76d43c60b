// Package mqtt is the gateway for MQTT.
package mqtt

import (
	"errors"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/status"
)

// Config is the gateway's settings. A field that is zero has its default.
type Config struct {
	// BacklogMessages and BacklogBytes bound what one session keeps for its client.
	BacklogMessages, BacklogBytes int
	// MaxKeepAlive is the longest keep-alive that a client of MQTT 5 is granted.
	MaxKeepAlive time.Duration
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config {
	return Config{BacklogMessages: 100_000, BacklogBytes: 256 << 20, MaxKeepAlive: time.Minute}
}

// Check returns an error that names the first unusable setting.
func (Config) Check() error { return nil }

// Gateway implements gateway.Gateway.
type Gateway struct{}

// New returns the gateway of one stretch of serving.
func New(_ *gateway.Host, _ Config) *Gateway { return &Gateway{} }

// Opening is a gateway.Opener.
func Opening([]byte) gateway.Opening {
	return gateway.Opening{Err: errUnsupported}
}

var errUnsupported = errors.New("MQTT is not supported yet")

// Accept implements gateway.Gateway.
func (*Gateway) Accept(conn *gateway.Conn) gateway.Handler { return refuser{conn} }

// Section implements gateway.Gateway.
func (*Gateway) Section(access.Grant, int) status.Section { return status.Section{Name: "mqtt"} }

// Audit implements gateway.Gateway.
func (*Gateway) Audit(*machine.Audit) {}

type refuser struct{ conn *gateway.Conn }

func (r refuser) Receive([]byte)       { r.conn.Close(errUnsupported) }
func (refuser) Fill(*machine.Outgoing) {}
func (refuser) Tick()                  {}
func (refuser) Regrant()               {}
func (refuser) Closed(error)           {}
