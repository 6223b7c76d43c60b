// Package websocket makes a WebSocket look like any other socket to the host.
package websocket

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// Protocol is what is spoken inside a WebSocket.
type Protocol struct {
	// Names are the subprotocols, best first. A client need not ask for any.
	Names []string
	// FrameBytes is set for a protocol of text, whose clients expect one frame in each message. It
	// returns the length of the first frame, or zero if that is not whole.
	FrameBytes func(data []byte) int
}

type socketKey struct{}

// KeepSocket must be the ConnContext of a server whose requests are given to Accept.
func KeepSocket(ctx context.Context, socket net.Conn) context.Context {
	return context.WithValue(ctx, socketKey{}, socket)
}

// Accept upgrades a request, or answers it with an error.
//
// A page from any origin may connect, as with other brokers, since no page is served from here and
// no cookie logs one in. A browser does show a client certificate unasked, so a request that has
// one must come from no page at all, or from one on the same host.
func Accept(w http.ResponseWriter, r *http.Request, protocol Protocol) (net.Conn, error) {
	certified := r.TLS != nil && len(r.TLS.PeerCertificates) > 0
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: protocol.Names, InsecureSkipVerify: !certified})
	if err != nil {
		return nil, err
	}
	ws.SetReadLimit(-1) // A message is read as a stream, and the gateway limits what is in it.
	return &conn{Conn: r.Context().Value(socketKey{}).(net.Conn), ws: ws, frameBytes: protocol.FrameBytes}, nil
}

// conn leaves addresses and deadlines to the socket beneath it.
type conn struct {
	net.Conn
	ws         *websocket.Conn
	frameBytes func([]byte) int
	// message is the one that is being read, or nil.
	message io.Reader
	// unsent is the start of a frame that is not yet whole.
	unsent []byte
}

// Read takes text and binary messages alike.
func (c *conn) Read(into []byte) (count int, err error) {
	for count == 0 && err == nil {
		if c.message == nil {
			_, c.message, err = c.ws.Reader(context.Background())
			continue
		}
		count, err = c.message.Read(into)
		if err == io.EOF { //nolint:errorlint // A socket that ends within a message gives a wrapped EOF.
			c.message, err = nil, nil
		}
	}
	if websocket.CloseStatus(err) != -1 || errors.Is(err, net.ErrClosed) {
		err = io.EOF
	}
	return count, err
}

func (c *conn) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	if c.frameBytes == nil {
		return len(data), c.ws.Write(context.Background(), websocket.MessageBinary, data)
	}
	rest := data
	if len(c.unsent) > 0 {
		c.unsent = append(c.unsent, data...)
		rest = c.unsent
	}
	sent := false
	for len(rest) > 0 {
		size := c.frameBytes(rest)
		if size == 0 {
			break
		}
		if err := c.writeFrame(rest[:size]); err != nil {
			return 0, err
		}
		rest, sent = rest[size:], true
	}
	if sent || len(c.unsent) == 0 {
		c.unsent = append([]byte(nil), rest...)
	}
	return len(data), nil
}

func (c *conn) writeFrame(frame []byte) error {
	kind := websocket.MessageBinary
	if utf8.Valid(frame) {
		kind = websocket.MessageText
	}
	return c.ws.Write(context.Background(), kind, frame)
}

// CloseWrite says goodbye in WebSocket's way, and waits for the answer until the socket's deadline.
func (c *conn) CloseWrite() error { return c.ws.Close(websocket.StatusNormalClosure, "") }

// Close first closes the socket beneath any TLS, so that nothing waits for the peer.
func (c *conn) Close() error {
	socket := c.Conn
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	_ = socket.Close()
	return c.ws.CloseNow()
}
