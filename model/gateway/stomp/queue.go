package stomp

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"strings"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
)

// maxDeclared bounds client.declared. Forgetting a queue costs only another declaration.
const maxDeclared = 1024

// readArguments returns the arguments that the present frame's headers give a queue.
func (c *client) readArguments() (arguments codec.Table, err error) {
	for _, header := range c.frame.Headers {
		switch header.Name {
		case "x-dead-letter-exchange", "x-dead-letter-routing-key", "x-queue-type":
			arguments = append(arguments, codec.Field{Name: strings.Clone(header.Name), Value: strings.Clone(strings.TrimSpace(header.Value))})
		case "x-expires", "x-max-length", "x-max-length-bytes", "x-max-priority", "x-message-ttl":
			n, err := readNumber(header, 63)
			if err != nil {
				return nil, err
			}
			arguments = append(arguments, codec.Field{Name: strings.Clone(header.Name), Value: int64(n)})
		}
	}
	return arguments, nil
}

// readSettings changes a queue's declaration as the present frame's headers say, and reports whether they say anything.
func (c *client) readSettings(q *rabbit.Queue) (given bool, err error) {
	if exclusive, found := c.flag("exclusive"); found {
		q.Exclusive, given = exclusive, true
	}
	if autoDelete, found := c.flag("auto-delete"); found {
		q.AutoDelete, given = autoDelete, true
	}
	q.Arguments, err = c.readArguments()
	return given || len(q.Arguments) > 0, err
}

// withQueue goes on with the present frame once the queue of a /queue destination exists. A frame
// that gives no settings takes an existing queue as it is, whoever made it.
func (c *client) withQueue(d destination, then func() error) error {
	if d.prefix != queuePrefix {
		return then()
	}
	durable, durableGiven := c.flag("durable")
	durable = durable || !durableGiven
	q := rabbit.Queue{Durable: durable, Exclusive: !durable, AutoDelete: !durable}
	given, err := c.readSettings(&q)
	if err != nil {
		return err
	}
	if c.queueExists(d.key) && (!given && !durableGiven || c.declared[d.key]) {
		return then()
	}
	q.Name = strings.Clone(d.key)
	c.declare(q, func(name string) error {
		if len(c.declared) >= c.conn.Env.Limit(maxDeclared) {
			clear(c.declared)
		}
		c.declared[name] = true
		return then()
	})
	return nil
}

func (c *client) queueExists(name string) bool { return c.gateway.broker.HasQueue(c.virtualHost, name) }

func (c *client) declare(q rabbit.Queue, then func(name string) error) {
	done := c.await(func() error { return then(q.Name) })
	c.channel.DeclareQueue(q, func(state rabbit.QueueState, err error) {
		q.Name = state.Name
		done(err)
	})
}

// isDurable reports whether the present SUBSCRIBE or UNSUBSCRIBE is about a durable subscription.
// Older programs say so with the header persistent.
func (c *client) isDurable() bool {
	durable, _ := c.flag("durable")
	persistent, _ := c.flag("persistent")
	return durable || persistent
}

// subscriptionQueue returns the queue for the present SUBSCRIBE to an exchange.
func (c *client) subscriptionQueue(d destination) (rabbit.Queue, error) {
	q := rabbit.Queue{Name: c.subscriptionQueueName(d), Durable: c.isDurable(), AutoDelete: true}
	_, err := c.readSettings(&q)
	if q.Name == "" {
		// Nobody could find this queue again. Being exclusive, it takes no right to administer.
		q.Exclusive, q.AutoDelete = true, true
	}
	if err == nil && len(q.Name) > codec.MaxShortString {
		err = refusef("Invalid header", "'x-queue-name' may have at most %d bytes\n", codec.MaxShortString)
	}
	return q, err
}

// subscriptionQueueName is empty if the broker is to make one up.
func (c *client) subscriptionQueueName(d destination) string {
	if name := c.frame.Get("x-queue-name"); name != "" || !c.isDurable() {
		return strings.Clone(name)
	}
	return durableQueueName(d.key, c.frame.Get("id"))
}

// durableQueueName returns the name that RabbitMQ gives a durable subscription's queue, so that a
// client finds its queue among imported definitions. That is a digest of the pair in Erlang's external format.
func durableQueueName(key, id string) string {
	const version, smallTuple, emptyList, text = 131, 104, 106, 107
	term := []byte{version, smallTuple, 2}
	for _, part := range []string{key, id} {
		if part == "" {
			term = append(term, emptyList)
		} else {
			term = append(binary.BigEndian.AppendUint16(append(term, text), uint16(len(part))), part...)
		}
	}
	digest := md5.Sum(term)
	return "stomp-subscription-" + base64.RawURLEncoding.EncodeToString(digest[:])
}
