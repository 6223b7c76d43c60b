package amqp

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/waittest"
)

func TestMain(m *testing.M) {
	waittest.Overlap()
	brokertest.Main()
	os.Exit(m.Run())
}

// patience is how long anything may take, on a machine that may be busy.
const patience = time.Minute

// site is a broker in this process.
type site struct {
	*broker.Broker
	t       *testing.T
	address string
}

// start makes the test a parallel one, and runs a broker for it.
func start(t *testing.T, config broker.Config) *site {
	t.Helper()
	t.Parallel()
	return startAnother(t, config)
}

func startAnother(t *testing.T, config broker.Config) *site {
	t.Helper()
	if config.Gateways.AMQP == nil {
		config.Gateways.AMQP = brokertest.AnyPort
	}
	running := brokertest.Start(t, config)
	return &site{running, t, brokertest.HostPort(running.Gateways().AMQP)}
}

func (s *site) dial() *peer { return dial(s.t, "amqp://"+s.address) }

func (s *site) native(options ...client.Option) *client.Client {
	s.t.Helper()
	c, err := client.Connect(within(s.t), s.Address(), options...)
	check(s.t, err)
	s.t.Cleanup(func() { _ = c.Close(within(s.t)) })
	return c
}

// figure returns one of the numbers in the status.
func (s *site) figure(name string) int {
	s.t.Helper()
	state, err := s.Status(within(s.t), 1)
	check(s.t, err)
	for _, section := range state.Sections {
		for _, figure := range section.Figures {
			if section.Name == "amqp" && figure.Name == name {
				return int(figure.Value)
			}
		}
	}
	s.t.Fatalf("the status has no figure %s", name)
	return 0
}

func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func next[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value, open := <-from:
		if !open {
			t.Fatalf("no %T came before the close", value)
		}
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

// refused checks an error's code, and a part of its text.
func refused(t *testing.T, err error, code int, text string) {
	t.Helper()
	if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal == nil || refusal.Code != code || !strings.Contains(refusal.Reason, text) {
		t.Fatalf("got %v, want %d with %q", err, code, text)
	}
}

// peer is a channel whose calls end the test if they fail.
type peer struct {
	*amqp.Channel
	t          *testing.T
	connection *amqp.Connection
	closed     chan *amqp.Error
}

func dial(t *testing.T, url string) *peer {
	t.Helper()
	connection, err := amqp.Dial(url)
	check(t, err)
	return opened(t, connection)
}

func opened(t *testing.T, connection *amqp.Connection) *peer {
	t.Helper()
	t.Cleanup(func() { _ = connection.CloseDeadline(time.Now().Add(patience)) })
	return (&peer{t: t, connection: connection}).another()
}

// another opens a further channel on the same connection.
func (p *peer) another() *peer {
	p.t.Helper()
	channel, err := p.connection.Channel()
	check(p.t, err)
	return &peer{channel, p.t, p.connection, channel.NotifyClose(make(chan *amqp.Error, 1))}
}

// queue declares a durable queue.
func (p *peer) queue(name string, arguments amqp.Table) {
	p.t.Helper()
	_, err := p.QueueDeclare(name, true, false, false, false, arguments)
	check(p.t, err)
}

// exchange declares a durable exchange.
func (p *peer) exchange(name, kind string, arguments amqp.Table) {
	p.t.Helper()
	check(p.t, p.ExchangeDeclare(name, kind, true, false, false, false, arguments))
}

// bound declares a durable queue, and binds it.
func (p *peer) bound(name, exchange, key string, arguments amqp.Table) {
	p.t.Helper()
	p.queue(name, nil)
	check(p.t, p.QueueBind(name, key, exchange, false, arguments))
}

func (p *peer) publish(exchange, key string, m amqp.Publishing) {
	p.t.Helper()
	check(p.t, p.PublishWithContext(context.Background(), exchange, key, false, false, m))
}

func persistent(body string) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)}
}

// send publishes persistent messages.
func (p *peer) send(exchange, key string, bodies ...string) {
	p.t.Helper()
	for _, body := range bodies {
		p.publish(exchange, key, persistent(body))
	}
}

// confirmed publishes with confirms, and reports whether the answer was an ack.
func (p *peer) confirmed(exchange, key string, m amqp.Publishing) bool {
	p.t.Helper()
	check(p.t, p.Confirm(false))
	confirmation, err := p.PublishWithDeferredConfirmWithContext(context.Background(), exchange, key, false, false, m)
	check(p.t, err)
	acked, err := confirmation.WaitContext(within(p.t))
	check(p.t, err)
	return acked
}

func (p *peer) consume(queue string, arguments amqp.Table) <-chan amqp.Delivery {
	p.t.Helper()
	deliveries, err := p.Consume(queue, "", false, false, false, false, arguments)
	check(p.t, err)
	return deliveries
}

// get takes a message that must be there, and does not acknowledge it.
func (p *peer) get(queue string) amqp.Delivery {
	p.t.Helper()
	delivery, found, err := p.Get(queue, false)
	check(p.t, err)
	equal(p.t, "whether "+queue+" has a message", found, true)
	return delivery
}

func (p *peer) waiting(queue string) int {
	p.t.Helper()
	state, err := p.QueueDeclarePassive(queue, false, false, false, false, nil)
	check(p.t, err)
	return state.Messages
}

// holds empties a queue, which must have had exactly these bodies.
func (p *peer) holds(queue string, want ...string) {
	p.t.Helper()
	var got []string
	for {
		delivery, found, err := p.Get(queue, true)
		check(p.t, err)
		if !found {
			break
		}
		got = append(got, string(delivery.Body))
	}
	if !slices.Equal(got, want) {
		p.t.Fatalf("%s held %q, not %q", queue, got, want)
	}
}

// hasQueue and hasExchange ask on a channel of their own, since the answer no closes it.
func (p *peer) hasQueue(name string) bool {
	p.t.Helper()
	asker := p.another()
	_, err := asker.QueueDeclarePassive(name, false, false, false, false, nil)
	return asker.found(err)
}

func (p *peer) hasExchange(name string) bool {
	p.t.Helper()
	asker := p.another()
	return asker.found(asker.ExchangeDeclarePassive(name, "direct", false, false, false, false, nil))
}

func (p *peer) found(err error) bool {
	p.t.Helper()
	if err != nil {
		refused(p.t, err, amqp.NotFound, "NOT_FOUND - no ")
		return false
	}
	check(p.t, p.Close())
	return true
}

// closes waits for the broker to close the channel.
func (p *peer) closes(code int, text string) {
	p.t.Helper()
	refused(p.t, next(p.t, p.closed), code, text)
}

// receives checks the next deliveries' bodies, and returns the last.
func receives(t *testing.T, deliveries <-chan amqp.Delivery, bodies ...string) (last amqp.Delivery) {
	t.Helper()
	for _, body := range bodies {
		last = next(t, deliveries)
		equal(t, "the next body", string(last.Body), body)
	}
	return last
}
