// Package pubsubapi serves Google Pub/Sub's API, by gRPC and REST.
package pubsubapi

import (
	"context"
	"net"
	"net/http"
)

// Connect proves a request's bearer token or certificate, and returns a connection to the gateway.
// Its error wraps message.ErrDenied or message.ErrLimit, unless the broker is stopping.
type Connect func(ctx context.Context, request *http.Request) (net.Conn, error)

// API is an http.Handler.
type API struct{}

// New returns the API of one broker.
func New(Connect) *API { return &API{} }

// Attach lets the API follow the connections of a server, which has yet to start.
func (*API) Attach(*http.Server) {}

// ServeHTTP implements http.Handler.
func (*API) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusNotImplemented)
}

// Close returns once the API has no goroutine left. Its servers and its connections have been closed.
func (*API) Close() {}
