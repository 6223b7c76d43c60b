package broker_test

import (
	"context"
	"io"
	"log/slog"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func TestABrokerServesAndClosesWhileItsLoggerIsStuck(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	unread, log := io.Pipe()
	defer func() { _ = unread.Close() }()
	stuck := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	b, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Data: t.TempDir(), Logger: stuck})
	if err != nil {
		t.Fatal(err)
	}
	c, err := client.Connect(ctx, b.Address(), client.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{c.Publish(ctx, "news", nil), c.Close(ctx), b.Close(ctx)} {
		if err != nil {
			t.Error(err)
		}
	}
}
