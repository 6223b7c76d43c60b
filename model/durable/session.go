package durable

import (
	"slices"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// The kinds of frame. In this list each request is followed by the broker's answers.
const (
	KindOpen wire.Kind = iota + 64
	KindOpened
	KindSuspended
	KindManage
	KindManaged
	KindPublish
	KindConfirm
	KindConsume
	KindConsuming
	KindDeliver
	KindReport
	KindReported
	KindCancelled
	KindFinish
	KindPushing
	KindCommit
	KindCommitted
	KindAdjust

	// LastKind ends the range that is kept for durable subscriptions.
	LastKind wire.Kind = 95
)

// Open asks for a durable session on this connection. Until the broker has
// answered Opened, it ignores the client's other durable frames.
type Open struct{}

func (*Open) Kind() wire.Kind { return KindOpen }

func (*Open) Fields(*wire.Codec) {}

// Version is that of the durable frames. A broker of version 1 knows nothing of Commit,
// Requeue, NoWait, a message's Delay, QueueConfig's extension or the operations from
// SeekQueue on. It would ignore some of those, so a client must not send it any.
const Version = 2

// Opened grants a session.
type Opened struct {
	// Version is zero from a broker of version 1.
	Version uint64
	// Origin is the publisher in the IDs of confirmed messages. It is zero from a broker with a disk.
	Origin message.PeerID
}

func (*Opened) Kind() wire.Kind { return KindOpened }

func (f *Opened) Fields(c *wire.Codec) {
	if c.More(f.Version != 0 || f.Origin != 0) {
		wire.Uint(c, &f.Version)
	}
	wire.Trailing(c, &f.Origin)
}

// Suspended refuses a session, or ends one as a lost connection would. The
// client may send Open again.
type Suspended struct {
	// Leader is the address of a broker that would serve, if one is known.
	Leader string
	// Refusal is set if the wait may be long. Calls that were never sent then
	// fail with it.
	Refusal wire.Refusal
}

func (*Suspended) Kind() wire.Kind { return KindSuspended }

func (f *Suspended) Fields(c *wire.Codec) {
	c.String(&f.Leader)
	c.Refusal(&f.Refusal)
}

// Finish says that the client will never resend a publish, so the broker can
// drop the client's receipts, and its will. Finish has no answer.
type Finish struct{}

func (*Finish) Kind() wire.Kind { return KindFinish }

func (*Finish) Fields(*wire.Codec) {}

// Operation is what a Manage frame asks for.
type Operation uint8

// The operations.
const (
	ShowQueue Operation = iota + 1
	ListQueues
	ShowTopic
	ListTopics
	ShowSchema
	ListSchemas

	CreateQueue
	UpdateQueue
	PurgeQueue
	RedriveQueue
	DeleteQueue
	CreateTopic
	DeleteTopic
	CreateSchema
	DeleteSchema

	// SeekQueue (Name, Target) is answered with the Count of unacknowledged messages.
	SeekQueue
	// CreateSnapshot and DeleteSnapshot take a queue's Name, and Target.Snapshot.
	CreateSnapshot
	DeleteSnapshot
	// ListSnapshots (Name) is answered with all of a queue's, in order of name.
	ListSnapshots
	// PeekQueue (Name, From) is answered with the next message in order of arrival, or with
	// none at the end.
	PeekQueue

	LastOperation = PeekQueue
)

// The operations that concern gateways.
const (
	// CallGateway (Name, Body) is a native client's request to the gateway of that name, which
	// defines the Body of the request and of the answer.
	CallGateway Operation = iota + 64
	// CheckPayloads (Schema, Payloads) is only for gateways. It is answered with a Misfit for
	// each payload. With no payloads it is refused unless the schema compiles.
	CheckPayloads
)

// MaxBodyBytes bounds the Body of a Manage and of a Managed.
const MaxBodyBytes = 4 << 20

// Reads reports whether the operation changes nothing, and so is safe to resend.
func (o Operation) Reads() bool { return o < CreateQueue || o == ListSnapshots || o == PeekQueue }

// Manage is a call about queues, topics or schemas.
type Manage struct {
	Call      uint64
	Operation Operation
	// Name is the queue, topic or schema, except when creating or updating. A
	// list starts after that name.
	Name   string
	Queue  QueueConfig
	Topic  TopicConfig
	Schema Schema

	// Extended is false from a client of version 1, which sends nothing below and not
	// Queue's extension. Its updates leave the extension as it is.
	Extended bool
	Target   Target
	// From is zero, or the Next of the last message that was peeked at.
	From uint64
	Body []byte

	// The rest is only for gateways. Changes are made if the operation succeeds, and atomically
	// with it. It must be one that creates, updates, purges or deletes, other than CreateSnapshot.
	// A gateway's CreateTopic replaces the topic's earlier declaration.
	Traits   Traits
	Changes  []Change
	Payloads []wire.Record
}

// NeedsVersion2 reports whether a broker of version 1 could not carry out the request.
func (f *Manage) NeedsVersion2() bool { return f.Operation >= SeekQueue || HasExtension(&f.Queue) }

func (*Manage) Kind() wire.Kind { return KindManage }

func (f *Manage) Fields(c *wire.Codec) {
	f.FirstFields(c)
	f.LaterFields(c)
}

// LaterFields codes the fields that version 2 added.
func (f *Manage) LaterFields(c *wire.Codec) {
	if c.Later() {
		c.Bool(&f.Extended)
		QueueExtensionFields(c, &f.Queue)
		targetFields(c, &f.Target)
		wire.Uint(c, &f.From)
	}
	if c.More(f.Queue.Where != "" || len(f.Body) > 0) {
		c.String(&f.Queue.Where)
		c.Bytes(&f.Body)
	}
}

// FirstFields codes the fields of version 1.
func (f *Manage) FirstFields(c *wire.Codec) {
	wire.Uint(c, &f.Call)
	wire.Uint(c, &f.Operation)
	c.String(&f.Name)
	QueueFields(c, &f.Queue)
	TopicFields(c, &f.Topic)
	SchemaFields(c, &f.Schema)
}

// Managed answers Manage.
type Managed struct {
	Call    uint64
	Refusal wire.Refusal
	// Count is how many messages were purged, redriven or deleted.
	Count   int64
	Queues  []QueueInfo
	Topics  []TopicConfig
	Schemas []Schema
	// Next, if set, is the Name with which to ask for the rest of a list.
	Next string

	Snapshots []Snapshot
	// Peeked has at most one message, which points into the frame.
	Peeked []Peeked
	// Body points into the frame too.
	Body []byte
	// Misfits is only for gateways. It has nil for a payload that fits.
	Misfits []error
}

func (*Managed) Kind() wire.Kind { return KindManaged }

func (f *Managed) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Call)
	c.Refusal(&f.Refusal)
	wire.Uint(c, &f.Count)
	wire.List(c, &f.Queues, QueueInfoFields)
	wire.List(c, &f.Topics, TopicFields)
	wire.List(c, &f.Schemas, SchemaFields)
	c.String(&f.Next)
	if !c.Later() {
		return
	}
	for i := range f.Queues {
		q := &f.Queues[i]
		QueueExtensionFields(c, &q.Config)
		wire.Uint(c, &q.Delayed)
		wire.Uint(c, &q.Retained)
	}
	wire.List(c, &f.Snapshots, SnapshotFields)
	wire.List(c, &f.Peeked, peekedFields)
	if c.More(len(f.Body) > 0 || slices.ContainsFunc(f.Queues, func(q QueueInfo) bool { return q.Config.Where != "" })) {
		for i := range f.Queues {
			c.String(&f.Queues[i].Config.Where)
		}
		c.Bytes(&f.Body)
	}
}
