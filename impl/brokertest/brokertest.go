// Package brokertest runs brokers and clusters for tests over real sockets.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package brokertest

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
)

// AnyPort is the addresses of a gateway that is to listen on one free port.
var AnyPort = []string{"127.0.0.1:0"}

// patience is how long a broker has to start or to stop, on a machine that may be busy.
const patience = time.Minute

// Start runs a broker in this process until the test ends. Unless config says otherwise, it listens
// on a free port, is in memory, has no grace, and logs to the test.
func Start(t testing.TB, config broker.Config) *broker.Broker {
	t.Helper()
	config.Listen, config.Grace = cmp.Or(config.Listen, AnyPort[0]), cmp.Or(config.Grace, -1)
	config.InMemory = config.Data == ""
	config.Logger = cmp.Or(config.Logger, slog.New(slog.NewTextHandler(t.Output(), nil)))
	running, err := broker.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := running.Close(ctx); err != nil {
			t.Errorf("stopping the broker: %v", err)
		}
	})
	return running
}

// HostPort returns the first of a gateway's addresses without its scheme.
func HostPort(addresses []string) string {
	scheme, rest, found := strings.Cut(addresses[0], "://")
	if !found {
		return scheme
	}
	return rest
}
