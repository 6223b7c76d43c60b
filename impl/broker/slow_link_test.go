package broker_test

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/certtest"
	"example.com/tandem/impl/client"
)

// delayed returns an address from which bytes take the given time, each way, to reach target.
func delayed(t *testing.T, target string, delay time.Duration) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(target, "tcp://"))
			if err != nil {
				_ = near.Close()
				return
			}
			go carry(near, far, delay)
			go carry(far, near, delay)
		}
	}()
	return listener.Addr().String()
}

func carry(from, to net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data)
		}
		_ = to.Close()
	}()
	buffer := make([]byte, 1<<16)
	for count, err := from.Read(buffer); err == nil; count, err = from.Read(buffer) {
		packets <- packet{slices.Clone(buffer[:count]), time.Now().Add(delay)}
	}
	close(packets)
}

func TestAClientConnectsWithTLSOverARoundTripOfTwoSeconds(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	authority, quiet := certtest.NewAuthority(), slog.New(slog.DiscardHandler)
	b, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Logger: quiet, TLS: authority.Server(false)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = b.Close(ctx) }()
	c, err := client.Connect(ctx, delayed(t, b.Address(), time.Second), client.WithLogger(quiet), client.WithTLS(authority.Client("")))
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Close(ctx); err != nil {
		t.Error(err)
	}
}
