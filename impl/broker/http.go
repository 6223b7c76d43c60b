package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/console"
	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
)

// The limits of the HTTP port. A connection beyond the limit waits its turn.
const (
	httpConnections = 256
	httpHeaderBytes = 16 << 10
	httpReadTime    = 5 * time.Second
	httpWriteTime   = 30 * time.Second
	// httpRows is the length of the status's lists when a request names none.
	httpRows = 1000
)

type httpPort struct {
	address string
	server  *http.Server
	console *console.Console
	done    chan struct{}
	// metricsQueues is how many queues have series of their own.
	metricsQueues int
}

// HTTPAddress returns where the broker serves HTTP, with the port that it was
// given, or "" if it does not. With TLS, it begins with https://.
func (b *Broker) HTTPAddress() string { return b.http.address }

func (b *Broker) openHTTP(ctx context.Context, config Config) error {
	if config.HTTP == "" {
		return nil
	}
	wanted, secure, err := b.security.parseHTTP(config.HTTP)
	if err != nil {
		return fmt.Errorf("http: %w", err)
	}
	listener, err := wanted.Listen(ctx, address.Congestion(config.Congestion))
	if err != nil {
		return fmt.Errorf("http: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", b.serveHealth)
	routes.HandleFunc("GET /status", b.serveStatus)
	routes.HandleFunc("GET /metrics", b.serveMetrics)
	page := b.newConsole(config, wanted)
	for _, pattern := range []string{"GET /{$}", "/console/", "/api/"} {
		routes.Handle(pattern, page)
	}
	port := httpPort{address: address.Of(listener.Addr()).String(), console: page, done: make(chan struct{}), server: &http.Server{
		Handler: routes, MaxHeaderBytes: httpHeaderBytes, ReadTimeout: httpReadTime, WriteTimeout: httpWriteTime,
		ErrorLog: log.New(httpErrors{b.log.Logger()}, "", 0),
	}}
	port.metricsQueues = max(0, cmp.Or(config.MetricsQueues, DefaultMetricsQueues))
	b.http = port
	b.security.warnIfExposed(port.address, !b.security.policy.HTTP().Admin.IsEmpty(), secure)
	listener = netutil.LimitListener(listener, httpConnections)
	if secure {
		b.http.address = strings.Replace(port.address, "tcp://", "https://", 1)
		listener = tls.NewListener(listener, &tls.Config{GetConfigForClient: b.httpTLS})
	}
	go func() {
		defer close(port.done)
		_ = port.server.Serve(listener) // it ends only at close
	}()
	return nil
}

// httpErrors gives net/http's messages one text, so that the limit on similar lines applies to them.
type httpErrors struct{ logger *slog.Logger }

func (e httpErrors) Write(line []byte) (int, error) {
	cause, level := strings.TrimSpace(string(line)), slog.LevelWarn
	if strings.HasSuffix(cause, "EOF") || strings.HasSuffix(cause, "reset by peer") {
		level = slog.LevelDebug // A probe of the port hangs up in the TLS handshake.
	}
	e.logger.Log(context.Background(), level, "an HTTP connection failed", "cause", cause)
	return len(line), nil
}

func (p *httpPort) close() {
	if p.server != nil {
		_ = p.server.Close()
		<-p.done
		p.console.Close()
	}
}

func (b *Broker) serveStatus(w http.ResponseWriter, r *http.Request) {
	limit := httpRows
	if text := r.URL.Query().Get("limit"); text != "" {
		asked, err := strconv.Atoi(text)
		if err != nil {
			http.Error(w, "limit must be a whole number", http.StatusBadRequest)
			return
		}
		limit = asked
	}
	grant, ok := b.admitAdmin(w, r)
	if !ok {
		return
	}
	switch found, err := b.statusFor(r.Context(), grant, limit); {
	case errors.Is(err, message.ErrInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_ = json.NewEncoder(w).Encode(found) // it fails only if the caller has gone
	}
}

// admitAdmin returns a request's grant, or refuses the request if that has no admin permission.
func (b *Broker) admitAdmin(w http.ResponseWriter, r *http.Request) (access.Grant, bool) {
	grant, err := b.identify(r)
	if err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return grant, false
	}
	if grant.Admin.IsEmpty() {
		http.Error(w, grant.Holder+" has no admin permission", http.StatusForbidden)
		return grant, false
	}
	return grant, true
}

// identify returns the grant of a request's bearer token or certificate, or else the port's own.
func (b *Broker) identify(r *http.Request) (access.Grant, error) {
	s := b.inForce.security.Load()
	token := bearerToken(r)
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		name, err := s.gate.Users.Identify(token, r.TLS)
		if grant := s.policy.User(name); token != "" || err == nil && !grant.Admin.IsEmpty() {
			return grant, err
		}
	}
	if !s.takesTokensAlone() || token == "" {
		grant := s.policy.HTTP()
		if grant.Admin.IsEmpty() {
			return grant, errors.New("this needs the bearer token of a user with an admin permission")
		}
		return grant, nil
	}
	name, err := s.gate.Users.Identify(token, nil)
	return s.policy.User(name), err
}
