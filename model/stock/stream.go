package stock

import (
	"slices"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
)

// maxNameBytes bounds the topics that one source has open, and the prefixes of
// one sink, as the broker's terms bound their number.
const maxNameBytes = 4 << 20

// stream is a topic of one source, as native clients know it.
type stream struct {
	broker.Inlet
	swamped bool // it is among the source's swamped
}

// streams is a source's topics. A stock socket registers none, so each opens
// with its first message, and at the limit an old one makes way.
type streams struct {
	byTopic    ordered.Map[string, *stream]
	nameBytes  int
	lastNumber uint64
	evictAt    int
	// order is the number of the last message that went into a run.
	order uint64
}

// streamFor returns the message's stream, and whether anybody takes its runs.
// With no taker a stream only serves to list the topic. It is then not worth an
// eviction, nor worth having for a lone frame that may be all data.
func (p *source) streamFor(m *parts) (st *stream, wanted bool) {
	s, name := p.service, view(m.topic)
	if st = p.byTopic.Get(name); st != nil {
		return st, takers(s.broker.Audience(&st.Inlet))
	}
	wanted = takers(s.broker.AudienceOf(name))
	if len(name) > s.terms.TopicBytes {
		if wanted {
			p.refuse(m.topic, "it is over the limit on topic bytes, so only stock sockets get it")
		}
		return nil, false
	}
	if !wanted && (m.framing == message.Joined || p.crowded(name)) {
		return nil, false
	}
	for p.crowded(name) {
		p.evict()
	}
	return p.openStream(string(m.topic)), wanted
}

// takers reports whether anybody but the sinks, which are served apart, subscribes.
func takers(subscribed bool, taps []broker.Observer) bool {
	return subscribed || slices.ContainsFunc(taps, func(tap broker.Observer) bool {
		_, own := tap.(*sink)
		return !own
	})
}

func (p *source) crowded(name string) bool {
	return p.byTopic.Len() >= p.service.terms.Topics || p.nameBytes+len(name) > maxNameBytes
}

func (p *source) openStream(name string) *stream {
	p.lastNumber++
	key := flow.StreamKey{Publisher: p.id, Number: p.lastNumber}
	st := &stream{Inlet: p.service.broker.Open(&flow.Stream{StreamKey: key, Topic: name})}
	st.Next = 1
	p.byTopic.Put(name, st)
	p.nameBytes += len(name)
	return st
}

func (p *source) evict() {
	p.evictAt = (p.evictAt + 1) % p.byTopic.Len()
	st := p.byTopic.At(p.evictAt)
	p.byTopic.Delete(st.Topic)
	p.nameBytes -= len(st.Topic)
	p.service.broker.Hub().Shut(st.Route)
}
