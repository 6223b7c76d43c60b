package rabbit

import (
	"math"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
)

// ChannelHandler is a protocol's end of a channel.
type ChannelHandler interface {
	// Returned takes a mandatory message that no queue took, ahead of its done.
	Returned(m *Message)
	// Cancelled says that the broker has ended a consumer. The cause is NotFound if its queue was deleted.
	Cancelled(consumerTag string, cause error)
}

// Message is a message with its properties encoded, as codec.AppendProperties does it.
type Message struct {
	Exchange, RoutingKey string
	Properties, Body     []byte
}

// Channel has its own consumers, and its own numbers for deliveries.
type Channel struct {
	connection *Connection
	handler    ChannelHandler
	// number is that of the pool which its consumers share.
	number uint64
	// finishing says that a channel which is closed still gets the results of its publishes.
	closed, finishing bool

	// prefetch is for each later consumer. Zero is no limit.
	prefetch    int
	pooled      bool
	consumers   ordered.Map[string, *consumer]
	attachments ordered.Map[*attachment, *attachment]
	lastTag     uint64
	unacked     unacked
	// replyName is empty unless the channel consumes direct replies, under replyTag.
	replyName, replyTag string

	last         lastPlan
	transactions ordered.Map[*Transaction, *Transaction]
}

// Open returns a new channel.
func (c *Connection) Open(handler ChannelHandler) *Channel {
	c.lastChannel++
	ch := &Channel{connection: c, handler: handler, number: c.lastChannel}
	c.channels.Put(ch, ch)
	return ch
}

// whileOpen returns a function that calls done unless the channel has been closed.
func (ch *Channel) whileOpen(done func(error)) func(error) {
	return func(err error) {
		if !ch.closed {
			done(err)
		}
	}
}

// SetPrefetch limits the unacknowledged deliveries of each later consumer. Zero is no limit.
func (ch *Channel) SetPrefetch(count int) { ch.prefetch = count }

// SetSharedPrefetch limits those of all the channel's consumers together, from now on. Zero is no limit.
func (ch *Channel) SetSharedPrefetch(count int) {
	if count == 0 && !ch.pooled {
		return
	}
	ch.pooled = count > 0
	if !ch.pooled {
		count = math.MaxInt
	}
	ch.connection.Flush()
	ch.connection.session.Adjust(&durable.Adjust{Pool: ch.number, Limit: count})
}

// Close ends the channel's consumers, and gives back its unacknowledged deliveries. Its handler,
// and its calls' functions, hear nothing more.
func (ch *Channel) Close() {
	if !ch.closed {
		ch.connection.broker.host.Catalog.Together(ch.release)
	}
}

func (ch *Channel) release() {
	c := ch.connection
	ch.closed = true
	ch.stopReplies()
	for t := range ch.transactions.All() {
		t.Rollback()
	}
	for a := range ch.attachments.All() {
		a.stop()
		a.held = 0
		a.markUnreported()
	}
	c.Flush()
	for _, k := range ch.consumers.All() {
		k.remove()
	}
	ch.SetSharedPrefetch(0)
	c.channels.Delete(ch)
}

// Finish is Close for a client that waits. The publishes have their results first, and done follows
// once the channel's answers are safe.
func (ch *Channel) Finish(done func()) {
	ch.finishing = true
	ch.Close()
	ch.connection.Sync(done)
}
