package amqp

import (
	"math"
	"slices"

	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/machine"
)

// sharedBodyBytes is the size from which a body is written from where it is, and not copied.
const sharedBodyBytes = 8 << 10

// output is what a connection needs to write. Replies wait in the Conn, and deliveries in the queues.
type output struct {
	encoder codec.Encoder
	deliver codec.BasicDeliver
	ack     codec.BasicAck
	// confirming is the channels that have publishes to confirm.
	confirming []*channel
}

// Fill implements gateway.Handler.
func (c *connection) Fill(out *machine.Outgoing) {
	out.Buffer = c.confirms(out.Buffer)
	for limit := c.conn.Env.Limit(gateway.WriteBytes); c.state == open && out.Len() < limit; {
		delivery := c.session.Next()
		if delivery == nil {
			break
		}
		c.write(out, delivery)
	}
	if out.Len() > 0 {
		c.wroteAt = c.conn.Env.Now
	}
}

func (c *connection) write(out *machine.Outgoing, d *rabbit.Delivery) {
	number := d.Channel.(*channel).number
	var method codec.Method = &c.deliver
	if d.Fetched {
		method = &codec.BasicGetOk{DeliveryTag: d.Tag, Redelivered: d.Redelivered, Exchange: d.Exchange, RoutingKey: d.RoutingKey, Messages: count(d.Remaining)}
	} else {
		c.deliver = codec.BasicDeliver{ConsumerTag: d.ConsumerTag, DeliveryTag: d.Tag, Redelivered: d.Redelivered, Exchange: d.Exchange, RoutingKey: d.RoutingKey}
	}
	out.Buffer = c.encoder.Append(out.Buffer, number, method)
	if len(d.Body) < c.conn.Env.Limit(sharedBodyBytes) {
		out.Buffer = codec.AppendContent(out.Buffer, number, d.Properties, d.Body, c.frameBytes)
		return
	}
	out.Buffer = codec.AppendContentHeader(out.Buffer, number, uint64(len(d.Body)), d.Properties)
	for piece := range slices.Chunk(d.Body, c.frameBytes-codec.Overhead) {
		out.Buffer = codec.AppendFrameHeader(out.Buffer, codec.FrameBody, number, len(piece))
		out.AppendShared(piece)
		out.Buffer = append(out.Buffer, codec.FrameEnd)
	}
}

// count fits a number into its field.
func count(n int) uint32 { return uint32(min(n, math.MaxUint32)) }

// confirm takes the result of a channel's next publish. Successes are gathered into one ack.
func (ch *channel) confirm(err error) {
	c := ch.connection
	if err != nil {
		c.appendConfirms()
		ch.results++
		ch.told = ch.results
		c.send(ch.number, &codec.BasicNack{DeliveryTag: ch.results})
		return
	}
	if ch.told == ch.results {
		c.confirming = append(c.confirming, ch)
		c.conn.Wake()
	}
	ch.results++
}

// confirms appends the acks that have been gathered.
func (c *connection) confirms(dst []byte) []byte {
	for _, ch := range c.confirming {
		c.ack = codec.BasicAck{DeliveryTag: ch.results, Multiple: ch.results > ch.told+1}
		dst, ch.told = c.encoder.Append(dst, ch.number, &c.ack), ch.results
	}
	clear(c.confirming)
	c.confirming = c.confirming[:0]
	return dst
}

// appendConfirms puts those acks ahead of a reply that must not overtake them.
func (c *connection) appendConfirms() {
	if !c.conn.Closed() {
		c.conn.Out = c.confirms(c.conn.Out)
	}
}

// Returned implements rabbit.ChannelHandler.
func (ch *channel) Returned(m *rabbit.Message) {
	c := ch.connection
	if !c.conn.Closed() {
		c.send(ch.number, &codec.BasicReturn{Code: codec.NoRoute, Text: codec.NoRoute.String(), Exchange: m.Exchange, RoutingKey: m.RoutingKey})
		c.conn.Out = codec.AppendContent(c.conn.Out, ch.number, m.Properties, m.Body, c.frameBytes)
		c.conn.Wake()
	}
}

// Cancelled implements rabbit.ChannelHandler.
func (ch *channel) Cancelled(consumerTag string, cause error) {
	switch c := ch.connection; {
	case rabbit.AsError(cause).Code != codec.NotFound:
		ch.fail(cause, codec.MethodID{})
	case c.client.hearsCancel:
		c.send(ch.number, &codec.BasicCancel{ConsumerTag: consumerTag, NoWait: true})
	}
}
