package stomp

import (
	"slices"
	"strconv"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/gateway/stomp/frame"
	"example.com/tandem/model/machine"
)

// idSeparator joins the parts of a message-id: the consumer tag, the session and the delivery tag.
const idSeparator = "@@"

// Fill implements gateway.Handler.
func (c *client) Fill(out *machine.Outgoing) {
	if c.broker == nil || c.subscribing {
		return
	}
	for limit := c.conn.Env.Limit(gateway.WriteBytes); out.Len() < limit; {
		d := c.broker.Next()
		if d == nil {
			break
		}
		out.Buffer, c.sentAt = frame.Append(out.Buffer, c.reader.Version, c.deliver(d)), c.conn.Env.Now
	}
	c.broker.Flush()
}

// deliver notes a delivery, and returns its MESSAGE, which is valid until the next call.
func (c *client) deliver(d *rabbit.Delivery) *frame.Frame {
	g, mode := c.gateway, c.subscriptions[d.ConsumerTag].mode
	g.delivered++
	if mode == ackCumulative {
		c.cumulative[d.ConsumerTag] = append(c.cumulative[d.ConsumerTag], d.Tag)
	}
	headers, id := g.headers[:0], d.ConsumerTag+idSeparator+c.session+idSeparator+strconv.FormatUint(d.Tag, 10)
	if subscription, hasID := strings.CutPrefix(d.ConsumerTag, idTagPrefix); hasID {
		headers = append(headers, frame.Header{Name: "subscription", Value: subscription})
	}
	headers = append(headers,
		frame.Header{Name: "destination", Value: formatDestination(d.Exchange, d.RoutingKey)},
		frame.Header{Name: "message-id", Value: id},
		frame.Header{Name: "redelivered", Value: strconv.FormatBool(d.Redelivered)})
	if mode != ackAuto && c.reader.Version == frame.V12 {
		headers = append(headers, frame.Header{Name: "ack", Value: id})
	}
	properties, _ := codec.DecodeProperties(d.Properties) // Those of a delivery always decode.
	g.headers = appendProperties(headers, &properties)
	return &frame.Frame{Command: "MESSAGE", Headers: g.headers, Body: d.Body}
}

// readMessageID returns the delivery that the present ACK or NACK names.
func (c *client) readMessageID() (consumerTag string, tag uint64, err error) {
	name := "message-id"
	if c.reader.Version == frame.V12 {
		name = "id"
	}
	id, found := c.frame.Lookup(name)
	if !found {
		return "", 0, refusef("Missing header", "%q must include the %q header\n", c.frame.Command, name)
	}
	rest, number := cutLast(id)
	consumerTag, session := cutLast(rest)
	tag, err = strconv.ParseUint(number, 10, 64)
	switch {
	case err != nil || tag == 0 || consumerTag == "":
		return "", 0, refusef("Invalid header", "%q must include a valid %q header\n", c.frame.Command, name)
	case session != c.session:
		// Each connection numbers its deliveries afresh, so this number may now be another message's.
		return "", 0, refusef("Subscription not found", "Message with id %.600q was delivered on another connection", id)
	}
	return strings.Clone(consumerTag), tag, nil // As a key in a table, it would keep the frame's whole head in memory.
}

func cutLast(id string) (before, after string) {
	at := strings.LastIndex(id, idSeparator)
	if at < 0 {
		return "", id
	}
	return id[:at], id[at+len(idSeparator):]
}

// settle carries out an ACK or a NACK.
func (c *client) settle(verdict durable.Verdict) error {
	consumerTag, tag, err := c.readMessageID()
	if err != nil {
		return err
	}
	t, err := c.optionalTransaction()
	if err != nil {
		return err
	}
	// AMQP's own way to answer many would cover the client's other subscriptions too.
	tags, cumulative := c.takeCumulative(consumerTag, tag)
	if t != nil {
		return c.settleIn(t, consumerTag, tags, cumulative, verdict)
	}
	for _, tag := range tags {
		if err := c.channel.Settle(tag, false, verdict); err != nil {
			return err
		}
	}
	c.acknowledgeOnceSynced()
	return nil
}

// takeCumulative returns the deliveries that an answer to one covers, and whether they were in c.cumulative.
func (c *client) takeCumulative(consumerTag string, tag uint64) (covered []uint64, cumulative bool) {
	tags := c.cumulative[consumerTag]
	at, found := slices.BinarySearch(tags, tag)
	switch {
	case !found:
		return []uint64{tag}, false
	case at == len(tags)-1:
		delete(c.cumulative, consumerTag)
	default:
		c.cumulative[consumerTag] = tags[at+1:]
	}
	return tags[: at+1 : at+1], true
}
