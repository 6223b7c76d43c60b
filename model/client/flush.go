package client

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
)

// ErrStranded fails a flush when messages can never be confirmed, because a
// broker has refused their topic, or has come back in another mode.
var ErrStranded = errors.New("the broker would not take them")

// flush is what an OpFlush or OpClose waits for. Outside routing mode it first waits
// to learn the audience of its messages (see catchUp), and then for that audience.
type flush struct {
	// feeds have yet to confirm the plain messages up to order.
	feeds []*flow.Feed
	order uint64
	// direct is the last message that was sent around the broker. It is zero once the
	// flush has learnt that message's audience.
	direct uint64
	// brokerAway says that feeds is only the audience that was known when the broker went.
	brokerAway bool
	// sequence is that of the last confirmed publish before the flush.
	sequence uint64
}

func (c *Client) startFlush(call *openCall) {
	p := &c.publisher
	call.flush = flush{feeds: p.flushFeeds(), order: p.order, direct: p.catchUp.sent, sequence: c.queues.lastSequence}
	p.catchUp.askAt = c.Now
}

// flushFeeds asks every next hop for prompt confirmation, and returns their feeds.
func (p *publisher) flushFeeds() []*flow.Feed {
	feeds := append(p.directFeeds(), p.uplink)
	for _, feed := range feeds {
		feed.Flush()
	}
	return feeds
}

// flushed reports whether every next hop has confirmed, or has been reported as interrupted.
func (c *Client) flushed(call *openCall) bool {
	f := &call.flush
	switch {
	case f.direct == 0:
	case c.publisher.catchUp.audienceKnown >= f.direct:
		f.feeds, f.direct = c.publisher.flushFeeds(), 0
	case !c.goesOnWithoutBroker(call):
		f.brokerAway = false // A broker that returns in time may name more subscribers.
		return false
	case !f.brokerAway:
		f.feeds, f.brokerAway = c.publisher.flushFeeds(), true
	}
	for ; len(f.feeds) > 0; f.feeds = f.feeds[:len(f.feeds)-1] {
		if c.awaits(f, f.feeds[len(f.feeds)-1]) {
			return false
		}
	}
	return c.queues.unconfirmed(f.sequence) == 0
}

// goesOnWithoutBroker reports whether a flush should settle for the subscribers that it
// knows, since direct streams outlive the broker. The caller has then had an Interrupted
// event. A Close is the last chance to reach the others, so it first tries every address.
func (c *Client) goesOnWithoutBroker(call *openCall) bool {
	s := &c.session
	if s.state >= welcomed {
		return false
	}
	return call.Op == OpFlush || s.search.misses > len(s.search.addresses()) || c.Due(s.lostAt.Add(c.terms.Lease))
}

// awaits reports whether the flush must wait for a feed. It does not wait for a subscriber
// that the registry has lost, which may be dead, but it tells the caller so.
func (c *Client) awaits(f *flush, feed *flow.Feed) bool {
	switch {
	case feed.ConfirmedThrough(f.order):
		return false
	case feed.PresumedAlive():
		return true
	}
	if feed.MarkAbsent() {
		c.Cover("publisher.subscriber-expired")
		c.report(message.Event{
			Kind: message.Interrupted, Peer: feed.Key.Subscriber, Name: feed.Name,
			Cause: fmt.Sprintf("the broker has lost the subscriber; messages unconfirmed: %d", flow.CountUnconfirmed([]*flow.Feed{feed}, f.order)),
		})
	}
	return false
}

// countUnconfirmed fills in a flush's result, and returns cause if any message is left
// unconfirmed. So is a message whose audience is unknown, unless the caller has been told
// that the broker is away.
func (c *Client) countUnconfirmed(call *openCall, stranded uint64, cause error) error {
	f := &call.flush
	if f.direct != 0 {
		f.feeds = c.publisher.flushFeeds()
	}
	f.feeds = slices.DeleteFunc(f.feeds, func(feed *flow.Feed) bool { return !c.awaits(f, feed) })
	known := f.order
	if c.publisher.catchUp.audienceKnown < f.direct && !c.session.interrupted {
		known = c.publisher.catchUp.audienceKnown
	}
	// A stranded message may be among the others too.
	plain := min(stranded+flow.CountUnconfirmed(f.feeds, known)+f.order-known, c.publisher.order)
	call.result.Unconfirmed = plain + c.queues.unconfirmed(f.sequence)
	if call.result.Unconfirmed == 0 {
		return nil
	}
	return cause
}

func (c *Client) pollFlush(call *openCall) error {
	if !c.flushed(call) {
		return ErrWait
	}
	return c.endFlush(call, ErrStranded)
}

func (c *Client) endFlush(call *openCall, cause error) error {
	stranded := c.publisher.stranded - c.strandedAtFlush
	c.strandedAtFlush = c.publisher.stranded
	return c.countUnconfirmed(call, stranded, cause)
}
