package live

import (
	"encoding/binary"
	"errors"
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
	m := a.compose(step, step.topics()[(1+step.More-a.bursts[0].left)%(1+len(step.Others))])
	record := a.record.BeginPublish(m, a.run.trial.Now())
	a.noteMarks(record)
	done := func(sequence uint64, err error) {
		if a.Running() {
			record.Finish(sequence, err, a.run.trial.Now())
			record.Permitted = err == nil && a.Model.Permitted(m.Topic)
			a.note(record)
			a.judgePublish(m, record, err)
			clear(m.Payload) // The client must have taken a copy.
			a.advanceBurst(err)
			a.publishNext()
		}
	}
	if step.Try {
		done(a.Model.TryPublish(a.Now(), m, 0))
		return
	}
	if cancel := a.Publish(m, done); record.Outcome == history.Pending {
		record.Waited = true
		a.note(record)
		a.After(step.timeout(), cancel)
	}
}

func (a *app) compose(step *Step, name string) *message.Message {
	size := step.Bytes
	if window := a.run.plan.Network.BufferBytes; window > 0 {
		size = min(size, max(window/4, leastBuffer))
	}
	a.run.largestPayload = max(a.run.largestPayload, size)
	serial := binary.LittleEndian.AppendUint32(nil, uint32(len(a.record.Published))^uint32(a.record.ID))
	m := &message.Message{Topic: name, Payload: slices.Repeat(serial, size/len(serial)+1)[:size]}
	if !a.record.Old {
		m.Expiry = step.Expiry.Duration()
	}
	if size%5 == 4 {
		m.ContentType, m.Attributes = "text/plain", map[string]string{"k": name}
	}
	return m
}

// advanceBurst counts a message of the first burst. A paced burst goes to the
// back between messages, so that topics interleave.
func (a *app) advanceBurst(err error) {
	b := a.bursts[0]
	b.left--
	switch {
	case b.left == 0 || err != nil && !errors.Is(err, message.ErrWouldBlock) || a.run.calm && b.step.Every > 0:
		a.bursts = a.bursts[1:]
		b.returned()
	case b.step.Every > 0:
		a.bursts = a.bursts[1:]
		a.After(b.step.Every.Duration(), func() { a.enqueue(b) })
	}
}
