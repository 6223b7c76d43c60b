package durable

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/where"
	"example.com/tandem/model/wire"
)

// Forever is a retention that never ends.
const Forever time.Duration = math.MaxInt64

// The defaults of a QueueConfig.
const (
	DefaultAckDeadline = 10 * time.Second
	DefaultMinBackoff  = 100 * time.Millisecond
	DefaultMaxBackoff  = time.Minute
	DefaultRetention   = 7 * 24 * time.Hour
	// DeadSuffix follows a queue's name in that of its default dead-letter queue.
	DeadSuffix = ".dead"
)

// The limits on a QueueConfig.
const (
	MaxNameBytes   = 255
	maxConfigBytes = 64 << 10
	// maxHiddenConfigBytes is larger, since an MQTT session's queue has a binding for each subscription.
	maxHiddenConfigBytes = 512 << 10
	minAckDeadline       = 100 * time.Millisecond
	// MaxWait bounds an ack deadline and a back-off.
	MaxWait = 24 * time.Hour
)

// QueueConfig describes a durable subscription. Zero fields take their defaults.
type QueueConfig struct {
	// Name is any UTF-8 text of up to 255 bytes.
	Name string
	// Bindings choose the messages. A message that matches several is queued once.
	Bindings []Binding
	// CatchAll also takes the messages that no binding of any queue on the whole broker
	// matches. The exclusive queue of a user who does not administer it does not count.
	CatchAll bool

	// AckDeadline is how long a consumer may be silent and keep its messages.
	// The client renews the lease by itself, so a slow handler is not silent.
	AckDeadline time.Duration
	// MinBackoff is the wait before a second attempt. It doubles with each
	// further one, up to MaxBackoff.
	MinBackoff, MaxBackoff time.Duration
	// MaxAttempts is the number of failures after which a message is
	// dead-lettered. Zero is no limit.
	MaxAttempts int
	// DeadLetter names the queue for rejected, expired and exhausted messages.
	// It is made when first needed. The default is Name + ".dead".
	DeadLetter string
	// ExactlyOnce records each lease before the delivery, so that not even a
	// restart or a lost connection redelivers a message whose lease is valid.
	ExactlyOnce bool

	// Retention is the age at which an unacknowledged message is deleted.
	Retention time.Duration
	// MaxMessages and MaxBytes limit the backlog. Zero leaves it to the disk.
	MaxMessages, MaxBytes int64
	// DropOldest makes room at the limit by deleting the oldest waiting
	// message. Otherwise the new message is refused.
	DropOldest bool

	// PushEndpoint is an HTTP URL to which the broker posts each message.
	PushEndpoint string
	// Exclusive keeps the queue to the connection that made it, and deletes
	// the queue when that ends. With no Name, the broker makes one up.
	Exclusive bool

	// KeepAcked keeps each message that arrives until its retention ends, also once it is
	// acknowledged, so that a seek can go back to it.
	KeepAcked bool
	// KeyBatches sends an ordering key's messages ahead to the one consumer that holds the
	// key. After a failure, that message and the unanswered ones behind it come again in order.
	KeyBatches bool
	// AutoDelete deletes the queue when its last consumer closes, or has been lost for the
	// ack deadline. A queue that has never had a consumer stays.
	AutoDelete bool
	// DeleteUnused deletes the queue once it has had no consumer for this long, and nobody
	// has taken from it or declared it. Zero is never.
	DeleteUnused time.Duration
	// Where, if set, is a condition on attributes in Google Pub/Sub's filter language, such as
	// attributes.region = "eu". The bindings take only the messages that meet it.
	Where string
}

// HasExtension reports whether q has any of the settings that version 2 added.
func HasExtension(q *QueueConfig) bool {
	return q.KeepAcked || q.KeyBatches || q.AutoDelete || q.DeleteUnused != 0 || q.Where != ""
}

// CopyExtension gives q the settings of that kind which another queue has.
func CopyExtension(q, from *QueueConfig) {
	q.KeepAcked, q.KeyBatches, q.AutoDelete, q.DeleteUnused = from.KeepAcked, from.KeyBatches, from.AutoDelete, from.DeleteUnused
	q.Where = from.Where
}

// QueueExtensionFields codes those settings, which go at the end of whatever holds a queue's. Where
// is left out, since it goes later still.
func QueueExtensionFields(c *wire.Codec, q *QueueConfig) {
	for _, flag := range []*bool{&q.KeepAcked, &q.KeyBatches, &q.AutoDelete} {
		c.Bool(flag)
	}
	wire.Uint(c, &q.DeleteUnused)
}

// Binding is a filter on the topic and, optionally, on attributes.
type Binding struct {
	Filter topic.Filter
	// Attributes must all be on a message, with these values.
	Attributes map[string]string
	// MatchAny makes one matching attribute enough.
	MatchAny bool
}

// String returns the filter, followed by any attributes.
func (b Binding) String() string {
	var terms []string
	for _, key := range ordered.SortedKeys(b.Attributes) {
		terms = append(terms, key+"="+b.Attributes[key])
	}
	switch {
	case len(terms) == 0:
		return b.Filter.String()
	case b.MatchAny:
		return b.Filter.String() + " if " + strings.Join(terms, " or ")
	}
	return b.Filter.String() + " if " + strings.Join(terms, " and ")
}

func bindingFields(c *wire.Codec, b *Binding) {
	c.Filter(&b.Filter)
	var pairs [][2]string
	for _, key := range ordered.SortedKeys(b.Attributes) {
		pairs = append(pairs, [2]string{key, b.Attributes[key]})
	}
	wire.List(c, &pairs, func(c *wire.Codec, pair *[2]string) {
		c.String(&pair[0])
		c.String(&pair[1])
	})
	if b.Attributes == nil && len(pairs) > 0 {
		b.Attributes = make(map[string]string, len(pairs))
		for _, pair := range pairs {
			b.Attributes[pair[0]] = pair[1]
		}
	}
	c.Bool(&b.MatchAny)
}

// QueueFields codes a queue's settings, other than the extension.
func QueueFields(c *wire.Codec, q *QueueConfig) {
	c.String(&q.Name)
	wire.List(c, &q.Bindings, bindingFields)
	for _, d := range []*time.Duration{&q.AckDeadline, &q.MinBackoff, &q.MaxBackoff, &q.Retention} {
		wire.Uint(c, d)
	}
	wire.Uint(c, &q.MaxAttempts)
	wire.Uint(c, &q.MaxMessages)
	wire.Uint(c, &q.MaxBytes)
	c.String(&q.DeadLetter)
	c.String(&q.PushEndpoint)
	for _, flag := range []*bool{&q.CatchAll, &q.ExactlyOnce, &q.DropOldest, &q.Exclusive} {
		c.Bool(flag)
	}
}

// SameQueue reports whether two queues have the same settings.
func SameQueue(a, b *QueueConfig) bool {
	encode := func(q *QueueConfig) []byte {
		return wire.AppendFields(wire.AppendFields(nil, q, QueueFields), q, QueueExtensionFields)
	}
	return slices.Equal(encode(a), encode(b)) && a.Where == b.Where
}

// WithDefaults returns a copy of q, sharing no memory, with its defaults filled in.
func WithDefaults(q QueueConfig) QueueConfig {
	q.AckDeadline = cmp.Or(q.AckDeadline, DefaultAckDeadline)
	q.MaxBackoff = cmp.Or(q.MaxBackoff, max(DefaultMaxBackoff, q.MinBackoff))
	q.MinBackoff = cmp.Or(q.MinBackoff, min(DefaultMinBackoff, q.MaxBackoff))
	q.Retention = cmp.Or(q.Retention, DefaultRetention)
	if q.DeadLetter == "" && q.Name != "" {
		q.DeadLetter = q.Name + DeadSuffix
	}
	q.Bindings = slices.Clone(q.Bindings)
	for i := range q.Bindings {
		q.Bindings[i].Attributes = maps.Clone(q.Bindings[i].Attributes)
	}
	return q
}

// CheckQueue returns an error that names what is wrong with q, which has its
// defaults filled in.
func CheckQueue(q *QueueConfig, names topic.Limits) error {
	return checkQueue(q, names, maxConfigBytes)
}

func checkQueue(q *QueueConfig, names topic.Limits, maxBytes int) error {
	if q.Name != "" || !q.Exclusive {
		if err := CheckQueueName("queue", q.Name); err != nil {
			return err
		}
	}
	if q.DeadLetter != "" && q.DeadLetter != q.Name+DeadSuffix {
		if err := CheckQueueName("dead-letter queue", q.DeadLetter); err != nil {
			return err
		}
	}
	if q.Where != "" {
		if _, err := where.Parse(q.Where); err != nil {
			return err
		}
	}
	size := len(q.PushEndpoint)
	for _, binding := range q.Bindings {
		if err := names.CheckFilter(binding.Filter); err != nil {
			return err
		}
		size += len(binding.String()) + 8
	}
	switch {
	case size > maxBytes:
		return fmt.Errorf("%w: a queue's settings take %d bytes; the limit is %d", message.ErrLimit, size, maxBytes)
	case q.AckDeadline < minAckDeadline || q.AckDeadline > MaxWait:
		return invalidf("the ack deadline is %v; it must be from %v to %v", q.AckDeadline, minAckDeadline, MaxWait)
	case q.MinBackoff < 0 || q.MinBackoff > q.MaxBackoff || q.MaxBackoff > MaxWait:
		return invalidf("the back-off runs from %v to %v; it must rise, from 0 to at most %v", q.MinBackoff, q.MaxBackoff, MaxWait)
	case q.Retention < 0:
		return invalidf("the retention is %v; it must be positive", q.Retention)
	case q.DeleteUnused != 0 && q.DeleteUnused < minAckDeadline:
		return invalidf("an unused queue would be deleted after %v; that must be at least %v", q.DeleteUnused, minAckDeadline)
	case q.MaxAttempts < 0 || q.MaxMessages < 0 || q.MaxBytes < 0:
		return invalidf("the limits on attempts, messages and bytes cannot be negative")
	case q.PushEndpoint != "" && q.Exclusive:
		return invalidf("an exclusive queue cannot have a push endpoint")
	case q.PushEndpoint != "":
		return CheckEndpoint(q.PushEndpoint)
	}
	return nil
}

// CheckEndpoint returns why messages cannot be pushed to an endpoint, or nil.
func CheckEndpoint(endpoint string) error {
	scheme, rest, _ := strings.Cut(endpoint, "://")
	host := rest[:strings.IndexAny(rest+"/", "/?#")]
	if scheme != "http" && scheme != "https" || host == "" || strings.ContainsFunc(endpoint, unprintable) {
		return invalidf("the push endpoint %q is not an http or https URL", endpoint)
	}
	return nil
}

// CheckQueueName returns why name cannot be that of a queue, or nil. Any text will do, so
// whatever shows a queue's name must quote or escape it.
func CheckQueueName(kind, name string) error {
	switch {
	case name == "":
		return invalidf("a %s needs a name", kind)
	case len(name) > MaxNameBytes:
		return fmt.Errorf("%w: a %s's name has %d bytes; the limit is %d", message.ErrLimit, kind, len(name), MaxNameBytes)
	case !utf8.ValidString(name):
		return invalidf("the %s name %q is not UTF-8", kind, name)
	}
	return nil
}

// CheckName returns why name cannot be that of a schema or a snapshot, or nil.
func CheckName(kind, name string) error {
	err := CheckQueueName(kind, name)
	if err == nil && (strings.ContainsFunc(name, unprintable) || strings.ContainsAny(name, "+#")) {
		return invalidf("the %s name %q must be printable UTF-8 with no space, '+' or '#'", kind, name)
	}
	return err
}

func unprintable(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", message.ErrInvalid, fmt.Sprintf(format, args...))
}

// QueueInfo is a queue's settings and its state.
type QueueInfo struct {
	Config QueueConfig
	// Messages and Bytes are the backlog: everything not yet acknowledged.
	// A message's bytes are its payload and its headers.
	Messages, Bytes int64
	// InFlight is how many of those are with consumers.
	InFlight  int64
	Consumers int64
	Totals    QueueTotals
	// Delayed is how many of the backlog's messages wait for their delay to end.
	Delayed int64
	// Retained is how many messages a queue with KeepAcked holds for a seek, whether
	// they are acknowledged or not.
	Retained int64
}

// QueueTotals count what has happened to a queue's messages since it was made.
type QueueTotals struct {
	Queued       int64
	Acked        int64
	Retried      int64 // failed attempts after which the message stayed
	DeadLettered int64
	// Dropped counts the messages removed by retention, the size limit or a
	// purge, and the transient ones lost in a restart.
	Dropped int64
	// Refused counts the messages that were turned away at the size limit.
	Refused int64
}

// TotalsFields codes a queue's totals.
func TotalsFields(c *wire.Codec, t *QueueTotals) {
	for _, n := range [...]*int64{&t.Queued, &t.Acked, &t.Retried, &t.DeadLettered, &t.Dropped, &t.Refused} {
		wire.Uint(c, n)
	}
}

// QueueInfoFields codes a queue's settings and state.
func QueueInfoFields(c *wire.Codec, q *QueueInfo) {
	QueueFields(c, &q.Config)
	for _, n := range []*int64{&q.Messages, &q.Bytes, &q.InFlight, &q.Consumers} {
		wire.Uint(c, n)
	}
	TotalsFields(c, &q.Totals)
}
