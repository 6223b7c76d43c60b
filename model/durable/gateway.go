package durable

import (
	"strings"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// This file has what the queues do only for the broker's own gateways, which run on the leader.
// None of it is ever on the wire.

// hiddenPrefix is not UTF-8, so no client can give a queue such a name.
const hiddenPrefix = "\xff"

// Hidden returns the name of a queue that only gateways know of, such as that of an MQTT session.
//
// A hidden queue has no permissions, so its gateway must check each message's topic. It counts
// against its creator's stored bytes, and not against any limit on ordinary queues. When it is
// full it misses the message, and the publisher is not refused.
func Hidden(name string) string { return hiddenPrefix + name }

// IsHidden reports whether a name came from Hidden.
func IsHidden(name string) bool { return strings.HasPrefix(name, hiddenPrefix) }

// CheckGatewayQueue is CheckQueue for a queue whose names may be hidden.
func CheckGatewayQueue(q QueueConfig, names topic.Limits) error {
	maxBytes := maxConfigBytes
	if IsHidden(q.Name) {
		maxBytes = maxHiddenConfigBytes
	}
	q.Name, q.DeadLetter = strings.TrimPrefix(q.Name, hiddenPrefix), strings.TrimPrefix(q.DeadLetter, hiddenPrefix)
	return checkQueue(&q, names, maxBytes)
}

// Lanes is how many priorities a queue can tell apart.
const Lanes = 32

// Momentary is an expiry that, in a queue with a Protocol, lets a message be delivered only
// if a consumer has room for it when it arrives.
const Momentary = time.Nanosecond

// The limits on a gateway's session. Its consumers may also start with a prefetch of zero, paused.
const (
	MaxGatewayPrefetch  = 1 << 20
	MaxGatewayConsumers = 1 << 16
)

// Traits are the settings of a queue that only other protocols have. A native client's update
// leaves them as they are.
type Traits struct {
	// Protocol is that which declared the queue. The right to such a queue, while it has no
	// bindings, is the right to its name as a topic. If it is exclusive, its owner needs none.
	Protocol machine.Port
	// MessageTTL, unless it is zero, is an expiry for every message that has no shorter one.
	MessageTTL time.Duration
	// DiscardDead deletes the messages that would be dead-lettered, and counts them as dropped.
	DiscardDead bool
	// DeadOnOverflow dead-letters the messages that DropOldest removes.
	DeadOnOverflow bool
	// LimitsWaiting leaves the messages that consumers hold out of MaxMessages and MaxBytes.
	LimitsWaiting bool
	// LimitsPayloads leaves messages' headers out of MaxBytes.
	LimitsPayloads bool
	// IgnoreKeys queues each message as if it had no ordering key. Its headers are unchanged.
	IgnoreKeys bool
	// Priorities, unless it is zero, is how many the queue has, up to 256. Any higher priority counts
	// as the highest. With more than Lanes, the lowest have half of those to themselves and the rest
	// are spread evenly. An update must not raise it.
	Priorities int
	// SkipAtMostOnce keeps the queue's bindings from taking messages that have that header.
	SkipAtMostOnce bool
}

// TraitsFields codes a queue's traits.
func TraitsFields(c *wire.Codec, t *Traits) {
	wire.Uint(c, &t.Protocol)
	wire.Uint(c, &t.MessageTTL)
	wire.Uint(c, &t.Priorities)
	for _, flag := range [...]*bool{&t.DiscardDead, &t.DeadOnOverflow, &t.LimitsWaiting, &t.IgnoreKeys, &t.SkipAtMostOnce, &t.LimitsPayloads} {
		c.Bool(flag)
	}
}

// Change sets or deletes a record. Records are a map from keys to bytes, which is replicated and
// backed up with the queues, and is all in memory. Each gateway begins its keys with its own name.
type Change struct {
	Key string
	// Value is empty to delete the record.
	Value []byte
	// Queue, if set, names a queue with which the record is deleted. If there is no such
	// queue, the record is deleted at once.
	Queue string
}

// ChangesFields codes a list of changes.
func ChangesFields(c *wire.Codec, changes *[]Change) {
	wire.List(c, changes, func(c *wire.Codec, change *Change) {
		c.String(&change.Key)
		c.Bytes(&change.Value)
		c.String(&change.Queue)
	})
}

// Directions are a gateway's part of a Publication.
type Directions struct {
	// Queues take the message whatever their bindings. A name that no queue has is ignored.
	Queues []string
	// Private keeps the message from bindings, catch-alls, schemas and live subscribers. Its topic
	// is then only a label, which may be any text. The publisher needs the right to that label,
	// unless all the Queues are hidden, and a consumer does not. It sets no retained value.
	Private bool
	// Checked says that the gateway has checked the message, so the topic's schema is not consulted.
	Checked bool
	// Changes are made if the message is accepted, and atomically with that.
	Changes []Change
	// Round, unless it is zero, keeps publishes in order across a full disk. Once one is refused with
	// ErrDiskFull, so are the session's later ones of that round, and the gateway can send them all again in the next.
	Round uint64
}

// DirectionsFields codes what the ledger needs of a publication's directions.
func DirectionsFields(c *wire.Codec, d *Directions) {
	wire.List(c, &d.Queues, (*wire.Codec).String)
	c.Bool(&d.Private)
	ChangesFields(c, &d.Changes)
}

// Adjust changes a gateway's consumer, or one of its pools. It has no answer.
//
// A gateway's consumer differs from a native one in that its protocol says whether the peer is
// alive. It has no lease to renew, and a delivery counts as taken once NextDelivery has returned
// it. When it ends, its messages go back to their places at once.
type Adjust struct {
	// Consumer is zero if the change is to a Pool, which consumers join with Consume.Pool.
	Consumer, Pool uint64
	// Limit is the consumer's prefetch, or the most that the pool's consumers may hold together.
	// Zero pauses them. A pool has no limit at first, or with math.MaxInt.
	Limit int
	// Stop ends the consumer's deliveries for good, and gives back those that have not been taken.
	// It holds the rest until it answers them or leaves.
	Stop bool
	// Lease, unless it is zero, is the only change. It is for how long an exactly-once queue is to keep
	// messages from other consumers after a restart: those with Tags or, with none, later deliveries.
	Lease time.Duration
	Tags  []uint64
}

func (*Adjust) Kind() wire.Kind { return KindAdjust }

func (f *Adjust) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Consumer)
	wire.Uint(c, &f.Pool)
	wire.Uint(c, &f.Limit)
	c.Bool(&f.Stop)
	wire.Uint(c, &f.Lease)
	wire.List(c, &f.Tags, wire.Uint)
}
