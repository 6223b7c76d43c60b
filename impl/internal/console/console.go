// Package console serves a broker's web page, and the JSON API under it.
//
// The API decides nothing about permissions. It acts through a native client that has logged in
// as the request's user, so a request may do just what that user's own programs may.
//
//   - console.go has the routes, and guard.go keeps other sites away from them.
//   - sessions.go keeps one client for each login.
//   - inspect.go, messages.go, tail.go, queues.go and exchanges.go are the API.
//   - page/ is the page: plain files, which page.go serves as they are.
package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/impl/internal/embedded"
	"example.com/tandem/model/access"
	"example.com/tandem/model/inspect"
)

const (
	// callTimeout bounds a request's work at the broker. It is below the port's limit on writing.
	callTimeout = 25 * time.Second
	// maxBodyBytes bounds a request's JSON.
	maxBodyBytes = 4 << 20
)

// Caller is whoever a request has proved to be.
type Caller struct {
	access.Login
	Grant access.Grant
	// Token is the request's, if the broker has checked it.
	Token string
	// Open says that the broker has no rules, and so takes anybody.
	Open bool
}

// Broker is what the console needs of the broker that serves it.
type Broker interface {
	// Identify returns a request's caller under the rules in force, or why it may not log in.
	Identify(r *http.Request) (Caller, error)
	// Link returns the way in for one of the caller's clients, and the options that go with it.
	Link(caller Caller) (*embedded.Link, []client.Option)
	// HasQueues and InCluster report what the broker was started with.
	HasQueues() bool
	InCluster() bool
}

// Console is an http.Handler for every path that the broker's other routes leave.
type Console struct {
	broker   Broker
	routes   *http.ServeMux
	guard    *guard
	sessions *sessions
	// tails has a place for each tail that is running.
	tails chan struct{}
}

// New returns a console. The hosts are names under which a browser may use it without a token,
// besides localhost and IP addresses.
func New(broker Broker, hosts []string) *Console {
	c := &Console{broker: broker, routes: http.NewServeMux(), guard: newGuard(hosts), sessions: newSessions(broker), tails: make(chan struct{}, maxTails)}
	servePage(c.routes)
	for pattern, serve := range map[string]func(*request) (any, error){
		"GET /api/session":  showSession,
		"GET /api/summary":  showSummary,
		"GET /api/clients":  showClients,
		"GET /api/map":      showMap,
		"GET /api/topics":   showTopics,
		"GET /api/retained": showRetained,
		"GET /api/why":      showWhy,
		"GET /api/cluster":  showCluster,
		"GET /api/tail":     tail,
		"POST /api/publish": publish,

		"GET /api/queues":         listQueues,
		"POST /api/queues":        createQueue,
		"GET /api/queue":          showQueue,
		"DELETE /api/queue":       countOf((*client.Client).DeleteQueue),
		"GET /api/queue/messages": peekQueue,
		"POST /api/queue/seek":    seekQueue,
		"POST /api/queue/purge":   countOf((*client.Client).PurgeQueue),
		"POST /api/queue/redrive": countOf((*client.Client).RedriveQueue),

		"GET /api/exchanges":    listExchanges,
		"POST /api/exchanges":   createExchange,
		"DELETE /api/exchanges": deleteExchange,
		"POST /api/bindings":    createBinding,
		"DELETE /api/bindings":  deleteBinding,
	} {
		c.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { c.serveAPI(w, r, serve) })
	}
	return c
}

// ServeHTTP implements http.Handler.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setSafetyHeaders(w.Header())
	c.routes.ServeHTTP(w, r)
}

// Close ends the console's clients. The requests that use them must have been cancelled.
func (c *Console) Close() { c.sessions.close() }

// request is one call of the API, by a caller who has been identified.
type request struct {
	*http.Request
	console *Console
	writer  http.ResponseWriter
	caller  Caller
	query   url.Values
	// ctx ends with the request, or after callTimeout.
	ctx context.Context
	// session is nil until connect is called.
	session *session
}

// serveAPI writes what serve returns, unless that is nil with no error.
func (c *Console) serveAPI(w http.ResponseWriter, r *http.Request, serve func(*request) (any, error)) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "application/json")
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	call := &request{Request: r, console: c, writer: w, ctx: ctx}
	defer func() { c.sessions.release(call.session) }()
	var answer any
	err := call.admit()
	if err == nil {
		answer, err = serve(call)
	}
	if err != nil {
		code, kind := classify(err)
		if code == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		w.WriteHeader(code)
		answer = map[string]string{"error": err.Error(), "kind": kind}
	}
	if answer != nil {
		_ = json.NewEncoder(w).Encode(answer) // It fails only if the caller has gone.
	}
}

var errLogin = errors.New("log in")

func (r *request) admit() (err error) {
	if err := r.console.guard.checkOrigin(r.Request); err != nil {
		return err
	}
	r.caller, err = r.console.broker.Identify(r.Request)
	if err != nil {
		return fmt.Errorf("%w: %w", errLogin, err)
	}
	if r.caller.Token == "" {
		if err := r.console.guard.checkHost(r.Request); err != nil {
			return err
		}
	}
	r.query, err = url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return fmt.Errorf("%w query: %w", client.ErrInvalid, err)
	}
	return nil
}

// classify returns an error's HTTP status, and the word by which a program can tell it.
func classify(err error) (code int, kind string) {
	for _, class := range []struct {
		err  error
		code int
		kind string
	}{
		{errLogin, http.StatusUnauthorized, "login"},
		{client.ErrInDoubt, http.StatusGatewayTimeout, "in-doubt"},
		{client.ErrDenied, http.StatusForbidden, "denied"},
		{client.ErrNotFound, http.StatusNotFound, "not-found"},
		{client.ErrExists, http.StatusConflict, "exists"},
		{client.ErrInUse, http.StatusConflict, "in-use"},
		{client.ErrQueueFull, http.StatusConflict, "queue-full"},
		{client.ErrDiskFull, http.StatusInsufficientStorage, "disk-full"},
		{client.ErrSchema, http.StatusUnprocessableEntity, "schema"},
		{errBusy, http.StatusTooManyRequests, "busy"},
		{client.ErrLimit, http.StatusBadRequest, "limit"},
		{client.ErrInvalid, http.StatusBadRequest, "invalid"},
	} {
		if errors.Is(err, class.err) {
			return class.code, class.kind
		}
	}
	return http.StatusServiceUnavailable, "unavailable"
}

// connect returns the caller's client, which is the request's until it ends.
func (r *request) connect() (connected *client.Client, err error) {
	if r.session == nil {
		r.session, err = r.console.sessions.acquire(r.caller)
		if err != nil {
			return nil, err
		}
	}
	return r.session.await(r.ctx)
}

// decode reads the request's body, which is one JSON object with no unknown field.
func (r *request) decode(into any) error {
	decoder := json.NewDecoder(http.MaxBytesReader(r.writer, r.Body, maxBodyBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fmt.Errorf("%w: the request's body is over %d bytes", client.ErrLimit, maxBodyBytes)
	}
	if err != nil {
		return fmt.Errorf("%w JSON in the request's body: %w", client.ErrInvalid, err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w JSON in the request's body: something follows the object", client.ErrInvalid)
	}
	return nil
}

// limit returns the length that the request asks of a list.
func (r *request) limit(usual int) (int, error) {
	if !r.query.Has("limit") {
		return usual, nil
	}
	limit, err := strconv.Atoi(r.query.Get("limit"))
	if err != nil || limit < 1 || limit > inspect.MaxLimit {
		return 0, fmt.Errorf("%w limit: it must be a whole number from 1 to %d", client.ErrInvalid, inspect.MaxLimit)
	}
	return limit, nil
}

// text returns a parameter in the form that JSON gives a topic's name, so that any bytes can come back.
func (r *request) text(name string) string {
	var text client.StatusText
	if text.UnmarshalText([]byte(r.query.Get(name))) != nil {
		return r.query.Get(name)
	}
	return string(text)
}

// filter returns the request's filter, or one for every topic if it has none.
func (r *request) filter() (filter client.Filter, err error) {
	if r.query.Get("filter") == "" {
		return access.Everything, nil
	}
	filter.Pattern = r.text("filter")
	if dialect := r.query.Get("dialect"); dialect != "" {
		if err := filter.Dialect.UnmarshalText([]byte(dialect)); err != nil {
			return filter, fmt.Errorf("%w dialect: %w", client.ErrInvalid, err)
		}
	}
	return filter, nil
}
