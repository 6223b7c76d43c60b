package stock

import (
	"bytes"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// runBytes is the size at which a run takes no more messages.
const runBytes = 64 << 10

// relay gathers the messages of one read into batches. Nobody can subscribe
// during a read, so a message that begins like the last goes where that went.
// Between reads it is empty.
type relay struct {
	// started says that the next three describe the last message's topic.
	started            bool
	topic              []byte
	writable, readable bool
	// stream is nil if the topic has none, and wanted says that its runs have takers.
	stream *stream
	wanted bool
	batch  flow.Batch

	// matched says that sinks is who subscribes to key.
	matched bool
	key     []byte
	sinks   []*sink
	// from and count are the batch for those sinks, within the source's wire.
	from, count int

	// publishing says that the run which taps are being given is the relay's own.
	publishing bool

	// The rest is scratch.
	found   []*sink
	extra   [][]byte
	headers []byte
}

// route passes on the message that has just arrived whole.
func (p *source) route() {
	r := &p.service.relay
	var m parts
	m.read(p.wire[p.start:])
	if !r.started || !bytes.Equal(m.topic, r.topic) {
		p.changeTopic(&m)
	}
	if !r.writable || !r.readable {
		p.sealFrames()
		r.from = len(p.wire)
	}
	if !r.writable {
		p.refuse(m.topic, "the port may not publish on this topic")
		return
	}
	p.counts.Published++
	if r.readable {
		p.matchSinks(m.first)
		r.count++
	}
	if r.wanted {
		p.appendRecord(&m)
	} else if r.stream != nil {
		r.stream.Next++
	}
}

func (p *source) changeTopic(m *parts) {
	s, r := p.service, &p.service.relay
	p.sealRun()
	r.started, r.topic, r.stream, r.wanted = true, append(r.topic[:0], m.topic...), nil, false
	r.writable = p.writable.IsAll() || p.writable.Permits(view(m.topic))
	r.readable = s.readable.IsAll() || s.readable.Permits(view(m.topic))
	if r.writable {
		r.stream, r.wanted = p.streamFor(m)
	}
}

func (p *source) matchSinks(first []byte) {
	s, r := p.service, &p.service.relay
	key := first[:min(len(first), s.longest)]
	if r.matched && bytes.Equal(key, r.key) {
		return
	}
	r.matched, r.key = true, append(r.key[:0], key...)
	if r.found = s.prefixes.Match(view(key), r.found[:0]); !slices.Equal(r.found, r.sinks) {
		p.sealFrames()
		r.sinks, r.found = r.found, r.sinks
	}
}

// sealFrames gives the sinks their batch, which ends before the current message.
func (p *source) sealFrames() {
	r := &p.service.relay
	if r.count > 0 && len(r.sinks) > 0 {
		buffer := p.service.broker.Hub().Pool.Copy(p.wire[r.from:p.start])
		for _, k := range r.sinks {
			if k.push(framed{buffer, r.count}); k.Full() && !slices.Contains(p.fullSinks, k) {
				p.fullSinks = append(p.fullSinks, k)
			}
		}
		buffer.Release()
	}
	r.from, r.count = p.start, 0
}

func (p *source) appendRecord(m *parts) {
	s, r := p.service, &p.service.relay
	record := wire.Record{UnixNanos: s.WallAtZero + int64(s.broker.Now), Payload: m.payload}
	if m.framing != message.Multipart || len(m.rest) > 0 {
		for r.extra = r.extra[:0]; len(m.rest) > 0; {
			r.extra = append(r.extra, nextFrame(&m.rest))
		}
		r.headers = wire.AppendShape(r.headers[:0], m.framing, r.extra)
		clear(r.extra)
		record.Headers = r.headers
	}
	if !record.Fits(s.terms.PayloadBytes) {
		p.loseRecord(m)
		return
	}
	if len(r.batch.Body) >= runBytes {
		p.sealRun()
	}
	r.batch.Body = record.Append(r.batch.Body)
	r.batch.Count++
}

// loseRecord gives native subscribers a gap for a message that they cannot take.
func (p *source) loseRecord(m *parts) {
	r := &p.service.relay
	p.service.broker.Cover("stock.oversize")
	p.refuse(m.topic, "it is over the limit on payload size, so only stock sockets get it")
	p.sealRun()
	r.batch.Type, r.batch.Count = wire.BatchLost, 1
	p.sealRun()
}

// sealRun publishes the run that is being filled.
func (p *source) sealRun() {
	b, r := p.service.broker, &p.service.relay
	if r.batch.Count == 0 {
		return
	}
	st, batch := r.stream, r.batch
	batch.Stream, batch.Order, batch.Sequence = st.Stream, p.order+1, st.Next
	p.order += batch.Count
	r.publishing = true
	b.Publish(&st.Inlet, batch)
	r.publishing, r.batch = false, flow.Batch{Body: batch.Body[:0]}
	if !st.swamped && b.Swamped(&st.Inlet) {
		st.swamped, p.swamped = true, append(p.swamped, st)
	}
}

// finishRead passes on both batches, and keeps only the unfinished message.
func (p *source) finishRead() {
	r := &p.service.relay
	p.sealRun()
	p.sealFrames()
	if p.start > 0 {
		p.wire, p.start = p.wire[:copy(p.wire, p.wire[p.start:])], 0
	}
	clear(r.sinks)
	clear(r.found)
	*r = relay{
		topic: r.topic[:0], key: r.key[:0], sinks: r.sinks[:0], found: r.found[:0], extra: r.extra[:0],
		headers: modest(r.headers), batch: flow.Batch{Body: modest(r.batch.Body)},
	}
}

// modest empties a scratch buffer, and lets it go if a large message has swollen it.
func modest(scratch []byte) []byte {
	const keptBytes = 2 << 20
	if cap(scratch) > keptBytes {
		return nil
	}
	return scratch[:0]
}
