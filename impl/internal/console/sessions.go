package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/impl/internal/embedded"
	"example.com/tandem/model/access"
)

const (
	// clientName is how the console's clients appear in the status.
	clientName = "console"
	// maxSessions bounds the logins that have a client at once.
	maxSessions = 256
	// sessionIdleTime is how long a client outlasts its last request.
	sessionIdleTime = 15 * time.Second
	// connectTimeout is how long a request waits for a broker that serves, such as a cluster's leader.
	connectTimeout = 5 * time.Second
	// closeTimeout is how long a client has to take its leave.
	closeTimeout = time.Second
)

var errBusy = errors.New("the console is busy")

// sessions keeps a client for each login that is in use, which all its requests share.
type sessions struct {
	broker Broker
	// lifetime ends at close, and running counts the sessions that have yet to end.
	lifetime context.Context
	end      context.CancelFunc
	running  sync.WaitGroup

	mutex sync.Mutex // guards open, and each session's users and idle
	open  map[access.Login]*session
}

type session struct {
	login access.Login
	link  *embedded.Link
	users int
	idle  *time.Timer

	// client and err are set before connected is closed.
	connected chan struct{}
	client    *client.Client
	err       error
}

func newSessions(broker Broker) *sessions {
	s := &sessions{broker: broker, open: map[access.Login]*session{}}
	s.lifetime, s.end = context.WithCancel(context.Background())
	return s
}

// acquire returns the caller's session, which may still be connecting. Release must follow.
func (s *sessions) acquire(caller Caller) (*session, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	found := s.open[caller.Login]
	switch {
	case s.lifetime.Err() != nil:
		return nil, errors.New("the broker is stopping")
	case found != nil:
	case len(s.open) >= maxSessions:
		return nil, fmt.Errorf("%w: %d users are logged in", errBusy, maxSessions)
	default:
		link, options := s.broker.Link(caller)
		found = &session{login: caller.Login, link: link, idle: time.NewTimer(sessionIdleTime), connected: make(chan struct{})}
		s.open[caller.Login] = found
		s.running.Go(func() { s.run(found, options) })
	}
	found.users++
	return found, nil
}

// release takes a session from acquire, or nil.
func (s *sessions) release(done *session) {
	if done == nil {
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	done.users--
	done.idle.Reset(sessionIdleTime)
}

// run is the life of one session.
func (s *sessions) run(one *session, options []client.Option) {
	ctx, cancel := context.WithTimeout(embedded.With(s.lifetime, one.link), connectTimeout)
	options = append(options, client.WithName(clientName), client.WithLogger(slog.New(slog.DiscardHandler)))
	one.client, one.err = client.Connect(ctx, one.link.Address, options...)
	cancel()
	if one.err != nil {
		s.forget(one, true)
		close(one.connected)
		return
	}
	close(one.connected)
	for ended := false; !ended; {
		select {
		case <-one.idle.C:
			ended = s.forget(one, false)
		case <-s.lifetime.Done():
			ended = true
		}
	}
	ctx, cancel = context.WithTimeout(s.lifetime, closeTimeout) // A broker that has stopped takes no leave.
	defer cancel()
	_ = one.client.Close(ctx) // Each publish has had its own answer.
}

// forget removes a session, unless it is in use and need not go, and reports whether it did.
func (s *sessions) forget(one *session, must bool) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if one.users > 0 && !must {
		return false
	}
	delete(s.open, one.login)
	return true
}

func (s *sessions) close() {
	s.mutex.Lock()
	s.end()
	s.mutex.Unlock()
	s.running.Wait()
}

func (one *session) await(ctx context.Context) (*client.Client, error) {
	select {
	case <-one.connected:
		return one.client, one.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
