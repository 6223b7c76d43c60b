package stock

import (
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

const (
	// writeBytes is the size at which a write stops taking more batches.
	writeBytes = 256 << 10
	// lendBytes is the size from which a batch is lent to the write, not copied.
	lendBytes = 8 << 10
	// surgeBytes is how far past its limit a queue may be pushed by messages that
	// were on their way when it filled. Beyond it the oldest go.
	surgeBytes = 64 << 20
)

// framed is whole messages in ZMTP frames. Sinks share its buffer.
type framed struct {
	buffer *flow.Buffer
	count  int
}

func (b framed) cost() int { return len(b.buffer.Bytes) + wire.BatchOverhead }

// sink is a SUB socket, and the broker.Tap through which native messages reach it.
//
// It confirms nothing, so its writes are the only sign that it consumes. One
// that has been stuck in a write for the stall time holds nobody back again
// until it has caught up, or a slow reader would stop publishers at each gulp.
type sink struct {
	socket
	subscriptions

	queue       ordered.Ring[framed]
	queuedBytes int
	lent        []*flow.Buffer
	// wroteAt is when the write in progress began, or was asked for.
	wroteAt machine.Time
	stalled bool
}

// Full implements broker.Tap.
func (k *sink) Full() bool { return k.queuedBytes >= k.service.config.QueueBytes && k.blocks() }

func (k *sink) blocks() bool { return k.service.config.Overflow == message.Block && !k.stalled }

func (k *sink) push(b framed) {
	b.buffer.Hold()
	k.queue.Push(b)
	k.queuedBytes += b.cost()
	k.shed()
	k.wake()
	k.watch()
}

// watch starts the stall clock, unless it is running.
func (k *sink) watch() {
	if k.wroteAt == machine.Never {
		k.wroteAt = k.service.broker.Now
		k.service.broker.WakeAt(k.wroteAt.Add(k.service.config.Stall))
	}
}

// shed discards the oldest batches beyond the limit. It spares the newest.
func (k *sink) shed() {
	limit := k.service.config.QueueBytes
	if k.blocks() {
		limit += surgeBytes + k.service.terms.PayloadBytes
	}
	for k.queuedBytes > limit && k.queue.Len() > 1 {
		k.drop()
	}
}

func (k *sink) drop() {
	b := k.pop()
	k.counts.Dropped += uint64(b.count)
	b.buffer.Release()
}

func (k *sink) pop() framed {
	b := k.queue.Pop()
	k.queuedBytes -= b.cost()
	return b
}

func (k *sink) poll(out *machine.Outgoing) {
	for _, buffer := range k.lent {
		buffer.Release()
	}
	clear(k.lent)
	k.lent = k.lent[:0]
	wasFull := k.Full()
	k.pollControl(out)
	for k.queue.Len() > 0 && out.Len() < writeBytes {
		b := k.pop()
		k.counts.Delivered += uint64(b.count)
		if len(b.buffer.Bytes) >= lendBytes {
			out.Lend(b.buffer.Bytes)
			k.lent = append(k.lent, b.buffer)
		} else {
			out.Buffer = append(out.Buffer, b.buffer.Bytes...)
			b.buffer.Release()
		}
	}
	k.wroteAt = machine.Never
	if k.awake = out.Len() > 0; k.awake {
		k.watch()
	} else if k.stalled {
		k.service.broker.Cover("stock.caught-up")
		k.stalled = false
	}
	if wasFull && !k.Full() {
		k.service.broker.Relieve()
	}
}

func (k *sink) sweep() error {
	b := k.service.broker
	if !k.stalled && k.wroteAt != machine.Never && b.Due(k.wroteAt.Add(k.service.config.Stall)) {
		b.Cover("stock.stalled")
		b.Log(machine.Info, "a stock subscriber has stalled; it loses what its queue cannot hold", "remote", k.address)
		k.stalled = true
		k.shed()
		b.Relieve()
	}
	return k.checkAlive()
}

// close leaves lent buffers to the collector: a write may still be reading them.
func (k *sink) close(cause error) {
	k.service.sinks.Delete(k.conn)
	for k.queue.Len() > 0 {
		k.drop()
	}
	for prefix := range k.prefixes.All() {
		k.remove(prefix)
	}
	k.hangUp(cause)
	k.service.broker.Relieve()
}
