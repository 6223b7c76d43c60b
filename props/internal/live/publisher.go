package live

import (
	"encoding/binary"
	"slices"

	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// burst is the messages of one step that are still to be published.
type burst struct {
	step     *Step
	left     int
	returned func()
}

func (a *app) enqueue(b *burst) {
	a.bursts = append(a.bursts, b)
	if len(a.bursts) == 1 {
		a.publishNext()
	}
}

// publishNext works through the bursts, with one call of Publish at a time.
func (a *app) publishNext() {
	if len(a.bursts) == 0 || !a.Running() {
		return
	}
	step := a.bursts[0].step
	m := a.compose(step)
	record := a.record.BeginPublish(m, a.run.trial.Now())
	cancel := a.Publish(m, func(sequence uint64, err error) {
		if a.Running() {
			record.Finish(sequence, err, a.run.trial.Now())
			a.note(record)
			a.judgePublish(m, record, err)
			clear(m.Payload) // The client must have taken a copy.
			a.advanceBurst(err)
			a.publishNext()
		}
	})
	if record.Outcome == history.Pending {
		a.note(record)
		a.After(step.timeout(), cancel)
	}
}

func (a *app) compose(step *Step) *message.Message {
	size := step.Bytes
	if window := a.run.plan.Network.BufferBytes; window > 0 {
		size = min(size, max(window/4, leastBuffer))
	}
	a.run.largestPayload = max(a.run.largestPayload, size)
	serial := binary.LittleEndian.AppendUint32(nil, uint32(len(a.record.Published))^uint32(a.record.ID))
	m := &message.Message{Topic: step.Topic, Payload: slices.Repeat(serial, size/len(serial)+1)[:size]}
	if size%5 == 4 {
		m.ContentType, m.Attributes = "text/plain", map[string]string{"k": step.Topic}
	}
	return m
}

// advanceBurst counts a message of the first burst. A paced burst goes to the
// back between messages, so that topics interleave.
func (a *app) advanceBurst(err error) {
	b := a.bursts[0]
	b.left--
	switch {
	case b.left == 0 || err != nil || a.run.calm && b.step.Every > 0:
		a.bursts = a.bursts[1:]
		b.returned()
	case b.step.Every > 0:
		a.bursts = a.bursts[1:]
		a.After(b.step.Every.Duration(), func() { a.enqueue(b) })
	}
}
