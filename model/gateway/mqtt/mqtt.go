// Package mqtt is the gateway for MQTT 3.1, 3.1.1 and 5.
//
// A session that ends with its connection lives in memory, and gets its messages from the
// connection's outbox. One that outlasts its connection is stored: it is some records and a hidden
// queue, whose bindings are its subscriptions of QoS 1 and 2.
//
//	PUBLISH, QoS 0 ────────────▶ live messaging ─▶ outbox ───────────▶ subscriber
//	                                   ▲                                  ▲
//	QoS 1, 2 or retained ─▶ the log ───┴─▶ a session's or a share's queue ┘
//
// connection.go reads packets, and connect.go, publish.go and subscribe.go act on them. deliver.go
// writes messages, queued.go takes them from queues, and flight.go follows them until they are
// acknowledged. session.go and will.go are what goes on between connections, and records.go is
// what survives the broker.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package mqtt

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// Config is the gateway's settings. A field that is zero has its default.
type Config struct {
	// BacklogMessages and BacklogBytes bound what waits for a stored session while its client is
	// away. At either limit, the session misses newer messages.
	BacklogMessages, BacklogBytes int
	// MaxKeepAlive is what a client of MQTT 5 is told to use if it asks for longer.
	MaxKeepAlive time.Duration
}

// attendedFactor multiplies the limits on a backlog whose client is connected, and on a share's.
const attendedFactor = 10

// DefaultConfig returns the settings of a broker that has been given none.
func DefaultConfig() Config {
	return Config{BacklogMessages: 100_000, BacklogBytes: 256 << 20, MaxKeepAlive: time.Minute}
}

func (c Config) withDefaults() Config {
	d := DefaultConfig()
	return Config{cmp.Or(c.BacklogMessages, d.BacklogMessages), cmp.Or(c.BacklogBytes, d.BacklogBytes), cmp.Or(c.MaxKeepAlive, d.MaxKeepAlive)}
}

// Check returns an error that names the first unusable setting.
func (c Config) Check() error {
	const mostBacklog, longestKeepAlive = 1 << 50, math.MaxUint16 * time.Second
	c = c.withDefaults()
	switch {
	case min(c.BacklogMessages, c.BacklogBytes) < 1 || int64(max(c.BacklogMessages, c.BacklogBytes)) > mostBacklog:
		return fmt.Errorf("%w: the limits on an MQTT session's backlog must be from 1 to %d", message.ErrInvalid, int64(mostBacklog))
	case c.MaxKeepAlive < time.Second || c.MaxKeepAlive > longestKeepAlive:
		return fmt.Errorf("%w: MQTT's longest keep-alive is %v; it must be from 1s to %v", message.ErrInvalid, c.MaxKeepAlive, longestKeepAlive)
	}
	return nil
}

// Gateway implements gateway.Gateway.
type Gateway struct {
	host *gateway.Host
	// env has the alarm for acknowledgements that have not been synced.
	env    *machine.Env
	config Config
	outbox edge.Limits

	sessions ordered.Map[client, *session]
	shares   ordered.Map[string, *share]
	// lastNumber is the highest that a session or a share has had. A number names its records and its queue.
	lastNumber  uint64
	housekeeper gateway.Housekeeper
	// willsFrom is when the wills that were loaded may be published.
	willsFrom machine.Time
	counts    counts

	oldEncoder, newEncoder encoder
	// The rest is scratch for one message.
	record      wire.Record
	headers     []byte
	properties  packet.Properties
	identifiers []uint32
}

// New returns a gateway that has the stored sessions and wills. Each connection's outbox has the given limits.
func New(host *gateway.Host, config Config, outbox edge.Limits) *Gateway {
	g := &Gateway{host: host, config: config.withDefaults(), outbox: outbox, willsFrom: host.Env.Now.Add(willGrace)}
	g.env = host.Env.NewPart(g)
	g.oldEncoder.version, g.newEncoder.version = packet.V311, packet.V5
	g.load()
	return g
}

func (g *Gateway) newNumber() uint64 {
	g.lastNumber++
	return g.lastNumber
}

func (g *Gateway) housekeeping() *gateway.Session { return g.housekeeper.Session(g.host) }

// syncPause is how long a PUBACK may go without a sync.
const syncPause = 10 * time.Millisecond

// Tick implements machine.Part. It deletes a record that never exists, since any change to a record is synced.
func (g *Gateway) Tick() { g.housekeeping().Write([]durable.Change{{Key: recordPrefix}}, nil) }

func queueName(number uint64) string { return durable.Hidden(fmt.Sprint(recordPrefix, number)) }

// declaration returns the request that creates or updates the queue of a session or a share.
func (g *Gateway) declaration(operation durable.Operation, queue string, filters []topic.Filter, attended bool) *durable.Manage {
	config := durable.QueueConfig{Name: queue, Retention: durable.Forever, MaxMessages: int64(g.config.BacklogMessages), MaxBytes: int64(g.config.BacklogBytes)}
	if attended {
		config.MaxMessages, config.MaxBytes = attendedFactor*config.MaxMessages, attendedFactor*config.MaxBytes
	}
	for _, filter := range filters {
		config.Bindings = append(config.Bindings, durable.Binding{Filter: filter})
	}
	traits := durable.Traits{Protocol: machine.MQTT, DiscardDead: true, IgnoreKeys: true, Priorities: 1}
	return &durable.Manage{Operation: operation, Queue: config, Traits: traits}
}

// deleteQueue deletes the queue of a session or a share, and with it their records.
func (g *Gateway) deleteQueue(queue string, deleted func(error)) {
	missed := g.missed(queue)
	g.housekeeping().Manage(&durable.Manage{Operation: durable.DeleteQueue, Name: queue}, func(_ *durable.Managed, err error) {
		if err == nil {
			g.counts.missed += missed
		}
		deleted(err)
	})
}

// backlog returns how many messages a queue has, and missed how many it has had no room for.
func (g *Gateway) backlog(queue string) int64 {
	if q := g.host.Catalog.Queue(queue); q != nil {
		return q.Messages
	}
	return 0
}

func (g *Gateway) missed(queue string) int64 {
	if q := g.host.Catalog.Queue(queue); q != nil {
		return q.Totals.Refused
	}
	return 0
}
