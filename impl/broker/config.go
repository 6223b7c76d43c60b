package broker

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	core "example.com/tandem/model/broker"
	"example.com/tandem/model/message"
	"example.com/tandem/model/server"
	"example.com/tandem/model/topic"
)

// DefaultAddress is where a broker listens unless told otherwise.
const DefaultAddress = "tcp://127.0.0.1:5555"

// ErrInvalid is wrapped by the error for a malformed setting or backup. It is the
// same value as a client's.
var ErrInvalid = message.ErrInvalid

// Mode is how messages travel. Clients learn it from the broker.
type Mode = message.Mode

// The modes.
const (
	// Routing sends every message through the broker. It is the default.
	Routing = message.Routing
	// Direct has subscribers dial publishers; the broker only introduces them.
	Direct = message.Direct
	// Overlay arranges clients in a ring, where they relay for one another.
	Overlay = message.Overlay
)

// Config is a broker's settings. A field left at zero has its default.
type Config struct {
	// Listen is tcp://host:port, host:port or ipc://path. Port 0 picks a free one.
	// The default is DefaultAddress.
	Listen string
	// HTTP, if set, is where to serve the console, its API, /metrics, /status and /healthz.
	// With https:// before it, the port uses the certificate in TLS.
	HTTP string
	// HTTPHosts are names under which a browser may use the console with no token and no TLS.
	// The host in HTTP, localhost and IP addresses need not be listed.
	HTTPHosts []string
	// MetricsFilters is up to 64 MQTT filters whose messages and bytes /metrics counts apart.
	MetricsFilters []string
	// MetricsQueues is how many queues have series of their own in /metrics, those with the
	// largest backlogs first: 200. A negative value is none.
	MetricsQueues int
	// Congestion is the congestion control algorithm of every TCP socket that the broker
	// dials or accepts, such as "cubic" or "bbr". It governs what the broker sends. The
	// default is the system's, and only Linux offers a choice.
	Congestion string
	// Mode is how messages travel: Routing.
	Mode Mode
	// Logger replaces slog's default logger. The broker gives it lines from a queue,
	// and drops and counts those that a slow or stuck logger has no room for.
	Logger *slog.Logger
	// Data is the directory that holds durable subscriptions. It is made if
	// need be. Without one, the broker does live messaging only.
	Data string
	// InMemory stands in for Data, in tests and trials. The broker then does all that one with a
	// directory does, within Limits.InMemoryBytes, and nothing survives it.
	InMemory bool
	// DiskTimeout is how long that directory's disk may answer nothing before the broker
	// fails its health check and, in a cluster, leaves the lead to another member: 5 s.
	DiskTimeout time.Duration
	// Cluster, if set, makes the broker a member of one.
	Cluster *Cluster
	// Record is a file to which every input of the broker's state machine is
	// written, for `tandem replay`, until it has RecordBytes: 256 MiB. It holds
	// the messages, but no token or key. An earlier recording there is renamed
	// to end in ".previous".
	Record      string
	RecordBytes int
	// RecordLatest makes the recording overwrite its oldest part at RecordBytes, in place of
	// stopping. From then on `tandem replay` draws the inputs, and cannot run them again.
	RecordLatest bool

	// Heartbeat is the longest that a live peer stays quiet: 1 s.
	Heartbeat time.Duration
	// Lease is the silence after which a peer is dead: five heartbeats.
	Lease time.Duration
	// Reach is how long a registration waits for a peer before it reports an
	// interruption and succeeds without it: 2 s.
	Reach time.Duration
	// Resume is how long messages are kept for a subscriber that has expired: 1 min.
	Resume time.Duration
	// Grace is how long a new broker waits for an earlier one's clients to
	// re-register: 500 ms. A negative value skips it, for a broker that is
	// known to have had no predecessor.
	Grace time.Duration

	// TLS, if set, is required of native clients. With ClientAuth set to
	// tls.RequireAndVerifyClientCert, a client's certificate gives its name.
	TLS *tls.Config
	// Access, if set, says who may connect and what they may do.
	Access *Access
	// HandshakeTimeout is how long a peer has to finish its handshake. Without one,
	// it has a lease, or at least 5 s, for each of the handshake's round trips.
	HandshakeTimeout time.Duration

	// NeverWait is MQTT filters for the topics whose publishers no subscriber may hold
	// back. A full queue discards their oldest messages, and its subscriber gets a gap.
	NeverWait []string

	// Limits bound what clients may ask for.
	Limits Limits
	// Stock opens ports for unmodified ZeroMQ programs.
	Stock Stock
	// Gateways opens ports for MQTT, AMQP, STOMP and Google Pub/Sub.
	Gateways Gateways
}

// Limits bound what clients may ask of a broker and of one another. A request
// beyond one is refused with an error that names it.
type Limits struct {
	// PayloadBytes bounds one message's payload: 16 MiB.
	PayloadBytes int
	// TopicBytes and TopicLevels bound a topic or a filter: 65,535 and 1,024.
	TopicBytes, TopicLevels int
	// MembersPerFilter bounds the subscriptions that share one filter: a million.
	MembersPerFilter int
	// Connections bounds those of all the broker's ports together: 65,536.
	Connections int
	// Handshakes bounds those in progress: 1,024. At the limit, the slowest gives
	// way to the newest.
	Handshakes int
	// Clients bounds those that are connected or within their lease: 65,536.
	Clients int
	// Topics, Subscriptions and Filters bound each client's: 65,536, 16,384 and 65,536.
	Topics, Subscriptions, Filters int
	// QueueBytes bounds the queue that a subscription may ask for: 256 MiB.
	QueueBytes int
	// RetainedValues and RetainedBytes bound the retained values and the wills together: 65,536
	// and 64 MiB. Each counts its topic, headers and payload, and 128 bytes more.
	RetainedValues, RetainedBytes int
	// InMemoryBytes is the size of the disk that Config.InMemory keeps in memory: 1 GiB.
	InMemoryBytes int
	// PerUser is for every user whose Permissions do not say otherwise: no limits.
	PerUser UserLimits
	// SchemaTime and SchemaMemory bound the processor time and the bytes that checking one
	// message against a schema may take: 1 s and 128 MiB. It gets the time again for every 2 MiB
	// of its payload, and the memory for every 4 MiB.
	//
	// Checks run in up to two child processes, which are the program's own
	// executable. Those never reach its main function, but may run its packages' init functions.
	SchemaTime   time.Duration
	SchemaMemory int
}

const heartbeatsPerLease = 5

// model returns the settings of the broker's state machine.
func (c Config) model(security *security) (m server.Config, err error) {
	if c.Limits.SchemaTime < 0 || c.Limits.SchemaMemory < 0 {
		return m, fmt.Errorf("%w: a limit on schema checks is negative", ErrInvalid)
	}
	if c.InMemory && (c.Data != "" || c.Cluster != nil) {
		return m, fmt.Errorf("%w: a broker that is in memory can have no data directory, and cannot be a member of a cluster", ErrInvalid)
	}
	m = server.Config{Seed: rand.Uint64(), Live: c.live(security), Disk: c.Data != "" || c.InMemory}
	m.Gateways, m.MQTT = c.Gateways.ports(), c.Gateways.mqtt()
	m.DiskTimeout = cmp.Or(c.DiskTimeout, server.DefaultDiskTimeout)
	m.Stock, err = c.Stock.model(security)
	if err != nil {
		return m, err
	}
	m.Cluster, err = c.Cluster.model()
	return m, err
}

func (c Config) live(security *security) core.Config {
	m := core.DefaultConfig()
	m.Mode, m.Grace = c.Mode, max(0, cmp.Or(c.Grace, m.Grace))

	m.Access = security.policy
	for _, filter := range c.NeverWait {
		m.NeverWait = append(m.NeverWait, topic.Filter{Pattern: filter})
	}
	for _, filter := range slices.Compact(slices.Sorted(slices.Values(c.MetricsFilters))) {
		m.Measured = append(m.Measured, topic.Filter{Pattern: filter})
	}

	t := &m.Terms
	t.Secured = c.TLS != nil
	t.Heartbeat = cmp.Or(c.Heartbeat, t.Heartbeat)
	t.Lease = cmp.Or(c.Lease, heartbeatsPerLease*t.Heartbeat)
	t.Reach = cmp.Or(c.Reach, t.Reach)
	t.Resume = cmp.Or(c.Resume, t.Resume)

	t.PayloadBytes = cmp.Or(c.Limits.PayloadBytes, t.PayloadBytes)
	t.TopicBytes = cmp.Or(c.Limits.TopicBytes, t.TopicBytes)
	t.Levels = cmp.Or(c.Limits.TopicLevels, t.Levels)
	t.Topics = cmp.Or(c.Limits.Topics, t.Topics)
	t.Subscriptions = cmp.Or(c.Limits.Subscriptions, t.Subscriptions)
	t.Filters = cmp.Or(c.Limits.Filters, t.Filters)
	t.QueueBytes = cmp.Or(c.Limits.QueueBytes, t.QueueBytes)
	m.MembersPerFilter = cmp.Or(c.Limits.MembersPerFilter, m.MembersPerFilter)
	m.Clients = cmp.Or(c.Limits.Clients, m.Clients)
	m.RetainedValues = cmp.Or(c.Limits.RetainedValues, m.RetainedValues)
	m.RetainedBytes = cmp.Or(c.Limits.RetainedBytes, m.RetainedBytes)
	return m
}
