package queue

import (
	"math"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// peek shows one message without taking it.
type peek struct {
	search
	item ledger.Item
}

func (p *peek) found(item ledger.Item) error {
	b, m := p.backlog, item.Message
	p.item = item
	switch {
	case m == nil:
		p.answer(&durable.Managed{})
	case m.Transient && !b.transients.Has(item.Place):
		return b.find(item.Place+1, p) // The message is on its way in or out.
	case m.Transient:
		p.show(b.transients.Get(item.Place).record)
	case m.Body == 0:
		p.show(m.Record)
	default:
		b.service.read(ledger.BodySpan(m.Body, m.Body+1), 1, math.MaxInt, p)
	}
	return nil
}

func (p *peek) take(page *ledger.Page, _ bool) error {
	number, record, err := page.NextBody()
	switch {
	case err != nil:
		return err
	case number == 0:
		return p.backlog.find(p.item.Place+1, p) // The message has gone since it was found.
	}
	p.show(record)
	return nil
}

func (p *peek) show(record wire.Record) {
	m := p.item.Message
	if err := p.session.maySeeMessage(p.backlog.queue, m); err != nil {
		p.refuse(err)
		return
	}
	shown := durable.Peeked{
		Next: p.item.Place + 1, ID: m.ID, QueuedUnixNanos: int64(m.Queued), Attempts: p.item.Progress.Attempts,
		Dead: m.Dead, Topic: m.Topic, Sender: m.Sender, Record: record, PayloadBytes: len(record.Payload),
	}
	if !p.session.user.Gateway {
		shown.Record.Headers = record.HeadersWithin(wire.MaxHeaderBytes)
		shown.Record.Payload = slices.Clone(record.Payload[:min(len(record.Payload), durable.MaxPeekBytes)])
	}
	p.answer(&durable.Managed{Peeked: []durable.Peeked{shown}})
}
