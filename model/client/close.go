package client

import (
	"errors"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// ErrStranded fails a flush when messages can never be confirmed, because a new
// broker refused their topic or has another mode.
var ErrStranded = errors.New("a new broker would not take them")

type closeStage uint8

const (
	open     closeStage = iota
	flushing            // the next hops have yet to confirm
	leaving             // the broker has yet to act on Leave
	closed
)

type closing struct {
	stage   closeStage
	leaveBy machine.Time
	// stranded counts all such messages, and unreported those since a Flush.
	stranded, unreported uint64
}

func (c *Client) strand(count uint64) {
	c.closing.stranded += count
	c.closing.unreported += count
}

func (c *Client) directFeeds() (feeds []*flow.Feed) {
	for _, feed := range c.hub.Feeds() {
		feeds = append(feeds, feed)
	}
	return feeds
}

func (c *Client) startFlush(w *wait) {
	w.order, w.feeds = c.order, append(c.directFeeds(), c.uplink)
	if w.durable = c.durable; w.durable != nil {
		w.confirmed = w.durable.lastSequence
	}
	for _, feed := range w.feeds {
		feed.Flush()
	}
}

// flushed reports whether every subscriber that still counts has confirmed.
func (w *wait) flushed() bool {
	for ; len(w.feeds) > 0; w.feeds = w.feeds[:len(w.feeds)-1] {
		if feed := w.feeds[len(w.feeds)-1]; feed.Counts() && !feed.ConfirmedThrough(w.order) {
			return false
		}
	}
	return w.durable.unconfirmed(w.confirmed) == 0
}

// outcome counts what is left unconfirmed, and returns cause if anything is.
func (w *wait) outcome(stranded uint64, cause error) error {
	w.feeds = slices.DeleteFunc(w.feeds, func(f *flow.Feed) bool { return !f.Counts() })
	w.result.Unconfirmed = stranded + flow.CountUnconfirmed(w.feeds, w.order) + w.durable.unconfirmed(w.confirmed)
	if w.result.Unconfirmed == 0 {
		return nil
	}
	return cause
}

func (c *Client) advanceFlush(w *wait) error {
	if !w.flushed() {
		return ErrWait
	}
	return c.endFlush(w, ErrStranded)
}

func (c *Client) endFlush(w *wait, cause error) error {
	stranded := c.closing.unreported
	c.closing.unreported = 0
	return w.outcome(stranded, cause)
}

// startClose ends the subscriptions first, so that a client which subscribes
// to its own topics does not wait for itself.
func (c *Client) startClose(w *wait) {
	c.closing.stage = flushing
	for id := range c.subscriptions.All() {
		c.unsubscribe(id)
	}
	for _, other := range c.calls.waiting.All() {
		if other.Op != OpFlush && other.Op != OpUnsubscribe {
			c.finish(other, message.ErrClosed)
		}
	}
	c.unblock()
	c.hub.BeginClosing()
	c.durable.beginClose()
	c.startFlush(w)
}

// advanceClose keeps the listener open until the registry has dropped the
// client. A subscriber whose dial is refused has then been sent the reason.
func (c *Client) advanceClose(w *wait) error {
	if c.closing.stage == flushing {
		if !w.flushed() || !c.durable.quiet() || !c.overlay.depart(c.closing.stranded == 0) {
			return ErrWait
		}
		c.leave(c.closing.stranded == 0)
	}
	if c.session.welcomed && !c.Due(c.closing.leaveBy) {
		return ErrWait
	}
	return c.endClose(w, ErrStranded)
}

func (c *Client) leave(clean bool) {
	c.closing.stage, c.closing.leaveBy = leaving, c.Now.Add(c.terms.Reach)
	c.durable.finishSession()
	if s := &c.session; s.welcomed {
		s.unsent = requests{}.unsent
		s.sent.Push(&request{})
		c.reportLast()
		c.broker.conn.link.Send(&wire.Leave{Clean: clean, Resent: c.resent})
	} else if !c.broker.down() {
		c.disconnect(c.broker.conn, nil)
	}
}

func (c *Client) endClose(w *wait, cause error) error {
	err := w.outcome(c.closing.stranded, cause)
	if c.closing.stage == flushing {
		c.leave(err == nil)
	}
	for _, other := range c.calls.waiting.All() {
		switch {
		case other.Op == OpFlush:
			c.finish(other, c.endFlush(other, message.ErrClosed))
		case other != w:
			c.finish(other, message.ErrClosed)
		}
	}
	for _, k := range c.conns.All() {
		if k.guest != nil {
			k.guest.outlet.End()
		}
		c.disconnect(k, nil)
	}
	c.dropRing()
	c.dropLookout()
	c.closing.stage, c.joins = closed, nil
	c.ClearAlarm()
	return err
}
