package client

import (
	"errors"
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// ErrWait says that Publish took nothing, because the topic is being registered
// or a subscriber is pushing back. TokenPublish says when to try again.
var ErrWait = errors.New("not yet")

// ErrChecked says that Publish took nothing, because the topic has a schema.
// The message must go through Durable.Publish, so that the broker checks it.
var ErrChecked = errors.New("the topic has a schema")

// publisher is the publishing half of a client.
type publisher struct {
	publications ordered.Map[string, *publication]
	streams      ordered.Map[uint64, *publication]
	lastStream   uint64
	// joins and leaves hold the publications that are joining and emptying.
	joins, leaves []*publication
	withdrawing   int
	evictAt       int

	hub    *flow.Hub
	uplink *flow.Feed
	// resent says that some run has gone up more than once.
	resent   bool
	listener listener
	guests   ordered.Map[message.PeerID, *conn]

	// order is the number of the last message published.
	order uint64
	// batch gathers messages for filling until a socket is ready for them.
	batch   flow.Batch
	filling *publication
	// staging is where a run of small messages is put together. It stays in
	// the processor's cache, and one bulk copy out of it costs less than a miss
	// for each message.
	staging []byte
	headers []byte
	blocked bool
}

// Publish takes a copy of m, stamped with the wall clock's unixNanos, and
// returns its ID's sequence number. It registers the topic if need be.
//
// With demand set, a message that no subscription matches is not published.
// That is reported as ErrNoResponder or, if only the broker can tell, later as
// a Result with Unrouted.
func (c *Client) Publish(now machine.Time, m *message.Message, unixNanos int64, demand bool) (uint64, error) {
	c.Now = now
	c.headers = wire.AppendHeaders(c.headers[:0], m)
	var record wire.Record // a literal would be built elsewhere and copied, which stalls the processor
	record.UnixNanos, record.Headers, record.Payload = unixNanos, c.headers, m.Payload
	if !record.Fits(c.terms.PayloadBytes) {
		return 0, c.tooLarge(&record)
	}
	size := record.Size()
	if c.filling == nil || demand || c.filling.Topic != m.Topic || len(c.staging)+size > c.config.BatchBytes {
		if err := c.startRun(m.Topic, demand); err != nil {
			return 0, err
		}
	}
	if size > c.config.BatchBytes/4 && c.batch.Count == 0 { // large enough to be a run by itself
		c.batch.Buffer = c.hub.Pool.Get(size)
		c.batch.Buffer.Bytes = record.Append(c.batch.Buffer.Bytes)
	} else {
		c.staging = record.Append(c.staging)
	}
	c.batch.Count++
	c.order++
	if demand || c.batch.Buffer != nil {
		c.seal()
	}
	return c.order, nil
}

func (c *Client) tooLarge(record *wire.Record) error {
	c.headers = nil
	payload, headers := record.Sizes()
	if payload > c.terms.PayloadBytes {
		return fmt.Errorf("%w: a payload of %d bytes is over the broker's limit on payload size, %d bytes",
			message.ErrLimit, payload, c.terms.PayloadBytes)
	}
	return fmt.Errorf("%w: attributes and headers of %d bytes are over the limit of %d", message.ErrLimit, headers, wire.MaxHeaderBytes)
}

// startRun is where back-pressure applies. A run that has been started may be
// filled, so a queue can pass its limit by one run.
func (c *Client) startRun(name string, demand bool) error {
	c.seal()
	if c.closing.stage != open {
		return message.ErrClosed
	}
	p, err := c.publication(name)
	if err != nil {
		c.settle()
		if p != nil && p.stage == refused { // with no need to ask the broker
			_, err = c.publication(name)
		}
	} else if p.checked {
		err = ErrChecked
	} else if c.pushesBack(p) {
		err = ErrWait
	} else if demand && !c.goesUp(p) && !c.hub.Wanted(p.Route) {
		err = message.ErrNoResponder
	}
	if err != nil {
		c.blocked = c.blocked || errors.Is(err, ErrWait)
		return err
	}
	c.filling = p
	c.batch = flow.Batch{Stream: p.Stream, Order: c.order + 1, Sequence: p.next}
	if demand && c.mode == message.Routing {
		c.batch.Type = wire.BatchDemand
	}
	// The first socket to answer its Wake seals the run. A lone message thus
	// leaves at once, and those published during a write share the next.
	if c.goesUp(p) {
		c.uplink.Nudge()
	}
	for _, feed := range c.hub.Targets(p.Route) {
		feed.Nudge()
	}
	return nil
}

func (c *Client) goesUp(p *publication) bool { return c.mode == message.Routing || p.forward }

func (c *Client) pushesBack(p *publication) bool {
	return p.held || p.unstarted && c.mode != message.Routing ||
		c.goesUp(p) && c.uplink.Holding() || c.hub.Pressure(p.Route) != flow.Free
}

// seal hands the run being filled, if any, to the feeds.
func (c *Client) seal() {
	p, batch := c.filling, c.batch
	if p == nil {
		return
	}
	c.filling, c.batch = nil, flow.Batch{}
	if batch.Buffer == nil {
		batch.Buffer, c.staging = c.hub.Pool.Copy(c.staging), c.staging[:0]
	}
	batch.Body = batch.Buffer.Bytes
	p.next, p.lastOrder = p.next+batch.Count, c.order
	if c.goesUp(p) {
		c.uplink.Push(batch)
	}
	c.hub.Send(p.Route, batch)
	batch.Buffer.Release()
}

// unblock lets waiting publishers try again.
func (c *Client) unblock() {
	if c.blocked {
		c.blocked = false
		c.Notify(TokenPublish)
	}
}

func (c *Client) uplinkCredit(credit *wire.Credit) error {
	if c.uplink.Attached() {
		c.uplink.Credit(credit)
	} else {
		c.session.uplinkLimit = max(c.session.uplinkLimit, credit.Limit)
	}
	return nil
}

func (c *Client) hold(hold *wire.Hold) error {
	if p := c.streams.Get(hold.Stream); p != nil {
		// A direct publisher answers to its subscribers; the uplink's own credit
		// is how the broker slows it, and that has a stall time.
		p.held = hold.On && c.mode == message.Routing
		c.unblock()
	}
	return nil
}

func (c *Client) forward(forward *wire.Forward) error {
	if p := c.streams.Get(forward.Stream); p != nil {
		p.forward, p.checked, p.rechecked = forward.On, forward.Checked, true
		c.unblock()
	}
	return nil
}

func (c *Client) unrouted(unrouted *wire.Unrouted) error {
	c.emitResult(Result{Err: message.ErrNoResponder, Unrouted: unrouted.Order})
	return nil
}
