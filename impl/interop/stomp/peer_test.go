package stomp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/waittest"
	"example.com/tandem/model/gateway/stomp/frame"
)

const waitLimit = time.Minute

func TestMain(m *testing.M) {
	waittest.Overlap()
	brokertest.Main()
	os.Exit(m.Run())
}

// site is a broker in this process.
type site struct {
	*broker.Broker
	stomp, webSocket string
}

func startSite(t testing.TB, config broker.Config) site {
	config.Gateways.STOMP, config.Gateways.WebSocket = brokertest.AnyPort, brokertest.AnyPort
	b := brokertest.Start(t, config)
	return site{b, brokertest.HostPort(b.Gateways().STOMP), brokertest.HostPort(b.Gateways().WebSocket)}
}

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	t.Cleanup(cancel)
	return ctx
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s site) native(t testing.TB, options ...client.Option) *client.Client {
	ctx := bounded(t)
	c, err := client.Connect(ctx, s.Address(), options...)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close(ctx)) })
	return c
}

// peer is a client that writes its frames out by hand.
type peer struct {
	t      testing.TB
	conn   net.Conn
	reader frame.Reader
	unread []byte
}

func dial(t testing.TB, address string) *peer {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(waitLimit)))
	return &peer{t: t, conn: conn, reader: frame.Reader{Version: frame.V12, MaxBodyBytes: 1 << 30}}
}

func connect(t testing.TB, address string, headers ...string) *peer {
	t.Helper()
	p := dial(t, address)
	p.send("CONNECT", "", append(headers, "accept-version:1.2")...)
	p.expect("CONNECTED", "version:1.2")
	return p
}

func text(command, body string, headers ...string) string {
	return strings.Join(slices.Concat([]string{command}, headers, []string{"", body}), "\n") + "\x00"
}

func (p *peer) write(data string) {
	p.t.Helper()
	_, err := io.WriteString(p.conn, data)
	must(p.t, err)
}

func (p *peer) send(command, body string, headers ...string) {
	p.t.Helper()
	p.write(text(command, body, headers...))
}

// request sends a frame, and waits for its receipt.
func (p *peer) request(command, body string, headers ...string) {
	p.t.Helper()
	p.send(command, body, append(headers, "receipt:r")...)
	p.expect("RECEIPT", "receipt-id:r")
}

func (p *peer) next() (*frame.Frame, error) {
	for {
		f, used, err := p.reader.Next(p.unread)
		p.unread = p.unread[used:]
		if f != nil {
			return &frame.Frame{Command: f.Command, Headers: slices.Clone(f.Headers), Body: f.Body}, nil
		}
		if err != nil {
			return nil, err
		}
		p.unread = slices.Grow(p.unread, 4<<10)
		n, err := p.conn.Read(p.unread[len(p.unread):cap(p.unread)])
		if err != nil {
			return nil, err
		}
		p.unread = p.unread[:len(p.unread)+n]
	}
}

// expect returns the next frame, which must have the command and the headers.
func (p *peer) expect(command string, headers ...string) *frame.Frame {
	p.t.Helper()
	f, err := p.next()
	must(p.t, err)
	ok := f.Command == command
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		ok = ok && f.Get(name) == value
	}
	if !ok {
		p.t.Fatalf("got %.200q, want %s %q", *f, command, headers)
	}
	return f
}

func (p *peer) expectMessage(body string, headers ...string) *frame.Frame {
	p.t.Helper()
	f := p.expect("MESSAGE", headers...)
	if string(f.Body) != body {
		p.t.Fatalf("got the body %.80q, want %.80q", f.Body, body)
	}
	return f
}

// expectEnd waits for an ERROR, and for the end of the connection.
func (p *peer) expectEnd(summary string) *frame.Frame {
	p.t.Helper()
	refusal := p.expect("ERROR", "message:"+summary)
	if f, err := p.next(); f != nil || errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("after the error came %v, %v", f, err)
	}
	return refusal
}
