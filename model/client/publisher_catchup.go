package client

import (
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// catchUp keeps a publisher's newest messages for the subscribers that it has yet
// to hear of, outside routing mode.
//
// A broker can die in silence, and its successor can accept a subscription long
// before the publisher notices. So a publisher does not know a message's audience
// until the broker has answered a barrier that was sent after the message. Until then
// the message stays here, and a subscription that a new connection reveals is sent it.
// A message that outlasts a connection stays on after the answer, because its subscriber
// may have lost the broker too, and may be the later one to come back.
//
// The buffer holds Config.UplinkBytes and one batch, each for the resume time at most.
// The oldest go first, and the late subscriber's interruption stands for them.
type catchUp struct {
	batches ordered.Ring[keptBatch]
	bytes   int

	// These are orders of messages: the last that was sent around the broker, the last
	// that a barrier followed, and the last that an answered barrier followed.
	sent, asked, audienceKnown uint64
	// carriedOver is the last message that was sent before the present connection.
	carriedOver uint64
	// served is how far a subscription had come on a feed that has ended, for as long as
	// messages up to there are kept. Its next feed must not go back before that.
	served ordered.Map[flow.FeedKey, uint64]
	// barrier is the request in progress, if any, and askAt is when the next is due.
	barrier *registryRequest
	askAt   machine.Time
}

type keptBatch struct {
	flow.Batch
	since machine.Time
	// shares lists the groups of which some member has been given the batch, or one in its bundle.
	shares []groupShare
}

// groupShare names a batch by its first message.
type groupShare struct {
	order uint64
	group string
}

// keep adds the batch or the bundle that has just been sent on those routes. It sets no alarm,
// because heartbeats bring Ticks often enough.
func (p *publisher) keep(batch flow.Batch, routes ...*flow.Route) {
	k := &p.catchUp
	if p.mode == message.Routing {
		return
	}
	if k.sent == k.audienceKnown { // Any messages since then went through a broker in routing mode.
		k.sent, k.asked, k.audienceKnown = batch.Order-1, batch.Order-1, batch.Order-1
	}
	if k.sent == k.asked {
		k.askAt = p.Now.Add(p.terms.Heartbeat)
	}
	batch.Buffer.Retain()
	k.batches.Push(keptBatch{batch, p.Now, p.sharesOf(&batch, routes)})
	k.bytes, k.sent = k.bytes+batch.Cost(), p.order
	for k.bytes-k.batches.At(0).Cost() >= p.config.UplinkBytes { // Only later messages push one out.
		k.dropOldest()
	}
}

func (p *publisher) sharesOf(bundle *flow.Batch, routes []*flow.Route) (shares []groupShare) {
	if !p.hub.HasGroups() {
		return nil
	}
	for batch := range bundle.Batches() {
		for _, group := range p.hub.Groups(routes[0]) {
			shares = append(shares, groupShare{batch.Order, group})
		}
		routes = routes[1:]
	}
	return shares
}

func (k *catchUp) dropOldest() {
	oldest := k.batches.Pop()
	k.bytes -= oldest.Cost()
	oldest.Buffer.Release()
}

// FeedEnded makes k the owner of the publisher's hub.
func (k *catchUp) FeedEnded(feed *flow.Feed) {
	if k.holds(feed.Newest()) {
		k.served.Put(feed.Key, feed.Newest())
	}
}

// holds reports whether any message up to that order is kept.
func (k *catchUp) holds(order uint64) bool {
	return k.batches.Len() > 0 && k.batches.At(0).Order <= order
}

// advanceCatchUp lets go of the messages whose audience is known, and asks about the rest.
func (p *publisher) advanceCatchUp() {
	k := &p.catchUp
	if k.barrier.is(requestDone) {
		k.barrier, k.audienceKnown = nil, k.asked
		for key, order := range k.served.All() {
			if !k.holds(order) {
				k.served.Delete(key)
			}
		}
	}
	for k.batches.Len() > 0 {
		oldest := k.batches.At(0)
		if needed := oldest.Order > k.audienceKnown || oldest.Order <= k.carriedOver; needed && p.Now.Sub(oldest.since) <= p.terms.Resume {
			break
		}
		k.dropOldest()
	}
	if k.barrier == nil && k.asked < k.sent && p.Now >= k.askAt && p.phase < leaving {
		k.barrier, k.asked = p.session.barrier(), k.sent
	}
}

// sendMissed gives a feed the kept messages that it matches, as far as they can still
// go in order.
func (p *publisher) sendMissed(feed *flow.Feed) {
	had := max(feed.Newest(), p.catchUp.served.Get(feed.Key))
	for i := range p.catchUp.batches.Len() {
		kept := p.catchUp.batches.At(i)
		for batch := range kept.Batches() {
			share := groupShare{batch.Order, feed.Spec.Group}
			if batch.Order <= had || !feed.Spec.Matches(batch.Stream.Topic) || slices.Contains(kept.shares, share) {
				continue
			}
			if share.group != "" {
				kept.shares = append(kept.shares, share)
			}
			p.Cover("publisher.caught-up")
			feed.Push(batch)
		}
	}
}
