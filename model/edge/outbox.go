package edge

import (
	"time"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

const (
	// writeBytes is the size at which a write stops taking more chunks.
	writeBytes = 256 << 10
	// shareBytes is the size from which a write reads a buffer in place.
	shareBytes = 8 << 10
	// rememberedPublishers is how many publishers' repeats an outbox is sure to recognize.
	rememberedPublishers = 4096
	// mergedBytes bounds a chunk that is made of smaller ones.
	mergedBytes = 4 << 10
	// overshootBytes is how far past its limit, and the largest message, a blocking
	// outbox may be pushed by messages that were on their way when it filled.
	// Beyond that the oldest go.
	overshootBytes = 64 << 20
)

// Encoder is a protocol's way of writing messages. Outboxes that have the same
// encoder share the work and the memory for each batch.
type Encoder interface {
	Encode(dst []byte, batch flow.Batch) []byte
}

// Limits say how much an outbox holds, and what happens beyond that.
type Limits struct {
	Bytes int
	// Overflow is Block, which holds publishers back, or Drop, which discards
	// the oldest messages.
	Overflow message.Overflow
	// Stall is how long one write may take before the outbox drops in place of
	// blocking. Zero is for ever.
	Stall time.Duration
}

// Outbox is a subscriber's messages, encoded and waiting for its socket. It
// belongs to the connection, so it outlasts a change of leader.
//
// A stock socket confirms nothing, so finished writes are the only sign that it
// consumes. One that has stalled holds nobody back again until it has caught up,
// or a slow reader would stop the publishers each time that it took a little.
type Outbox struct {
	env     *machine.Env
	limits  Limits
	encoder Encoder
	// writer is nil unless the outbox can keep messages. See kept.go.
	writer  Writer
	cursor  cursor
	offered Kept
	// takenBytes is what the writer has taken since the stall clock began.
	takenBytes int
	lost       bool

	// peer, handler and listener belong to the session that fills the outbox.
	peer     *Peer
	handler  Handler
	listener outboxListener

	chunks ordered.Ring[chunk]
	// ownsLast says that no other outbox shares the last chunk's buffer.
	ownsLast bool
	// writing is the buffers that the write in progress reads.
	writing []*flow.Buffer
	// writeBegan is when the write in progress began, or was asked for.
	writeBegan machine.Time
	state      outboxState
	// expendableBytes is how much of the queue never waits, and so holds nobody back.
	expendableBytes int

	// sessions counts those that the outbox has had, and positions is how far
	// each native publisher had come in one of them.
	sessions  uint64
	positions ordered.Recent[message.PeerID, position]
}

type position struct{ session, order uint64 }

// outboxState is what the status shows of an outbox. The counts are for the
// current session.
type outboxState struct {
	queuedBytes        int
	delivered, dropped uint64
	stalled            bool
}

// outboxListener is a session that needs to know when its outbox has drained or stalled.
type outboxListener interface{ outboxChanged(wasFull bool) }

// chunk is whole messages, as an Encoder wrote them.
type chunk struct {
	buffer *flow.Buffer
	count  uint64
	// expendable says that the messages never wait, and lifetime is nil unless they expire.
	expendable bool
	// kept says that they are for the Writer, and assured that their loss is to be reported.
	kept, assured bool
	lifetime      *flow.Lifetime
	// owed takes the place of buffer in a chunk of retained values.
	owed *owedValues
}

// chunkEncoder makes chunks whose buffers are no larger than they need be.
type chunkEncoder struct{ scratch []byte }

func (e *chunkEncoder) encode(pool *flow.Pool, encoder Encoder, batch flow.Batch) chunk {
	e.scratch = encoder.Encode(e.scratch, batch)
	c := chunk{buffer: pool.Copy(e.scratch), count: batch.Count, expendable: batch.Stream.NeverWaits, lifetime: batch.Lifetime}
	if k, keeps := encoder.(*keeper); keeps {
		c.count, c.kept, c.assured = k.count, true, k.assured
	}
	e.scratch = Recycle(e.scratch)
	return c
}

func (c chunk) cost() int {
	if c.owed != nil {
		return len(c.owed.values)*valueBytes + wire.BatchOverhead
	}
	return len(c.buffer.Bytes) + wire.BatchOverhead
}

// joins reports whether the next chunk's messages are treated as this one's are.
func (c *chunk) joins(next *chunk) bool {
	return c.owed == nil && next.owed == nil && c.kept == next.kept && c.assured == next.assured &&
		c.expendable == next.expendable && c.lifetime == next.lifetime
}

// NewOutbox returns an empty outbox.
func NewOutbox(env *machine.Env, limits Limits, encoder Encoder) *Outbox {
	o := &Outbox{limits: limits, encoder: encoder, writeBegan: machine.Never}
	o.env, o.positions.Limit = env.NewPart(o), rememberedPublishers
	return o
}

// attach gives the outbox to a new session.
func (o *Outbox) attach(peer *Peer, handler Handler, listener outboxListener) {
	if o != nil {
		o.peer, o.handler, o.listener = peer, handler, listener
		o.state.delivered, o.state.dropped, o.sessions = 0, 0, o.sessions+1
	}
}

func (o *Outbox) detach() {
	if o != nil {
		o.listener = nil
	}
}

// Busy reports whether a peer that is keeping up still has something to be sent.
func (o *Outbox) Busy() bool { return o.writeBegan != machine.Never && !o.state.stalled }

func (o *Outbox) full() bool {
	return o.state.queuedBytes-o.expendableBytes >= o.limits.Bytes && o.blocks()
}

func (o *Outbox) blocks() bool { return o.limits.Overflow == message.Block && !o.state.stalled }

// isRepeat reports whether an earlier session had a native client's batch, and
// otherwise remembers the batch. A client sends a new leader, whole and in order,
// the batches that the last leader did not confirm but may have passed on.
func (o *Outbox) isRepeat(publisher message.PeerID, order uint64) bool {
	if last := o.positions.Get(publisher); last.session != o.sessions && order <= last.order {
		o.env.Cover("edge.repeat")
		return true
	}
	o.positions.Put(publisher, position{o.sessions, order})
	return false
}

func (o *Outbox) push(pool *flow.Pool, c chunk, payloadBytes int) {
	if c.expendable && o.blocks() && o.expendableBytes >= o.limits.Bytes {
		o.state.dropped += c.count
		return
	}
	if !o.merge(pool, c) {
		c.buffer.Retain()
		o.chunks.Push(c)
		o.ownsLast = false
		o.count(c, c.cost())
	}
	if o.blocks() {
		o.shed(o.limits.Bytes + overshootBytes + payloadBytes)
	} else {
		o.shed(o.limits.Bytes)
	}
	o.beginWrite()
	o.handler.Wake()
}

// merge copies a small chunk onto the end of the last, and reports whether it did.
// Messages that alternate between topics each come as a batch of their own, and
// would otherwise cost many times their size.
func (o *Outbox) merge(pool *flow.Pool, c chunk) bool {
	if o.chunks.Len() == 0 {
		return false
	}
	last := o.chunks.At(o.chunks.Len() - 1)
	if !last.joins(&c) || len(last.buffer.Bytes)+len(c.buffer.Bytes) > min(mergedBytes, o.limits.Bytes/4) {
		return false
	}
	if !o.ownsLast {
		own := pool.Get(mergedBytes)
		own.Bytes = append(own.Bytes, last.buffer.Bytes...)
		last.buffer.Release()
		last.buffer, o.ownsLast = own, true
	}
	last.buffer.Bytes, last.count = append(last.buffer.Bytes, c.buffer.Bytes...), last.count+c.count
	o.count(c, len(c.buffer.Bytes))
	return true
}

func (o *Outbox) count(c chunk, bytes int) {
	o.state.queuedBytes += bytes
	if c.expendable {
		o.expendableBytes += bytes
	}
}

// shed discards the oldest chunks beyond a limit. It spares the newest.
func (o *Outbox) shed(limit int) {
	for o.exceeds(limit) {
		o.lost = o.lost || o.chunks.At(0).assured
		o.pop(&o.state.dropped).Release()
	}
}

// exceeds reports whether the oldest chunk has to go. An assured one is always allowed the overshoot.
func (o *Outbox) exceeds(limit int) bool {
	return o.state.queuedBytes > limit && o.chunks.Len() > 1 &&
		(!o.chunks.At(0).assured || o.state.queuedBytes > o.limits.Bytes+o.env.Limit(overshootBytes))
}

// pop removes the oldest chunk, and adds those of its messages that are left to a count.
func (o *Outbox) pop(count *uint64) *flow.Buffer {
	c := o.chunks.Pop()
	o.count(c, -c.cost())
	*count += c.count - o.cursor.taken
	o.cursor = cursor{}
	return c.buffer
}

// beginWrite starts the stall clock, unless it is running.
func (o *Outbox) beginWrite() {
	if o.writeBegan == machine.Never && o.limits.Stall > 0 {
		o.writeBegan = o.env.Now
		o.env.WakeAt(o.writeBegan.Add(o.limits.Stall))
	}
}

// Fill adds messages to the connection's next write. It is called at every
// PollSend, since that is also the sign that the last write has finished.
func (o *Outbox) Fill(out *machine.Outgoing) {
	for _, buffer := range o.writing {
		buffer.Release()
	}
	clear(o.writing)
	o.writing = o.writing[:0]
	before, wasFull := o.state, o.full()
	declined := false
	for o.chunks.Len() > 0 && out.Len() < o.env.Limit(writeBytes) && !declined {
		if oldest := o.chunks.At(0); oldest.lifetime.Over(o.env.Now) {
			o.pop(&o.state.dropped).Release()
		} else if oldest.kept {
			declined = o.writeKept(out)
		} else if buffer := o.pop(&o.state.delivered); copyOrShare(out, buffer) {
			o.writing = append(o.writing, buffer)
		}
	}
	// A peer whose flow control keeps messages waiting has the stall time for a whole write's worth.
	if !declined || o.takenBytes >= o.env.Limit(writeBytes) {
		o.writeBegan, o.takenBytes = machine.Never, 0
	}
	if !o.blocks() {
		o.shed(o.limits.Bytes) // An assured chunk may have shielded others.
	}
	if out.Len() > 0 || declined {
		o.beginWrite()
	} else if o.state.stalled {
		o.env.Cover("edge.caught-up")
		o.state.stalled = false
	}
	if o.state != before {
		o.changed(wasFull)
	}
}

// copyOrShare adds a buffer to a write. It copies and releases a small one. A
// large one is shared, and the caller releases it when the write has finished.
func copyOrShare(out *machine.Outgoing, buffer *flow.Buffer) (shared bool) {
	if len(buffer.Bytes) >= shareBytes {
		out.AppendShared(buffer.Bytes)
		return true
	}
	out.Buffer = append(out.Buffer, buffer.Bytes...)
	buffer.Release()
	return false
}

// Tick implements machine.Part.
func (o *Outbox) Tick() {
	if !o.Busy() || !o.env.Due(o.writeBegan.Add(o.limits.Stall)) {
		return
	}
	o.env.Cover("edge.stalled")
	o.env.Log(machine.Info, "a "+o.peer.noun("subscriber")+" has stalled; it loses what its queue cannot hold", o.peer.describe("remote", o.peer.Address)...)
	wasFull := o.full()
	o.state.stalled = true
	o.shed(o.limits.Bytes)
	o.changed(wasFull)
	if o.lost {
		o.handler.Wake()
	}
}

func (o *Outbox) changed(wasFull bool) {
	if o.listener != nil {
		o.listener.outboxChanged(wasFull)
	}
}

// Discard empties the outbox of a connection that has ended. It precedes the
// session's Close, so that the messages count as dropped. The buffers that a write
// may still be reading are left to the collector.
func (o *Outbox) Discard() {
	for o.chunks.Len() > 0 {
		o.pop(&o.state.dropped).Release()
	}
	o.env.Retire()
}
