package broker_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/wire"
)

// badPeers is what a peer might write after its handshake, and what it is told.
func badPeers() map[string]struct {
	bytes []byte
	told  string
} {
	frames := func(frames ...wire.Frame) (encoded []byte) {
		for _, frame := range frames {
			encoded = wire.Append(encoded, frame)
		}
		return encoded
	}
	hello := func(id client.PeerID) *wire.Hello { return &wire.Hello{Version: wire.Version, From: id, Attempt: 1} }
	return map[string]struct {
		bytes []byte
		told  string
	}{
		"silent":          {nil, "no answer within"},
		"wrong version":   {frames(&wire.Hello{Version: 99, From: 1}), "version 99"},
		"no hello":        {frames(&wire.Sync{}), "must be Hello"},
		"terabyte frame":  {binary.BigEndian.AppendUint64([]byte{wire.FlagLong}, 1<<40), "over the limit"},
		"unknown flags":   {[]byte{0xf0, 0}, "unknown ZMTP flags"},
		"many frames":     {[]byte{wire.FlagMore, 1, 1}, "one frame"},
		"cut-off field":   {append(frames(hello(2)), 0, 2, byte(wire.KindRegister), 0x80), "cut short"},
		"lying batch":     {(&wire.Batch{Order: 1, Sequence: 1, Count: 9}).AppendHead(frames(hello(3)), "t", ""), "record is cut short"},
		"falls silent":    {frames(hello(4)), "silent for"},
		"somebody else's": {frames(&wire.Hello{Version: wire.Version, From: 5, To: 6}), "this address belongs to"},
	}
}

func TestABadPeerLosesItsOwnConnectionAndNothingElse(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	quiet := slog.New(slog.DiscardHandler)
	b, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Grace: -1, Heartbeat: 400 * time.Millisecond, Logger: quiet})
	must(err)
	defer func() { must(b.Close(ctx)) }()
	good, err := client.Connect(ctx, b.Address(), client.WithLogger(quiet))
	must(err)
	defer func() { must(good.Close(ctx)) }()
	sub, err := good.Subscribe(ctx, "t")
	must(err)

	conns := map[string]net.Conn{}
	for name, peer := range badPeers() {
		conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", strings.TrimPrefix(b.Address(), "tcp://"))
		must(err)
		t.Cleanup(func() { _ = conn.Close() })
		must(conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = zmq4.Open(conn, null.Security(), zmq4.Dealer, nil, false, nil)
		must(err)
		_, err = conn.Write(peer.bytes)
		must(err)
		conns[name] = conn
	}
	for name, peer := range badPeers() {
		answer, err := io.ReadAll(conns[name])
		if errors.Is(err, os.ErrDeadlineExceeded) || !bytes.Contains(answer, []byte(peer.told)) {
			t.Errorf("%s: read %q and %v, want a goodbye with %q", name, answer, err, peer.told)
		}
		must(good.PublishText(ctx, "t", name))
		if m, err := sub.Receive(ctx); m.Text() != name {
			t.Errorf("after %s, the good client received %q and %v", name, m.Payload, err)
		}
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	for want, config := range map[string]broker.Config{
		"lease":         {Heartbeat: time.Second, Lease: time.Second},
		"payload bytes": {Limits: broker.Limits{PayloadBytes: -1}},
		"mode":          {Mode: 77},
		"udp":           {Listen: "udp://127.0.0.1:0"},
	} {
		if _, err := broker.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about %s, got %v", want, err)
		}
	}
}
