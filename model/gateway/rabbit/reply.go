package rabbit

import (
	"slices"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/envelope"
	"example.com/tandem/model/internal/ordered"
)

// A direct reply goes straight to the channel that made the request, with no queue. The channel
// consumes replyQueue and names that as its reply-to, and the broker puts in a name of the channel's own.
const replyQueue = "amq.rabbitmq.reply-to"

const (
	// maxReplyBytes bounds the replies that wait for one connection's socket. Each counts replyOverhead too.
	maxReplyBytes = 32 << 20
	replyOverhead = 128
)

var errRepliesUnread = Errorf(codec.PreconditionFailed, "the requester has left %d bytes of replies unread", maxReplyBytes)

// replies wait for a connection's socket.
type replies struct {
	waiting ordered.Ring[reply]
	bytes   int
}

type reply struct {
	Message
	name string
}

func (r *reply) size() int { return len(r.Properties) + len(r.Body) + replyOverhead }

func (ch *Channel) consumeReplies(s *Subscription) error {
	switch {
	case !s.NoAck:
		return Errorf(codec.PreconditionFailed, "reply consumer cannot acknowledge")
	case ch.replyName != "":
		return Errorf(codec.PreconditionFailed, "reply consumer already set")
	}
	b := ch.connection.broker
	ch.replyName, ch.replyTag = b.newName(replyQueue+"."), s.Tag
	b.replyChannels[ch.replyName] = ch
	b.version++
	return nil
}

func (ch *Channel) stopReplies() {
	if b := ch.connection.broker; ch.replyName != "" {
		delete(b.replyChannels, ch.replyName)
		ch.replyName, ch.replyTag = "", ""
		b.version++
	}
}

// inspectReplyQueue tells a responder whether the requester is still there.
func (b *Broker) inspectReplyQueue(v *virtualHost, name string) (QueueState, error) {
	if ch := b.replyChannels[name]; name != replyQueue && (ch == nil || ch.connection.vhost != v) {
		return QueueState{}, v.queueNamed(name).notFound()
	}
	return QueueState{Name: name, Consumers: 1}, nil
}

func (b *Broker) sendReply(name string, e *envelope.Envelope, body []byte) error {
	ch := b.replyChannels[name]
	if ch == nil {
		b.counts.unroutable++
		return nil
	}
	c := ch.connection
	if c.replies.bytes >= maxReplyBytes {
		return errRepliesUnread
	}
	r := reply{Message{Exchange: e.Exchange, RoutingKey: name, Properties: e.Encoded, Body: slices.Clone(body)}, name}
	c.replies.waiting.Push(r)
	c.replies.bytes += r.size()
	if c.replies.waiting.Len() == 1 {
		b.host.Later(c.wake)
	}
	return nil
}

func (c *Connection) nextReply() *Delivery {
	for c.replies.waiting.Len() > 0 {
		r := c.replies.waiting.Pop()
		c.replies.bytes -= r.size()
		if ch := c.broker.replyChannels[r.name]; ch != nil {
			ch.lastTag++
			c.broker.counts.delivered++
			c.delivery = Delivery{Message: r.Message, Channel: ch.handler, ConsumerTag: ch.replyTag, Tag: ch.lastTag}
			return &c.delivery
		}
	}
	return nil
}
