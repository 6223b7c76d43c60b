package stomp

import (
	"strings"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/gateway/stomp/frame"
)

const (
	maxSubscriptions = 4096
	// maxTagBytes leaves room for the longest destination.
	maxTagBytes = 2 << 10

	// A consumer tag is one of these, and then the subscription's id or, if it has none, its destination.
	idTagPrefix, destinationTagPrefix = "T_", "Q_"
)

type ackMode uint8

const (
	ackAuto       ackMode = iota // A message is done with once it has been written.
	ackCumulative                // An answer covers the subscription's earlier messages too.
	ackIndividual
)

type subscription struct {
	tag         string
	destination destination
	queue       string
	mode        ackMode
}

// readTag returns the consumer tag of the present SUBSCRIBE or UNSUBSCRIBE.
func (c *client) readTag() (string, error) {
	id, hasID := c.frame.Lookup("id")
	text, hasDestination := c.frame.Lookup("destination")
	switch {
	case !hasID && c.isDurable():
		return "", refusef("Missing Header", "Header 'id' is required for durable subscriptions")
	case strings.HasPrefix(id, tempPrefix+"/"):
		return "", refusef("Invalid id", "%s 'id' may not start with %s/\n", c.frame.Command, tempPrefix)
	case len(id) > maxTagBytes:
		return "", refusef("Invalid id", "'id' may have at most %d bytes\n", maxTagBytes)
	case hasID:
		return idTagPrefix + id, nil
	case hasDestination:
		return destinationTagPrefix + text, nil
	}
	return "", refusef("Missing destination or id", "%s must include a 'destination' or 'id' header", c.frame.Command)
}

// describeTag returns a subscription as errors name it.
func describeTag(tag string) string {
	if id, hasID := strings.CutPrefix(tag, idTagPrefix); hasID {
		return "id='" + id + "'"
	}
	return "destination='" + strings.TrimPrefix(tag, destinationTagPrefix) + "'"
}

func (c *client) readSubscription() (s *subscription, prefetch int, err error) {
	d, err := c.readDestination()
	if err != nil {
		return nil, 0, err
	}
	s = &subscription{destination: destination{d.prefix, strings.Clone(d.exchange), strings.Clone(d.key)}}
	s.tag, err = c.readTag()
	if err != nil {
		return nil, 0, err
	}
	switch mode := c.frame.Get("ack"); mode {
	case "", "auto":
	case "client":
		s.mode = ackCumulative
	case "client-individual":
		s.mode = ackIndividual
	default:
		return nil, 0, refusef("Invalid header", "'ack' must be auto, client or client-individual, and not %.40q\n", mode)
	}
	if _, found := c.frame.Lookup("x-stream-offset"); found {
		return nil, 0, refusef("Invalid header", "'x-stream-offset' is not supported, because there are no streams\n")
	}
	if text, found := c.frame.Lookup("prefetch-count"); found {
		count, err := readNumber(frame.Header{Name: "prefetch-count", Value: text}, 16)
		return s, int(count), err
	}
	return s, 0, nil
}

func (c *client) checkRoomForSubscription() error {
	if len(c.subscriptions) >= maxSubscriptions {
		return rabbit.Errorf(codec.ResourceError, "a connection may have at most %d subscriptions", maxSubscriptions)
	}
	return nil
}

// subscribe carries out a SUBSCRIBE.
func (c *client) subscribe() error {
	s, prefetch, err := c.readSubscription()
	if err != nil {
		return err
	}
	if c.subscriptions[s.tag] != nil {
		return fatalf("Duplicated subscription identifier", "A subscription identified by '%s' already exists.", s.tag)
	}
	if err := c.checkRoomForSubscription(); err != nil {
		return err
	}
	if s.destination.exchange != "" {
		return c.subscribeToExchange(s, prefetch)
	}
	s.queue = s.destination.key
	return c.withQueue(s.destination, func() error {
		c.subscribing = true
		c.consume(s, prefetch, c.await(c.finishSubscribe))
		return nil
	})
}

// subscribeToExchange binds its queue last. A queue is only deleted automatically once it has had a
// consumer, so one that was bound first could be left to fill for ever by a failure in between.
func (c *client) subscribeToExchange(s *subscription, prefetch int) error {
	q, err := c.subscriptionQueue(s.destination)
	if err != nil {
		return err
	}
	wouldOutlast := !q.Exclusive && !c.queueExists(q.Name)
	c.declare(q, func(name string) error {
		s.queue, c.subscribing = name, true
		done := c.await(c.finishSubscribe)
		undoIfFailed := func(err error) {
			if err == nil || !wouldOutlast {
				done(err)
				return
			}
			// The queue stays if another client has begun to use it meanwhile.
			c.channel.Cancel(s.tag, func() { c.channel.DeleteQueue(name, true, true, func(int, error) { done(err) }) })
		}
		c.consume(s, prefetch, func(err error) {
			if err != nil {
				undoIfFailed(err)
			} else {
				c.channel.Bind(rabbit.Binding{Source: s.destination.exchange, Destination: name, Key: s.destination.key}, undoIfFailed)
			}
		})
		return nil
	})
	return nil
}

func (c *client) consume(s *subscription, prefetch int, done func(error)) {
	c.channel.SetPrefetch(prefetch)
	c.channel.Consume(rabbit.Subscription{Queue: s.queue, Tag: s.tag, NoAck: s.mode == ackAuto}, func(_ string, err error) {
		if err == nil {
			c.subscriptions[s.tag] = s
		}
		done(err)
	})
}

func (c *client) finishSubscribe() error {
	start := func() {
		c.subscribing = false
		c.conn.Wake()
	}
	c.acknowledge()
	if c.receiptHeader() != nil && c.receipts.waiting.Len() > 0 {
		c.sync(start)
	} else {
		start()
	}
	return nil
}

// unsubscribe carries out an UNSUBSCRIBE. As in RabbitMQ, the client keeps the messages that it has
// yet to answer, until it does or its connection ends.
func (c *client) unsubscribe() error {
	tag, err := c.readTag()
	if err != nil {
		return err
	}
	s := c.subscriptions[tag]
	if s == nil {
		return refusef("No subscription found", "UNSUBSCRIBE must refer to an existing subscription.\nSubscription to %.600q not found.\n", describeTag(tag))
	}
	done := c.await(func() error {
		delete(c.subscriptions, tag)
		if !c.isDurable() || s.destination.exchange == "" {
			return c.finish()
		}
		deleted := c.await(c.finish)
		c.channel.DeleteQueue(s.queue, false, false, func(_ int, err error) { deleted(err) })
		return nil
	})
	c.channel.Cancel(tag, func() { done(nil) })
	return nil
}

// Cancelled implements rabbit.ChannelHandler. The connection goes on.
func (c *client) Cancelled(tag string, cause error) {
	if c.subscriptions[tag] == nil {
		return
	}
	delete(c.subscriptions, tag)
	err := refusef("Server cancelled subscription", "The server has canceled a subscription.\nNo more messages will be delivered for %q.\n%v\n",
		describeTag(tag), cause)
	c.fail(err, []frame.Header{{Name: "subscription", Value: tag[len(idTagPrefix):]}})
}
