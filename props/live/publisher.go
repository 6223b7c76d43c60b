package live

import (
	"encoding/binary"
	"errors"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
	"example.com/tandem/props/scribe"
)

// burst is the messages of one step that are still to be published.
type burst struct {
	step     *Step
	left     int
	returned func()
	// call and message are those of a Publish that has had to wait.
	call    *history.Publish
	message message.Message
}

func (a *app) enqueue(step *Step, returned func()) {
	a.offer(&burst{step: step, left: 1 + step.More, returned: returned})
}

func (a *app) offer(b *burst) {
	if a.bursts = append(a.bursts, b); len(a.bursts) == 1 {
		a.publish()
	}
}

// publish works through the bursts, one call at a time. A paced burst goes to
// the back between messages, so topics interleave.
func (a *app) publish() {
	for len(a.bursts) > 0 && a.alive() {
		b := a.bursts[0]
		fresh := b.call == nil
		if fresh {
			a.compose(b)
		}
		sequence, err := a.model.Publish(a.process.Now(), &b.message, 0, false)
		if errors.Is(err, client.ErrWait) {
			if fresh {
				a.await(b)
			}
			return
		}
		a.published(b, sequence, err)
	}
}

func (a *app) compose(b *burst) {
	size := b.step.Bytes
	if window := a.run.plan.Network.BufferBytes; window > 0 {
		size = min(size, max(window/4, leastBuffer))
	}
	a.run.largest = max(a.run.largest, size)
	serial := binary.LittleEndian.AppendUint32(nil, uint32(len(a.record.Published))^uint32(a.record.ID))
	b.message = message.Message{Topic: b.step.Topic, Payload: slices.Repeat(serial, size/len(serial)+1)[:size]}
	if size%5 == 4 {
		b.message.ContentType, b.message.Attributes = "text/plain", map[string]string{"k": b.step.Topic}
	}
	b.call = scribe.BeginPublish(a.record, &b.message, a.run.now())
}

// await gives the Publish that has to wait its deadline.
func (a *app) await(b *burst) {
	call := b.call
	a.note(call)
	a.process.After(b.step.For.or(patience), func() {
		if b.call == call && a.alive() {
			a.published(b, 0, client.ErrCanceled)
			a.publish()
		}
	})
}

func (a *app) published(b *burst, sequence uint64, err error) {
	scribe.EndPublish(b.call, sequence, err, a.run.now())
	a.note(b.call)
	clear(b.message.Payload) // the client must have taken a copy
	b.call = nil
	switch b.left--; {
	case b.left == 0 || err != nil || a.run.calm && b.step.Every > 0:
		a.bursts = a.bursts[1:]
		b.returned()
	case b.step.Every > 0:
		a.bursts = a.bursts[1:]
		a.process.After(b.step.Every.duration(), func() { a.offer(b) })
	}
}
