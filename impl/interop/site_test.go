package interop

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

// waitLimit bounds every wait. No test depends on its length.
const waitLimit = 2 * time.Minute

const anyPort = "127.0.0.1:0"

var silent = slog.New(slog.DiscardHandler)

// site is a broker with every stock port open.
type site struct {
	*testing.T
	ctx    context.Context
	config broker.Config
	broker *broker.Broker
	ports  broker.Stock
}

func inEveryMode(t *testing.T, config broker.Config, test func(s *site)) {
	t.Parallel()
	for mode := broker.Routing; mode.Valid(); mode++ {
		t.Run(mode.String(), func(t *testing.T) {
			config.Mode = mode
			test(newSite(t, config))
		})
	}
}

func newSite(t *testing.T, config broker.Config) *site {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	t.Cleanup(cancel)
	config.Listen, config.Stock.XSub, config.Stock.XPub, config.Stock.Pull = anyPort, anyPort, anyPort, anyPort
	// The long lease and reach keep a starved process from being taken for dead.
	config.Logger, config.Grace, config.Lease, config.Reach = cmp.Or(config.Logger, silent), -1, waitLimit, 20*time.Second
	s := &site{T: t, ctx: ctx, config: config}
	var err error
	s.broker, err = broker.Start(ctx, config)
	s.must(err)
	t.Cleanup(func() { s.must(s.broker.Close(ctx)) })
	s.ports = s.broker.Stock()
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) connect(options ...client.Option) *client.Client {
	s.Helper()
	c, err := client.Connect(s.ctx, s.broker.Address(), append(options, client.WithLogger(silent))...)
	s.must(err)
	s.Cleanup(func() { s.must(c.Close(s.ctx)) })
	return c
}

// subscribe fails the test at any gap or interruption.
func (s *site) subscribe(c *client.Client, prefix string) *client.Subscription {
	s.Helper()
	sub, err := c.Subscribe(s.ctx, prefix, client.WithDialect(client.Prefix), client.WithStall(waitLimit),
		client.OnEvent(func(event client.Event) { s.Errorf("with no fault, the subscriber was told: %v", event) }))
	s.must(err)
	return sub
}

func (s *site) receive(sub *client.Subscription) client.Message {
	s.Helper()
	m, err := sub.Receive(s.ctx)
	s.must(err)
	return m
}

// awaitStatus returns the first status that satisfies wanted.
func (s *site) awaitStatus(wanted func(broker.Status) bool) broker.Status {
	s.Helper()
	for {
		found, err := s.broker.Status(s.ctx, 100)
		s.must(err)
		if wanted(found) {
			return found
		}
	}
}

var havePyzmq = sync.OnceValue(func() error { return exec.Command("/usr/bin/python3", "-c", "import zmq").Run() })

// python starts a script from testdata, and returns the wait for its success.
func (s *site) python(script string, args ...string) (wait func()) {
	s.Helper()
	if err := havePyzmq(); err != nil && os.Getenv("CI") == "true" {
		s.Fatalf("libzmq's tests need python3-zmq: %v", err)
	} else if err != nil {
		s.Skipf("libzmq's tests need python3-zmq: %v", err)
	}
	command := exec.CommandContext(s.ctx, "/usr/bin/python3", slices.Concat([]string{"testdata/" + script}, args)...)
	command.Env = append(os.Environ(), "NATIVE="+s.broker.Address(), "XSUB="+s.ports.XSub, "XPUB="+s.ports.XPub, "PULL="+s.ports.Pull)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if output, err := command.CombinedOutput(); err != nil {
			s.Errorf("%s %v: %v\n%s", script, args, err, output)
		}
	}()
	wait = func() { <-done }
	s.Cleanup(wait)
	return wait
}
