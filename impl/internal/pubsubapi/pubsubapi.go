// Package pubsubapi serves Google Pub/Sub's API, by gRPC and REST. It turns each request into a
// call of model/gateway/pubsub/api, sends that to the gateway as a connection would, and turns
// the answer back. It decides nothing, so followers and recordings need to know nothing of it.
package pubsubapi

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/status"

	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/message"
)

const (
	// maxRequestBytes bounds a request in Protocol Buffers. The gateway has Google's lower limits.
	maxRequestBytes = 15 << 20
	// maxElements bounds a request's parts, each of which takes far more memory than it took bytes.
	maxElements = 300_000
	// keptLinks is how many tokens one HTTP connection may have used before the idle ones' links are closed.
	keptLinks = 16
	// maxStreams bounds the calls in progress on one HTTP/2 connection, and windowBytes what it may send ahead.
	maxStreams  = 1000
	windowBytes = 4<<20 - 1
	// pingAfter is the silence after which an HTTP/2 client must show that it is alive.
	pingAfter = time.Minute
)

var errTooManyElements = status.Errorf(codes.InvalidArgument, "The request has more than %d elements.", maxElements)

// Connect proves a request's bearer token or certificate, and returns a connection to the gateway.
// Its error wraps message.ErrDenied or message.ErrLimit, unless the broker is stopping.
type Connect func(ctx context.Context, request *http.Request) (net.Conn, error)

// API is an http.Handler.
type API struct {
	connect Connect
	grpc    *grpc.Server
	routes  []route
	running sync.WaitGroup

	mu sync.Mutex
	// clients is nil once the API is closed.
	clients map[net.Conn]*client
}

// client is one HTTP connection.
type client struct {
	mu sync.Mutex
	// links is by Authorization header. It is nil once the connection has closed.
	links map[string]*link
}

type clientKey struct{}

// New returns the API of one broker.
func New(connect Connect) *API {
	a := &API{connect: connect, routes: newRoutes(), clients: map[net.Conn]*client{}}
	a.grpc = grpc.NewServer(grpc.UnknownServiceHandler(a.serveCall), grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2("proto")}))
	return a
}

// Attach lets the API follow the connections of a server, which has yet to start.
func (a *API) Attach(server *http.Server) {
	server.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams: maxStreams, MaxReceiveBufferPerConnection: windowBytes, MaxReceiveBufferPerStream: windowBytes, SendPingTimeout: pingAfter,
	}
	server.ConnContext = func(ctx context.Context, socket net.Conn) context.Context {
		c := &client{}
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.clients != nil {
			c.links, a.clients[socket] = map[string]*link{}, c
		}
		return context.WithValue(ctx, clientKey{}, c)
	}
	server.ConnState = func(socket net.Conn, state http.ConnState) {
		if state != http.StateClosed {
			return
		}
		a.mu.Lock()
		c := a.clients[socket]
		a.mu.Unlock()
		if c != nil {
			c.close()
		}
		a.mu.Lock()
		delete(a.clients, socket)
		a.mu.Unlock()
	}
}

func (c *client) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.links {
		l.close()
	}
	c.links = nil
}

// ServeHTTP implements http.Handler.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"):
		a.serveGRPC(w, r)
	case r.URL.Path == "/":
		_, _ = io.WriteString(w, "Ok\n") // Scripts wait for this from Google's emulator.
	default:
		a.serveREST(w, r)
	}
}

// Close returns once the API has no goroutine left. Its servers and its connections have been closed.
func (a *API) Close() {
	a.mu.Lock()
	clients := a.clients
	a.clients = nil
	a.mu.Unlock()
	for _, c := range clients {
		c.close()
	}
	a.grpc.Stop()
	a.running.Wait()
}

// open begins a call for a request, on the link that has its login.
func (a *API) open(r *http.Request) (*exchange, error) {
	c, token := r.Context().Value(clientKey{}).(*client), r.Header.Get("Authorization")
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links == nil {
		return nil, errBroken
	}
	if l := c.links[token]; l != nil && !l.broken() {
		return l.open(), nil
	}
	for other, l := range c.links {
		if len(c.links) >= keptLinks && l.idle() {
			l.close()
			delete(c.links, other)
		}
	}
	socket, err := a.connect(r.Context(), r)
	switch {
	case errors.Is(err, message.ErrDenied):
		return nil, status.Error(codes.Unauthenticated, "The request has no valid bearer token: "+err.Error())
	case errors.Is(err, message.ErrLimit):
		return nil, status.Error(codes.ResourceExhausted, err.Error())
	case err != nil:
		return nil, errBroken
	}
	l := newLink(socket)
	a.running.Go(l.read)
	a.running.Go(l.write)
	c.links[token] = l
	return l.open(), nil
}

func errorOf(answer *api.Answer) error {
	return status.Error(codes.Code(answer.Error.Code), strings.ToValidUTF8(answer.Error.Text, "\uFFFD"))
}
