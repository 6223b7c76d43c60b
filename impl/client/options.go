package client

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"example.com/tandem/impl/driver"
	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/impl/internal/trust"
	core "example.com/tandem/model/client"
)

// Option is a setting for Connect.
type Option interface{ applyToClient(*settings) }

type settings struct {
	config  core.Config
	dialer  trust.Dialer
	logger  *slog.Logger
	onEvent func(Event)
	// congestion is the algorithm of the client's TCP sockets.
	congestion address.Congestion
	// simulator is nil on real sockets.
	simulator driver.Simulator

	record tape.Options
}

// configure applies the options, gives this incarnation a key and the ID that
// follows from it, and puts every address in the form that the machine expects.
func configure(brokers string, options []Option) (*settings, error) {
	s := &settings{config: core.DefaultConfig(strings.Split(brokers, ",")...), logger: slog.Default(), simulator: driver.Find(brokers)}
	if s.simulator != nil {
		s.logger = slog.New(slog.DiscardHandler) // Hundreds of runs with faults would bury a test's output.
	}
	for _, option := range options {
		option.applyToClient(s)
	}
	if s.simulator != nil {
		s.simulator.Configure(&s.config)
		s.record.Path = "" // A seed repeats the run.
		return s, nil
	}
	s.dialer.Key = trust.NewKey()
	s.config.Seed, s.config.ID = rand.Uint64(), PeerID(s.dialer.Key.ID())
	addresses := slices.DeleteFunc([]*string{&s.config.Listen, &s.config.Advertise}, func(text *string) bool { return *text == "" })
	for i := range s.config.Brokers {
		addresses = append(addresses, &s.config.Brokers[i])
	}
	for _, text := range addresses {
		parsed, err := address.Parse(strings.TrimSpace(*text))
		if err != nil {
			return nil, err
		}
		*text = parsed.String()
	}
	if err := s.dialer.Token.Check(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return s, s.congestion.Check()
}

type clientOption func(*settings)

func (o clientOption) applyToClient(s *settings) { o(s) }

// WithName labels the client for operators. Nobody verifies it.
func WithName(name string) Option {
	return clientOption(func(s *settings) { s.config.Name = name })
}

// WithListen sets where the client accepts peers, outside routing mode. The
// default is a free port on the interface by which it reaches the broker.
func WithListen(address string) Option {
	return clientOption(func(s *settings) { s.config.Listen = address })
}

// WithAdvertise sets the address that peers are told to dial, for a client
// behind NAT or in a container. Port 0 stands for the port that it listens on.
func WithAdvertise(address string) Option {
	return clientOption(func(s *settings) { s.config.Advertise = address })
}

// WithCongestion sets the congestion control algorithm, such as "cubic" or "bbr", of every TCP
// socket that the client dials or accepts. It governs what the client sends. The default is the
// system's. Connect fails with ErrInvalid if the kernel lacks or forbids it, or is not Linux.
func WithCongestion(algorithm string) Option {
	return clientOption(func(s *settings) { s.congestion = address.Congestion(algorithm) })
}

// WithLogger replaces slog's default logger. Events that have no handler are
// logged, so that no loss goes unreported.
func WithLogger(logger *slog.Logger) Option {
	return clientOption(func(s *settings) { s.logger = logger })
}

// WithToken logs in to the broker. Other clients never see the token.
func WithToken(token string) Option {
	return clientOption(func(s *settings) { s.dialer.Token = trust.Token(token) })
}

// WithTLS speaks TLS to the broker, with a client certificate if config has one.
// Links between clients need no settings: if the broker has TLS or any rules of
// access, they use mutual TLS with keys that the broker vouches for.
func WithTLS(config *tls.Config) Option {
	if config == nil {
		config = &tls.Config{} // A nil config must not quietly mean plain text.
	}
	return clientOption(func(s *settings) { s.dialer.TLS = config.Clone() })
}

// WithRecording writes every input of the client's state machine to a file, for
// `tandem replay`. It stops, with a warning, at limitBytes; zero is 256 MiB. The
// file holds the messages, but no token or key. An earlier recording at the path
// is renamed to end in ".previous".
func WithRecording(path string, limitBytes int) Option {
	return clientOption(func(s *settings) { s.record = tape.Options{Path: path, Limit: int64(limitBytes)} })
}

// WithRecordingOfLatest is WithRecording that does not stop at limitBytes, but overwrites its
// oldest part. From then on `tandem replay` draws the inputs, and cannot run them again.
func WithRecordingOfLatest(path string, limitBytes int) Option {
	return clientOption(func(s *settings) { s.record = tape.Options{Path: path, Limit: int64(limitBytes), Latest: true} })
}

// WithUrgency makes the client's messages urgent on the topics that match any of the MQTT
// filters. They pass those of a lower urgency on every hop, cut into a large one in transit,
// and have room of their own in every queue. Order across topics holds within one urgency.
// If several options match a topic, the highest counts.
func WithUrgency(urgency Urgency, filters ...string) Option {
	return clientOption(func(s *settings) {
		for _, filter := range filters {
			s.config.Urgent = append(s.config.Urgent, core.Urgent{Filter: Filter{Pattern: filter}, Urgency: urgency})
		}
	})
}

// WithNeverWait keeps anybody from holding the client back on the topics that match any of the
// MQTT filters. A full queue discards their oldest messages, and its subscriber gets a gap.
func WithNeverWait(filters ...string) Option {
	return clientOption(func(s *settings) {
		for _, filter := range filters {
			s.config.NeverWait = append(s.config.NeverWait, Filter{Pattern: filter})
		}
	})
}

// WithWill has the broker publish m if the client goes without a Close that succeeds: a lease
// after it was last heard from. Connect fails if the broker would refuse m.
func WithWill(m Message) Option {
	m.Payload, m.Attributes, m.Extra = slices.Clone(m.Payload), maps.Clone(m.Attributes), slices.Clone(m.Extra)
	return clientOption(func(s *settings) { s.config.Will = &m })
}

// SubscribeOption is a setting for Subscribe and SubscribeFunc.
type SubscribeOption interface{ applyToSubscription(*subscriptionSettings) }

type subscriptionSettings struct {
	call    core.Call
	onEvent func(Event)
}

type subscribeOption func(*subscriptionSettings)

func (o subscribeOption) applyToSubscription(s *subscriptionSettings) { o(s) }

// WithDialect sets the dialect of the filter that was given as a string.
func WithDialect(dialect Dialect) SubscribeOption {
	return subscribeOption(func(s *subscriptionSettings) { s.call.Filters[0].Dialect = dialect })
}

// WithFilters adds more filters. A message that several match arrives once.
func WithFilters(filters ...Filter) SubscribeOption {
	return subscribeOption(func(s *subscriptionSettings) { s.call.Filters = append(s.call.Filters, filters...) })
}

// WithGroup shares the messages with the same user's other subscriptions in the named
// group: each goes to just one that matches it, favouring the one with the least to do.
// If a member goes with messages unfinished, the others get a Gap that has a Cause.
func WithGroup(name string) SubscribeOption {
	return subscribeOption(func(s *subscriptionSettings) { s.call.Group = name })
}

// WithoutRetained declines the retained values, so that only live messages come.
func WithoutRetained() SubscribeOption {
	return subscribeOption(func(s *subscriptionSettings) { s.call.NoRetained = true })
}

// WithOverflow sets what happens when the queue is full. The default is Block.
func WithOverflow(overflow Overflow) SubscribeOption {
	return subscribeOption(func(s *subscriptionSettings) { s.call.Overflow = overflow })
}

// WithQueueBytes sets the size of the subscription's queue, here and again at
// each source. The default is 2 MiB. A larger message still gets through.
func WithQueueBytes(bytes int) SubscribeOption {
	return subscribeOption(func(s *subscriptionSettings) { s.call.QueueBytes = bytes })
}

// WithStall sets how long a Block subscription may consume nothing before it
// stops holding publishers back. The default is one second.
func WithStall(stall time.Duration) SubscribeOption {
	return subscribeOption(func(s *subscriptionSettings) { s.call.Stall = stall })
}

// WithBorrowedPayloads lends each payload, in place of giving it: the bytes are
// valid only until the handler returns, or until the subscription is next read.
// Receiving then allocates nothing, which spares the collector when messages
// are large. Only one goroutine may read such a subscription.
func WithBorrowedPayloads() SubscribeOption {
	return subscribeOption(func(s *subscriptionSettings) { s.call.Borrow = true })
}

// OnEvent is a handler for events, and both an Option and a SubscribeOption.
//
// Given to Subscribe, it gets that subscription's gaps and interruptions, in
// step with its messages: it is called from Receive, or between calls of the
// message handler. Given to Connect, it is called on a goroutine of its own
// with what concerns the whole client: the broker's absence and return,
// publishers that join and leave, and subscribers that could not be reached.
type OnEvent func(Event)

func (o OnEvent) applyToClient(s *settings) { s.onEvent = o }

func (o OnEvent) applyToSubscription(s *subscriptionSettings) { s.onEvent = o }
