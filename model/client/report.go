package client

import (
	"cmp"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/wire"
)

// takeTally returns the counts of messages since it was last called.
func (c *Client) takeTally() wire.Tally {
	last := c.reported
	c.reported = wire.Tally{Published: c.publisher.order, Delivered: c.subscriber.delivered, Dropped: c.subscriber.dropped + c.publisher.hub.Dropped()}
	return wire.Tally{
		Published: c.reported.Published - last.Published,
		Delivered: c.reported.Delivered - last.Delivered,
		Dropped:   c.reported.Dropped - last.Dropped,
	}
}

// countDirect counts a message that the broker will not see, for the next report.
func (p *publisher) countDirect(size int) {
	p.unreportedBytes += uint64(size)
	p.filling.unreportedMessages++
	p.filling.unreportedBytes += uint64(size)
}

// takeTraffic moves those counts into a report.
func (p *publisher) takeTraffic(report *wire.Report) {
	report.DirectBytes, p.unreportedBytes = p.unreportedBytes, 0
	for i := 0; i < p.streams.Len() && len(report.Traffic) < wire.MaxReportRows; i++ {
		if pub := p.streams.At(i); pub.unreportedMessages > 0 {
			report.Traffic = append(report.Traffic, wire.TrafficReport{Stream: pub.Number, Messages: pub.unreportedMessages, Bytes: pub.unreportedBytes})
			pub.unreportedMessages, pub.unreportedBytes = 0, 0
		}
	}
}

// handleProbe answers the broker's survey for an operator's status.
func (c *Client) handleProbe(*wire.Probe) {
	report := &wire.Report{Tally: c.takeTally()}
	c.publisher.takeTraffic(report)
	c.publisher.describe(report)
	c.subscriber.describe(report)
	c.session.conn.Send(report)
}

// describe keeps the fullest feeds, if there are too many.
func (p *publisher) describe(report *wire.Report) {
	feeds := p.directFeeds()
	slices.SortStableFunc(feeds, func(x, y *flow.Feed) int { return cmp.Compare(y.QueuedBytes(), x.QueuedBytes()) })
	for _, feed := range feeds[:min(len(feeds), wire.MaxReportRows)] {
		report.Feeds = append(report.Feeds, feed.Report())
	}
	for i := range min(p.streams.Len(), wire.MaxReportRows) {
		pub := p.streams.At(i)
		report.Streams = append(report.Streams, wire.StreamReport{Stream: pub.Number, Published: pub.next - 1})
	}
}

func (s *subscriber) describe(report *wire.Report) {
	for i := range min(s.subscriptions.Len(), wire.MaxReportRows) {
		sub := s.subscriptions.At(i)
		report.Inboxes = append(report.Inboxes, wire.InboxReport{
			Subscription: sub.id(), QueuedBytes: uint32(sub.queuedBytes()), Delivered: sub.delivered, Dropped: sub.dropped,
		})
	}
	for _, src := range s.sources.All() {
		if cause := src.backoff.cause; cause != "" && len(report.Failures) < wire.MaxReportFailures {
			report.Failures = append(report.Failures, wire.FailureReport{Publisher: src.id, Cause: cause[:min(len(cause), wire.MaxCauseBytes)]})
		}
	}
}
