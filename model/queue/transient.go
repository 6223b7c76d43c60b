package queue

import (
	"slices"

	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

const (
	// maxTransientBytes bounds the messages that are in memory only. At the limit
	// transient messages are refused.
	maxTransientBytes = 64 << 20
	// holderBytes is what each queue that holds one adds to its cost.
	holderBytes = 64
)

// transient is the one copy of a transient message's record, which its queues share.
type transient struct {
	record  wire.Record
	holders int
}

func (t *transient) size() int64 { return int64(len(t.record.Headers) + len(t.record.Payload)) }

// keepTransient follows the arrival of one of a proposal's transient messages.
func (b *backlog) keepTransient(arrival ledger.Arrival, p *proposal) {
	t := p.transients[arrival.Offer]
	if t == nil {
		t = &transient{record: p.publications[arrival.Offer].Record}
		t.record.Headers, t.record.Payload = slices.Clone(t.record.Headers), slices.Clone(t.record.Payload)
		if p.transients == nil {
			p.transients = map[int]*transient{}
		}
		p.transients[arrival.Offer] = t
		b.service.transientBytes += t.size()
	}
	t.holders++
	b.service.transientBytes += holderBytes
	b.transients.Put(arrival.Place, t)
}

func (b *backlog) dropTransients() {
	for place := range b.transients.All() {
		b.dropTransient(place)
	}
}

// dropTransient does nothing for a message that is not transient.
func (b *backlog) dropTransient(place uint64) {
	t := b.transients.Get(place)
	if t == nil {
		return
	}
	b.transients.Delete(place)
	b.service.transientBytes -= holderBytes
	t.holders--
	if t.holders == 0 {
		b.service.transientBytes -= t.size()
	}
}
