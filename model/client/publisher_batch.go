package client

import (
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// gathering is the messages that have been published since a socket was last ready for some.
// Consecutive ones on a topic make a batch, and consecutive batches a bundle.
type gathering struct {
	// batch is being filled, on the topic of filling. Its records are at the end of the bundler's.
	batch   flow.Batch
	filling *publication
	// bundler has the batches before that one. Those are on routes, and the broker wants the ones at forBroker.
	bundler   flow.Bundler
	routes    []*flow.Route
	forBroker []int
	// room is how far the bundler's records may grow.
	room    int
	headers []byte
}

// publish adds m to the batch being filled, and returns its order. A request comes with its
// lifetime. It gets a batch of its own, and is not published if no subscription matches it. That is
// reported as ErrNoResponder or, if only the broker can tell, later by Unrouted.
func (p *publisher) publish(m *message.Message, unixNanos int64, request *flow.Lifetime) (uint64, error) {
	if m.Delay != 0 || m.Retain {
		return 0, errNeedsConfirm
	}
	p.headers = wire.AppendHeaders(p.headers[:0], m)
	var record wire.Record // A literal would be built elsewhere and copied, which stalls the processor.
	record.UnixNanos, record.Headers, record.Payload = unixNanos, p.headers, m.Payload
	if !record.Fits(p.terms.PayloadBytes) {
		p.headers = nil
		return 0, tooLarge(&record, p.terms.PayloadBytes)
	}
	size, isRequest := record.Size(), request != nil
	joins := p.filling != nil && !isRequest && len(p.bundler.Records)+size <= p.room && p.expiresWithBatch(m)
	if !joins || p.filling.Topic != m.Topic && !p.extendBundle(m.Topic, size) {
		if err := p.startBatch(m, request); err != nil {
			return 0, err
		}
	}
	if p.isLarge(size) && p.batch.Count == 0 {
		p.batch.Buffer = p.hub.Pool.Get(size)
		p.batch.Buffer.Bytes = record.Append(p.batch.Buffer.Bytes)
	} else {
		p.bundler.Records = record.Append(p.bundler.Records)
	}
	p.batch.Count++
	p.order++
	if p.mode != message.Routing {
		p.countDirect(size)
	}
	if isRequest || p.batch.Buffer != nil {
		p.seal()
	}
	return p.order, nil
}

// isLarge reports whether a record that begins a batch is a batch by itself.
func (p *publisher) isLarge(size int) bool { return size > p.config.BatchBytes/4 }

// expiryPrecision is the share of its expiry that a message may lose by joining a batch of older ones.
const expiryPrecision = 64

// expiresWithBatch reports whether m may share the deadline of the batch being filled.
func (p *publisher) expiresWithBatch(m *message.Message) bool {
	if m.Expiry <= 0 || p.batch.Lifetime == nil {
		return m.Expiry <= 0 && p.batch.Lifetime == nil
	}
	lost := endOf(m, p.Now).Sub(p.batch.Lifetime.Ends)
	return lost >= 0 && lost <= m.Expiry/expiryPrecision
}

// endOf returns when a message that is published now expires.
func endOf(m *message.Message, now machine.Time) machine.Time {
	if m.Expiry <= 0 || m.Expiry >= machine.Never.Sub(now) {
		return machine.Never
	}
	return now.Add(m.Expiry)
}

func tooLarge(record *wire.Record, limit int) error {
	payload, headers := record.Sizes()
	if payload > limit {
		return fmt.Errorf("%w: a payload of %d bytes is over the broker's limit on payload size, %d bytes", message.ErrLimit, payload, limit)
	}
	return fmt.Errorf("%w: attributes and headers of %d bytes are over the limit of %d", message.ErrLimit, headers, wire.MaxHeaderBytes)
}

// startBatch is where back-pressure applies. A batch or a bundle that has been started may
// be filled, so a queue can pass its limit by that much.
func (p *publisher) startBatch(m *message.Message, request *flow.Lifetime) error {
	p.seal()
	if p.phase != open {
		return message.ErrClosed
	}
	pub, err := p.activate(m.Topic, true)
	switch {
	case err != nil:
		return err
	case pub.schema != noSchema:
		return errNeedsConfirm
	case pub.mustWait():
		return ErrWait
	case request != nil && !pub.goesToBroker() && !p.hub.Wanted(&pub.Route):
		return message.ErrNoResponder
	}
	p.room, p.batch.Lifetime = p.config.BatchBytes, request
	if request == nil && m.Expiry > 0 {
		p.batch.Lifetime = &flow.Lifetime{Ends: endOf(m, p.Now)}
	}
	if request != nil && p.mode == message.Routing {
		p.batch.Type = wire.BatchDemand
	}
	p.fill(pub)
	return nil
}

// extendBundle starts a batch that shares a bundle with the last, and reports whether it could.
// The ring shares packets between subscribers by their batches, so it carries no bundles.
func (p *publisher) extendBundle(topic string, size int) bool {
	if p.mode == message.Overlay || p.isLarge(size) {
		return false
	}
	pub := p.publications[topic]
	if pub == nil && p.intent.permitted && len(p.publications) < p.terms.Topics {
		pub, _ = p.activate(topic, true) // If there is an error, startBatch meets it again.
	}
	if pub == nil || pub.state != active || pub.schema != noSchema || !pub.BundlesWith(p.filling.Stream) || pub.mustWait() {
		return false
	}
	room := p.room - wire.BatchOverhead - len(topic)
	if len(p.bundler.Records)+size > room {
		return false
	}
	p.room = room
	p.endBatch()
	p.fill(pub)
	return true
}

// fill begins a batch. The first socket to answer its Wake seals that batch. A lone message
// thus leaves at once, and those published during a write share the next write.
func (p *publisher) fill(pub *publication) {
	p.filling = pub
	p.batch.Stream, p.batch.Order, p.batch.Sequence, p.batch.Count = pub.Stream, p.order+1, pub.next, 0
	if pub.goesToBroker() {
		p.uplink.WakeIfSendable(pub.Stream)
	}
	for _, feed := range p.hub.Targets(&pub.Route) {
		feed.WakeIfSendable(pub.Stream)
	}
}

// countBatch adds the batch being filled to its publication's counts.
func (p *publisher) countBatch() {
	pub := p.filling
	pub.next, pub.lastOrder = pub.next+p.batch.Count, p.order
	if p.mode != message.Routing {
		pub.leftThrough = pub.next
	}
}

// endBatch adds the batch being filled to the bundle.
func (p *publisher) endBatch() {
	p.countBatch()
	if p.filling.goesToBroker() {
		p.forBroker = append(p.forBroker, len(p.routes))
	}
	p.routes = append(p.routes, &p.filling.Route)
	p.bundler.End(&p.batch)
}

// seal hands whatever has been gathered to the feeds.
func (p *publisher) seal() {
	switch {
	case p.filling == nil:
		return
	case p.bundler.Len() > 0:
		p.sealBundle()
	default:
		p.sealBatch()
	}
	p.filling, p.batch = nil, flow.Batch{}
}

func (p *publisher) sealBatch() {
	pub, batch := p.filling, p.batch
	p.countBatch()
	if batch.Buffer == nil {
		batch.Buffer, p.bundler.Records = p.hub.Pool.Copy(p.bundler.Records), p.bundler.Records[:0]
	}
	batch.Body = batch.Buffer.Bytes
	if pub.goesToBroker() {
		p.uplink.Push(batch)
	}
	p.hub.Send(&pub.Route, batch)
	p.keep(batch, &pub.Route)
	batch.Buffer.Release()
}

func (p *publisher) sealBundle() {
	p.endBatch()
	bundle := p.bundler.Take(p.hub.Pool.Copy(p.bundler.Records), p.batch.Lifetime)
	p.uplink.PushPicked(bundle, p.forBroker)
	p.hub.SendBundle(p.routes, bundle)
	p.keep(bundle, p.routes...)
	bundle.Buffer.Release()
	clear(p.routes)
	p.routes, p.forBroker = p.routes[:0], p.forBroker[:0]
}
