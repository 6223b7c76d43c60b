package predict

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/explain"
	"example.com/tandem/sim/tally"
)

// messages makes a run's messages, and knows them again when they arrive. No two have the same
// time stamp, which therefore names a message whatever ID it gets and however small it is.
type messages struct {
	lastStamp int64
	sent      []sent // in order of stamp
	buffer    []byte
}

// sent is a message that a client has taken. Its times count from the scenario's time 0.
type sent struct {
	stamp   int64
	stream  *stream
	index   int
	due, at time.Duration
}

// stamp returns a new time stamp, as near to a true time as it can be.
func (m *messages) stamp(now time.Duration) int64 {
	m.lastStamp = max(m.lastStamp+1, int64(deploy.Epoch+now))
	return m.lastStamp
}

// payload returns zeros that end with the tracer's mark. They are valid until the next call.
func (m *messages) payload(size int, stamp int64) []byte {
	if len(m.buffer) < size {
		m.buffer = make([]byte, size)
	}
	payload := m.buffer[len(m.buffer)-size:]
	explain.Mark(payload, stamp)
	return payload
}

// find returns the record of a message that has arrived.
func (m *messages) find(arrived *message.Message) *sent {
	i, found := slices.BinarySearchFunc(m.sent, arrived.Time.UnixNano(), func(s sent, stamp int64) int { return cmp.Compare(s.stamp, stamp) })
	if !found {
		panic("predict: a message on " + arrived.Topic + " has arrived that nobody published")
	}
	return &m.sent[i]
}

// deliver records that the application's code has a message, or the reply to it, at a true time.
func (a *application) deliver(m *sent, now time.Duration, journey *explain.Journey) {
	r, s := a.run, m.stream
	r.lastMove = now
	r.tally.Deliver(tally.Delivery{Stream: s.Stream, Index: m.index, Receiver: a.host.Name, Due: m.due, Latency: now - r.start - m.due})
	r.tracer.Delivered(s.topic.Index, journey)
	r.noteProgress(s.topic)
	if r.options.KeepSamples {
		r.samples = append(r.samples, Sample{
			Publisher: s.host.index, Subscriber: a.host.index, Topic: int32(s.topic.Index), Sequence: uint32(m.index + 1),
			Due: m.due, Sent: m.at, Received: now - r.start,
		})
	}
}

// noteProgress tells the tracer when a topic's traffic is over.
func (r *run) noteProgress(topic *tally.Topic) {
	if r.options.Explain && topic.Complete() {
		r.tracer.Active(topic.Index)
	}
}
