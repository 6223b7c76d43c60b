package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/opening"
	"example.com/tandem/impl/internal/pubsubapi"
	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/impl/internal/websocket"
	"example.com/tandem/model/gateway/stomp"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/server"
)

const (
	// gatewayHeaderTime is how long a client has for its TLS handshake, and for a request's headers.
	gatewayHeaderTime = 10 * time.Second
	// gatewayIdleTime is how long a connection may go without a request.
	gatewayIdleTime = 10 * time.Minute
)

// gatewayServers is the servers of the gateways that are reached through HTTP.
type gatewayServers struct {
	servers []*http.Server
	serving sync.WaitGroup
	// pubsub is nil unless it has a port.
	pubsub *pubsubapi.API
}

// close follows that of the host, which has every connection that has been upgraded.
func (g *gatewayServers) close() {
	for _, s := range g.servers {
		_ = s.Close()
	}
	g.serving.Wait()
	if g.pubsub != nil {
		g.pubsub.Close()
	}
}

func (b *Broker) listenForWebSockets(ctx context.Context, at address.Address, secure bool) (string, error) {
	toMQTT := b.upgradeTo(machine.MQTT, websocket.Protocol{Names: []string{"mqtt", "mqttv3.1"}})
	toSTOMP := b.upgradeTo(machine.STOMP, websocket.Protocol{Names: []string{"v12.stomp", "v11.stomp", "v10.stomp"}, FrameBytes: stomp.FrameBytes})
	routes := http.NewServeMux()
	routes.Handle("GET /mqtt", toMQTT)
	routes.Handle("GET /stomp", toSTOMP)
	// RabbitMQ serves both at this path. An MQTT client must name its subprotocol, and a STOMP client need not.
	routes.HandleFunc("GET /ws", func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Sec-WebSocket-Protocol"), "mqtt") {
			toMQTT(w, r)
		} else {
			toSTOMP(w, r)
		}
	})
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this port has WebSockets at /mqtt and /stomp", http.StatusNotFound)
	})
	s := &http.Server{Handler: routes, ConnContext: websocket.KeepSocket, IdleTimeout: gatewayHeaderTime}
	return b.serveGateway(ctx, s, at, secure, "http/1.1")
}

func (b *Broker) upgradeTo(port machine.Port, protocol websocket.Protocol) http.HandlerFunc {
	opener := server.Openers{}.Of(port)
	return func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, protocol)
		if err != nil {
			return // The client has been told why.
		}
		_ = b.admit(r, socket, port, func(acceptor *trust.Acceptor, socket net.Conn, reserve func(string) error) (trust.Accepted, error) {
			return opening.Accept(acceptor.Users, socket, r.TLS, opener, reserve)
		})
	}
}

// admit gives the machine a connection that stands for a request's. The host logs a refusal.
func (b *Broker) admit(r *http.Request, socket net.Conn, port machine.Port, handshake host.Handshake) error {
	local := address.Of(r.Context().Value(http.LocalAddrContextKey).(net.Addr))
	remote := "tcp://" + r.RemoteAddr
	if local.Path != "" {
		remote = local.String()
	}
	return b.host.Admit(host.Entrance{Port: port, Handshake: handshake}, socket, local.String(), remote)
}

func (b *Broker) listenForPubSub(ctx context.Context, at address.Address, secure bool) (string, error) {
	g := &b.gatewayServers
	if g.pubsub == nil {
		g.pubsub = pubsubapi.New(b.connectToPubSub)
	}
	s := &http.Server{Handler: b.refuseOtherSites(g.pubsub), IdleTimeout: gatewayIdleTime, Protocols: new(http.Protocols)}
	s.Protocols.SetHTTP1(true)
	s.Protocols.SetHTTP2(true)
	s.Protocols.SetUnencryptedHTTP2(true)
	g.pubsub.Attach(s)
	return b.serveGateway(ctx, s, at, secure, "h2", "http/1.1")
}

// refuseOtherSites keeps a page that somebody happens to visit from acting through their browser.
// A site that points its own name at the broker passes for the same origin, so a page also needs TLS or a user's token.
func (b *Broker) refuseOtherSites(next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tokenCounts := b.inForce.security.Load().gate.Users != nil && bearerToken(r) != ""
		if r.Header.Get("Origin") != "" && r.TLS == nil && !tokenCounts {
			http.Error(w, "a request from a web page needs TLS or a user's token", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	}))
}

func (b *Broker) connectToPubSub(_ context.Context, r *http.Request) (net.Conn, error) {
	ours, machines := net.Pipe()
	err := b.admit(r, machines, machine.PubSub, func(acceptor *trust.Acceptor, socket net.Conn, reserve func(string) error) (trust.Accepted, error) {
		login, err := acceptor.Users.Login(bearerToken(r), r.TLS)
		if err == nil {
			err = reserve(login.User)
		}
		return trust.Accepted{Socket: socket, Identity: login.User, Credential: login.Credential}, err
	})
	if err != nil {
		return nil, err
	}
	return ours, nil
}

// bearerToken returns nothing if the request has none.
func bearerToken(r *http.Request) trust.Token {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return trust.Token(strings.TrimSpace(token))
}

// serveGateway starts a server. A connection beyond the broker's limit waits its turn.
func (b *Broker) serveGateway(ctx context.Context, s *http.Server, at address.Address, secure bool, protocols ...string) (string, error) {
	config := &b.inForce.config // Nothing can reload it before Start has returned.
	listener, err := at.Listen(ctx, address.Congestion(config.Congestion))
	if err != nil {
		return "", err
	}
	bound := address.Of(listener.Addr()).String()
	listener = netutil.LimitListener(listener, cmp.Or(config.Limits.Connections, host.DefaultMaxConnections)+host.DefaultMaxHandshakes)
	if secure {
		listener = tls.NewListener(listener, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			return b.tlsFor(hello, protocols)
		}})
	}
	s.MaxHeaderBytes, s.ReadHeaderTimeout, s.ErrorLog = httpHeaderBytes, gatewayHeaderTime, log.New(httpErrors{b.log.Logger()}, "", 0)
	g := &b.gatewayServers
	g.servers = append(g.servers, s)
	g.serving.Go(func() { _ = s.Serve(listener) }) // It ends only at close.
	return bound, nil
}
