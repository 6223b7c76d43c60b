package durability

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/deploy"
)

// oversize returns a payload beyond any limit. Nothing writes to it, and only a process that
// runs this suite makes it.
var oversize = sync.OnceValue(func() []byte { return make([]byte, wire.DefaultTerms().PayloadBytes+1) })

// sent is one call that publishes.
type sent struct {
	Message
	app     *app
	step    *Step
	content message.Message
	// plain says that the caller asked for no confirmation, and flushed is when a Flush
	// or Close after it first succeeded.
	plain   bool
	flushed history.Time
	// inTransaction says that it was published together with acks.
	inTransaction bool
	// flaw is the kind of error that its form calls for, and err is the error that it got.
	flaw, err error
}

func (m *sent) label() string { return strconv.Itoa(m.Number) }

func (m *sent) receipts() []*reference.Receipt { return m.app.run.referee.Receipts[m.label()] }

func (a *app) publishAll(step *Step, queue int) {
	for range int(step.More) + 1 {
		options := durable.PublishOptions{Mandatory: !step.Optional, Immediate: step.Immediate}
		if step.SharedKey > 0 {
			options.DeduplicationKey = fmt.Sprint("shared", step.SharedKey)
		}
		if step.Twice && !step.Plain {
			options.DeduplicationKey = strconv.Itoa(len(a.run.sent))
			a.publish(step, queue, options)
		}
		a.publish(step, queue, options)
	}
}

func (a *app) compose(step *Step, queue int) *sent {
	r := a.run
	m := &sent{app: a, step: step, plain: step.Plain, flushed: history.Never}
	m.Span, m.Number, m.Publisher = history.Span{Begin: r.trial.Now(), End: history.Never}, len(r.sent), a.Name()
	r.sent, a.sent = append(r.sent, m), append(a.sent, m)
	p := payloadOf(step.Payload, m.Number, int(step.Padding))
	m.content = message.Message{
		Topic: topicOf(step, queue), Payload: []byte(p.body), ContentType: p.contentType, Attributes: attributesOf(step.Attributes),
		Expiry: step.Expiry.Duration(), Transient: step.Transient, Delay: step.Delay.Duration(),
	}
	m.content.Attributes[reference.Label] = m.label()
	if p.fits != "" {
		m.content.Attributes[reference.Fits] = p.fits
	}
	if step.Keys > 0 {
		m.content.OrderingKey = fmt.Sprint("k", r.Rand().IntN(int(step.Keys)))
	}
	m.content.Priority = uint8(r.Rand().IntN(min(int(step.Priorities), durable.MaxPriority) + 1))
	return m
}

// spoil makes the message invalid in the way that its step chooses.
func (m *sent) spoil(options *durable.PublishOptions) {
	switch flaw := m.step.Flaw % 5; {
	case flaw == 1:
		m.content.Payload = oversize()
	case flaw == 2:
		m.content.Topic, m.flaw = strings.Repeat("t", wire.DefaultTerms().TopicBytes+1), message.ErrLimit
	case flaw == 3 && !m.plain:
		m.content.Priority, m.flaw = durable.MaxPriority+1, message.ErrInvalid
	case flaw == 4 && !m.plain:
		options.DeduplicationKey, m.flaw = strings.Repeat("k", durable.MaxKeyBytes+1), message.ErrLimit
	}
}

func (a *app) publish(step *Step, queue int, options durable.PublishOptions) {
	m := a.compose(step, queue)
	m.spoil(&options)
	if !m.plain {
		a.cancelLater(step, a.PublishConfirmed(&m.content, deploy.Epoch, options, func(result client.Result) { m.judge(result.ID.Sequence, result.Err) }))
		return
	}
	a.Publish(&m.content, func(id uint64, err error) {
		m.judge(id, err)
		if at := slices.Index(a.sent, m); err == nil && a.Waiting() == 0 && !a.closing {
			a.Call(client.Call{Op: client.OpFlush}, func(result client.Result) {
				if result.Err == nil {
					a.noteFlushed(a.sent[:at+1])
				}
			})
		}
	})
}

func (a *app) noteFlushed(messages []*sent) {
	now := a.run.trial.Now()
	for _, m := range messages {
		m.flushed = min(m.flushed, now)
	}
}

// judge compares the result of a publish with the receipts that leaders have made safe.
func (m *sent) judge(id uint64, err error) {
	a, r := m.app, m.app.run
	r.trial.Notef(a.Name(), "%v: ID %d, error %v", m, id, err)
	m.End, m.Outcome, m.ID, m.err = r.trial.Now(), OutcomeOf(err), id, err
	told := func(receipt *reference.Receipt) bool {
		return !receipt.Plain && receipt.Safe && isRefusal(err, receipt.Err) && (err != nil || id == receipt.ID)
	}
	tooLarge := len(m.content.Payload) > r.Config.Server.Live.Terms.PayloadBytes
	permitted := r.Config.Server.Live.Access.User(a.Program.Identity).Publish.Permits(m.content.Topic)
	switch {
	case m.flaw != nil && isRefusal(err, m.flaw), tooLarge && isRefusal(err, message.ErrLimit), a.explains(err, m.step, m.Begin):
	case errors.Is(err, client.ErrWait) && a.mayFillWindow():
	case m.plain && !permitted && errors.Is(err, message.ErrDenied):
	case m.flaw != nil || tooLarge:
		a.failf(reference.QueueLimits, "%v is invalid or too large, and has the error %v", m, err)
	case slices.ContainsFunc(m.receipts(), told):
		m.plain = false // On a topic with a schema, every publish is confirmed.
	case !m.plain || err != nil || !permitted:
		a.failf(reference.LinearizableQueue, "%v has ID %d and error %v, which is no receipt that a leader has made safe", m, id, err)
	}
}

// mayFillWindow reports whether the client may have 4 MiB without receipts.
func (a *app) mayFillWindow() bool {
	const headerBytes = 100
	total := 0
	for _, m := range a.sent {
		if m.Outcome == InDoubt || errors.Is(m.err, client.ErrCanceled) {
			total += len(m.content.Payload) + headerBytes
		}
	}
	return total >= 4<<20
}

// judgeContent checks that a message arrives as it was published, and returns its publish.
func (r *Workload) judgeContent(reader string, got *message.Message) *sent {
	number, err := strconv.Atoi(got.Attributes[reference.Label])
	if err != nil || number >= len(r.sent) {
		r.trial.Failf(reference.StoredOnce, reader, "nobody published %.20q", got.Payload)
	}
	m := r.sent[number]
	if want := &m.content; got.Topic != want.Topic || !bytes.Equal(got.Payload, want.Payload) || !maps.Equal(got.Attributes, want.Attributes) ||
		got.OrderingKey != want.OrderingKey || got.Time.UnixNano() != int64(deploy.Epoch) {
		r.trial.Failf(reference.StoredOnce, reader, "%v has changed on its way", m)
	}
	return m
}
