package stomp

import (
	"strings"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
)

// send carries out a SEND. It checks the whole frame before it declares anything.
func (c *client) send() error {
	if _, found := c.frame.Lookup("message-id"); found {
		return refusef("Invalid header", "'message-id' is not allowed on 'SEND'.\n")
	}
	d, err := c.readDestination()
	if err != nil {
		return err
	}
	t, err := c.optionalTransaction()
	if err != nil {
		return err
	}
	properties, err := c.readProperties()
	if err != nil {
		return err
	}
	return c.withQueue(d, func() error {
		return c.withReplyQueue(&properties, func() error { return c.publish(d, &properties, t) })
	})
}

func (c *client) publish(d destination, properties *codec.Properties, t *transaction) error {
	g := c.gateway
	g.received++
	g.properties = codec.AppendProperties(g.properties[:0], properties)
	m := &rabbit.Message{Exchange: d.exchange, RoutingKey: d.key, Properties: g.properties, Body: c.frame.Body}
	if t != nil {
		return c.publishIn(t, m)
	}
	if err := c.channel.Publish(m, false, c.confirm); err != nil {
		return err
	}
	c.receipts.sent++
	return c.finish()
}

// withReplyQueue replaces a reply-to of /temp-queue with the name of a private queue, and goes on
// with the present frame. The first use of each such name makes the queue, and subscribes to it.
func (c *client) withReplyQueue(properties *codec.Properties, then func() error) error {
	if !strings.HasPrefix(properties.ReplyTo, tempPrefix+"/") {
		return then()
	}
	tag := idTagPrefix + properties.ReplyTo
	if s := c.subscriptions[tag]; s != nil {
		properties.ReplyTo = s.queue
		return then()
	}
	if err := c.checkRoomForSubscription(); err != nil {
		return err
	}
	c.declare(rabbit.Queue{Exclusive: true, AutoDelete: true}, func(name string) error {
		properties.ReplyTo = name
		c.consume(&subscription{tag: tag, queue: name}, 0, c.await(then))
		return nil
	})
	return nil
}

// Returned implements rabbit.ChannelHandler. It is never called, since no message of STOMP's is mandatory.
func (*client) Returned(*rabbit.Message) {}
