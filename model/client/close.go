package client

import (
	"errors"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// ErrStranded fails a flush when messages can never be confirmed, because a new
// broker refused their topic or has another mode.
var ErrStranded = errors.New("a new broker would not take them")

// phase is how far the client is with closing. Cancel skips to closed.
//
//	open --OpClose--> flushing --all confirmed--> leaving --broker hangs up--> closed
type phase uint8

const (
	open     phase = iota
	flushing       // the next hops have yet to confirm
	leaving        // the broker has yet to act on Leave
	closed
)

// flush is what an OpFlush or OpClose waits for.
type flush struct {
	// feeds have yet to confirm the plain messages up to order.
	feeds []*flow.Feed
	order uint64
	// sequence is that of the last confirmed publish before the flush.
	sequence uint64
}

func (c *Client) startFlush(call *openCall) {
	call.flush = flush{feeds: append(c.publisher.directFeeds(), c.publisher.uplink), order: c.publisher.order, sequence: c.queues.lastSequence}
	for _, feed := range call.flush.feeds {
		feed.Flush()
	}
}

// flushed reports whether every next hop that still counts has confirmed.
func (c *Client) flushed(f *flush) bool {
	for ; len(f.feeds) > 0; f.feeds = f.feeds[:len(f.feeds)-1] {
		if feed := f.feeds[len(f.feeds)-1]; feed.PresumedAlive() && !feed.ConfirmedThrough(f.order) {
			return false
		}
	}
	return c.queues.unconfirmed(f.sequence) == 0
}

// countUnconfirmed fills in a flush's result, and returns cause if any message is
// left unconfirmed.
func (c *Client) countUnconfirmed(call *openCall, stranded uint64, cause error) error {
	f := &call.flush
	f.feeds = slices.DeleteFunc(f.feeds, func(feed *flow.Feed) bool { return !feed.PresumedAlive() })
	call.result.Unconfirmed = stranded + flow.CountUnconfirmed(f.feeds, f.order) + c.queues.unconfirmed(f.sequence)
	if call.result.Unconfirmed == 0 {
		return nil
	}
	return cause
}

func (c *Client) pollFlush(call *openCall) error {
	if !c.flushed(&call.flush) {
		return ErrWait
	}
	return c.endFlush(call, ErrStranded)
}

func (c *Client) endFlush(call *openCall, cause error) error {
	stranded := c.publisher.stranded - c.strandedAtFlush
	c.strandedAtFlush = c.publisher.stranded
	return c.countUnconfirmed(call, stranded, cause)
}

// startClose ends the subscriptions first, so that a client which subscribes to
// its own topics does not wait for itself.
func (c *Client) startClose(call *openCall) {
	c.phase = flushing
	c.subscriber.beginClose()
	for _, other := range c.calls.open.All() {
		if !slices.Contains([]Op{OpClose, OpFlush, OpUnsubscribe, OpAnswer, OpCloseConsumer}, other.Op) {
			c.abort(other, message.ErrClosed)
		}
	}
	c.unblock()
	c.publisher.hub.BeginClosing()
	c.queues.beginClose()
	c.startFlush(call)
}

// pollClose keeps the listener open until the registry has dropped the client. A
// subscriber whose dial is refused has then been sent the reason.
func (c *Client) pollClose(call *openCall) error {
	if c.phase == flushing {
		clean := c.publisher.stranded == 0
		if !c.flushed(&call.flush) || c.queues.consumers.Len() > 0 || !c.overlay.depart(clean) {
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
	// A last report keeps a short-lived client's messages in the broker's totals.
	if tally := c.takeTally(); tally != (wire.Tally{}) && c.session.state >= welcomed {
		c.session.conn.Send(&wire.Report{Tally: tally})
	}
	c.session.leave(&wire.Leave{Clean: clean, Resent: c.publisher.resent})
}

func (c *Client) endClose(call *openCall, cause error) error {
	err := c.countUnconfirmed(call, c.publisher.stranded, cause)
	if c.phase == flushing {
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
