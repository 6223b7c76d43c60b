package client

import (
	"cmp"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/wire"
)

// tallies is the client's counts of messages, over all its subscriptions.
type tallies struct {
	delivered, dropped uint64
	reported           wire.Tally
}

func (c *Client) countDelivered(sub *subscription) {
	sub.delivered++
	c.tallies.delivered++
}

func (c *Client) countDropped(sub *subscription, count uint64) {
	sub.dropped += count
	c.tallies.dropped += count
}

// newTally returns what has happened since the last call.
func (c *Client) newTally() wire.Tally {
	t := &c.tallies
	last := t.reported
	t.reported = wire.Tally{Published: c.order, Delivered: t.delivered, Dropped: t.dropped + c.hub.Dropped()}
	return wire.Tally{
		Published: t.reported.Published - last.Published,
		Delivered: t.reported.Delivered - last.Delivered,
		Dropped:   t.reported.Dropped - last.Dropped,
	}
}

// reportLast keeps a short-lived client's messages in the broker's totals.
func (c *Client) reportLast() {
	if tally := c.newTally(); tally != (wire.Tally{}) {
		c.broker.conn.link.Send(&wire.Report{Tally: tally})
	}
}

func (c *Client) probed(*wire.Probe) error {
	report := &wire.Report{Tally: c.newTally(), Feeds: c.reportFeeds()}
	for i := range min(c.streams.Len(), wire.MaxReportRows) {
		p := c.streams.At(i)
		report.Streams = append(report.Streams, wire.StreamReport{Stream: p.Number, Published: p.next - 1})
	}
	for i := range min(c.subscriptions.Len(), wire.MaxReportRows) {
		sub := c.subscriptions.At(i)
		report.Inboxes = append(report.Inboxes, wire.InboxReport{
			Subscription: sub.id(), QueuedBytes: uint32(sub.backlog.Bytes()), Delivered: sub.delivered, Dropped: sub.dropped,
		})
	}
	for _, s := range c.sources.All() {
		if s.cause != "" && len(report.Failures) < wire.MaxReportFailures {
			report.Failures = append(report.Failures, wire.FailureReport{Publisher: s.id, Cause: s.cause[:min(len(s.cause), wire.MaxCauseBytes)]})
		}
	}
	c.broker.conn.link.Send(report)
	return nil
}

// reportFeeds keeps the fullest feeds, if there are too many.
func (c *Client) reportFeeds() (reports []wire.FeedReport) {
	feeds := c.directFeeds()
	slices.SortStableFunc(feeds, func(x, y *flow.Feed) int { return cmp.Compare(y.QueuedBytes(), x.QueuedBytes()) })
	for _, feed := range feeds[:min(len(feeds), wire.MaxReportRows)] {
		reports = append(reports, feed.Report())
	}
	return reports
}

// advanceAsk puts an OpAsk's question once on each connection, until it is answered.
func (c *Client) advanceAsk(w *wait) error {
	if c.session.welcomed && w.askedOn != c.broker.conn.link.ID {
		w.askedOn = c.broker.conn.link.ID
		c.broker.conn.link.Send(&wire.Ask{ID: w.result.Call, Question: w.Question})
	}
	return ErrWait
}

func (c *Client) answered(answer *wire.Answer) error {
	if w := c.calls.waiting.Get(answer.ID); w != nil && w.Op == OpAsk {
		w.result.JSON = answer.JSON
		c.finish(w, answer.Refusal.Err())
	}
	return nil
}
