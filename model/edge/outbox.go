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
	// lendBytes is the size from which a chunk is lent to the write, not copied.
	lendBytes = 8 << 10
	// surgeBytes is how far past its limit, and the largest message, a blocking
	// outbox may be pushed by messages that were on their way when it filled.
	// Beyond that the oldest go.
	surgeBytes = 64 << 20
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

	// address, handler and reader belong to the session that fills the outbox.
	address string
	handler Handler
	reader  progressReader

	chunks ordered.Ring[chunk]
	lent   []*flow.Buffer
	// writeBegan is when the write in progress began, or was asked for.
	writeBegan machine.Time
	state      outboxState
}

// outboxState is what the status shows of an outbox. The counts are for the
// current session.
type outboxState struct {
	queuedBytes        int
	delivered, dropped uint64
	stalled            bool
}

// progressReader is a session that needs to know when its outbox has drained or stalled.
type progressReader interface{ outboxChanged(wasFull bool) }

// chunk is whole messages, as an Encoder wrote them.
type chunk struct {
	buffer *flow.Buffer
	count  uint64
}

func encode(pool *flow.Pool, encoder Encoder, batch flow.Batch) chunk {
	// Most protocols repeat the topic, and need less than a record does for the rest.
	buffer := pool.Get(len(batch.Body) + int(batch.Count)*len(batch.Stream.Topic) + wire.BatchOverhead/4)
	buffer.Bytes = encoder.Encode(buffer.Bytes, batch)
	return chunk{buffer, batch.Count}
}

func (c chunk) cost() int { return len(c.buffer.Bytes) + wire.BatchOverhead }

// NewOutbox returns an empty outbox.
func NewOutbox(env *machine.Env, limits Limits, encoder Encoder) *Outbox {
	o := &Outbox{limits: limits, encoder: encoder, writeBegan: machine.Never}
	o.env = env.NewPart(o)
	return o
}

// attach gives the outbox to a new session.
func (o *Outbox) attach(peer Peer, handler Handler, reader progressReader) {
	if o != nil {
		o.address, o.handler, o.reader = peer.Address, handler, reader
		o.state.delivered, o.state.dropped = 0, 0
	}
}

// Busy reports whether a peer that is keeping up still has something to be sent.
func (o *Outbox) Busy() bool { return o.writeBegan != machine.Never && !o.state.stalled }

func (o *Outbox) full() bool { return o.state.queuedBytes >= o.limits.Bytes && o.blocks() }

func (o *Outbox) blocks() bool { return o.limits.Overflow == message.Block && !o.state.stalled }

func (o *Outbox) push(c chunk, payloadBytes int) {
	c.buffer.Retain()
	o.chunks.Push(c)
	o.state.queuedBytes += c.cost()
	if o.blocks() {
		o.shed(o.limits.Bytes + surgeBytes + payloadBytes)
	} else {
		o.shed(o.limits.Bytes)
	}
	o.beginWrite()
	o.handler.Wake()
}

// shed discards the oldest chunks beyond a limit. It spares the newest.
func (o *Outbox) shed(limit int) {
	for o.state.queuedBytes > limit && o.chunks.Len() > 1 {
		o.pop(&o.state.dropped).Release()
	}
}

// pop removes the oldest chunk, and adds its messages to a count.
func (o *Outbox) pop(count *uint64) *flow.Buffer {
	c := o.chunks.Pop()
	o.state.queuedBytes -= c.cost()
	*count += c.count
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
	for _, buffer := range o.lent {
		buffer.Release()
	}
	clear(o.lent)
	o.lent = o.lent[:0]
	before, wasFull := o.state, o.full()
	for o.chunks.Len() > 0 && out.Len() < writeBytes {
		if buffer := o.pop(&o.state.delivered); appendOrLend(out, buffer) {
			o.lent = append(o.lent, buffer)
		}
	}
	o.writeBegan = machine.Never
	if out.Len() > 0 {
		o.beginWrite()
	} else if o.state.stalled {
		o.env.Cover("edge.caught-up")
		o.state.stalled = false
	}
	if o.state != before {
		o.changed(wasFull)
	}
}

// appendOrLend adds a buffer to a write. It copies and releases a small one. A
// large one is lent, and the caller releases it when the write has finished.
func appendOrLend(out *machine.Outgoing, buffer *flow.Buffer) (lent bool) {
	if len(buffer.Bytes) >= lendBytes {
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
	o.env.Log(machine.Info, "a stock subscriber has stalled; it loses what its queue cannot hold", "remote", o.address)
	wasFull := o.full()
	o.state.stalled = true
	o.shed(o.limits.Bytes)
	o.changed(wasFull)
}

func (o *Outbox) changed(wasFull bool) {
	if o.reader != nil {
		o.reader.outboxChanged(wasFull)
	}
}

// Discard empties the outbox of a connection that has ended. It precedes the
// session's Close, so that the messages count as dropped. Lent buffers are left
// to the collector, since a write may still be reading them.
func (o *Outbox) Discard() {
	for o.chunks.Len() > 0 {
		o.pop(&o.state.dropped).Release()
	}
	o.env.Retire()
}
