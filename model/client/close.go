package client

import (
	"cmp"
	"slices"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// phase is how far the client is with closing. Cancel skips to closed.
//
//	open --OpClose--> flushing --all confirmed--> departing --out of any ring--> leaving --broker hangs up--> closed
type phase uint8

const (
	open      phase = iota
	flushing        // the next hops have yet to confirm
	departing       // the client has yet to get out of the ring
	leaving         // the broker has yet to act on Leave
	closed
)

// startClose ends the subscriptions first, so that a client which subscribes to
// its own topics does not wait for itself.
func (c *Client) startClose(call *openCall) {
	c.phase = flushing
	c.subscriber.beginClose()
	for _, other := range c.calls.open.All() {
		if !slices.Contains([]Op{OpClose, OpFlush, OpUnsubscribe, OpAnswer, OpCloseConsumer, OpCommit}, other.Op) {
			c.abort(other, message.ErrClosed)
		}
	}
	c.unblock()
	c.publisher.hub.BeginClosing()
	c.queues.beginClose()
	c.queues.withdrawWill()
	c.startFlush(call)
}

// pollClose keeps the listener open until the registry has dropped the client. A
// subscriber whose dial is refused has then been sent the reason.
func (c *Client) pollClose(call *openCall) error {
	call.flush.sequence = c.queues.lastSequence // The will's withdrawal may have had to wait for room.
	if c.phase == flushing {
		if !c.flushed(call) || c.queues.will.owed || c.queues.consumers.Len()+c.queues.commits.calls.Len() > 0 {
			return ErrWait
		}
		call.flush.feeds = c.publisher.flushFeeds() // A late subscriber may have been caught up meanwhile.
		if !c.flushed(call) {
			return ErrWait
		}
		c.phase, call.flush.direct = departing, 0
		c.sendLastReport() // The broker forgets the topics of a client that departs from the ring.
	}
	if c.phase == departing {
		clean := c.publisher.stranded == 0
		if !c.overlay.depart(clean) {
			return ErrWait
		}
		c.leave(clean)
	}
	if c.session.state >= welcomed && !c.Due(c.leaveBy) {
		return ErrWait
	}
	return c.endClose(call, ErrStranded)
}

// leave tells the broker that the client is going, and whether it lost anything.
func (c *Client) leave(clean bool) {
	c.phase, c.leaveBy = leaving, c.Now.Add(c.terms.Reach)
	c.queues.finishClose()
	c.sendLastReport()
	c.session.leave(&wire.Leave{Clean: clean, Resent: c.publisher.resent})
}

// sendLastReport keeps a short-lived client's messages in the broker's totals.
func (c *Client) sendLastReport() {
	if tally := c.takeTally(); tally != (wire.Tally{}) && c.session.state >= welcomed {
		report := &wire.Report{Tally: tally}
		c.publisher.takeTraffic(report)
		c.session.conn.Send(report)
	}
}

func (c *Client) endClose(call *openCall, cause error) error {
	err := cmp.Or(c.countUnconfirmed(call, c.publisher.stranded, cause), c.queues.will.notWithdrawn)
	if c.phase < leaving {
		c.leave(err == nil)
	}
	for _, other := range c.calls.open.All() {
		if other != call {
			c.abort(other, message.ErrClosed)
		}
	}
	for _, k := range c.conns.All() {
		k.closeCleanly()
	}
	c.overlay.reset()
	c.phase, c.publisher.joining = closed, nil
	c.Retire()
	return err
}
