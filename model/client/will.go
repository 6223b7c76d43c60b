package client

import (
	"errors"
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

var errNoRetention = fmt.Errorf("%w: the broker is too old for retained messages and wills; upgrade the broker", message.ErrVersion)

// will is the state of Config.Will. It goes to the broker as a confirmed publish, on each
// connection: a broker may have no disk, or may have taken the client for dead and published it.
// Close withdraws it in the same way, and so does not succeed until the withdrawal is safe.
type will struct {
	// owed says that the outbox has yet to take the will or, once the client is closing, its withdrawal.
	owed bool
	// stated says that the outbox has taken the will at some time, and open that it still has it.
	stated, open bool
	// answered says that a broker has taken the will or, with a refusal, has not.
	answered bool
	refusal  error
	// notWithdrawn is why Close must fail.
	notWithdrawn error
	// abandoned says that OpConnect has failed, so that Close must not wait for a broker.
	abandoned bool
}

// rejoin follows a Welcome.
func (q *queueClient) rejoin() {
	if !q.features.Retained() {
		q.failPublishes(errNoRetention, (*pending).needsRetention)
	}
	if q.config.Will != nil && q.phase == open && !q.will.abandoned {
		q.will.owed = true
	}
}

func (p *pending) needsRetention() bool { return p.Purpose != durable.Send || p.Record.Retains() }

// checkRetention leaves a client with no broker to ask again in rejoin.
func (q *queueClient) checkRetention(p *pending) error {
	if q.session.state >= welcomed && !q.features.Retained() && p.needsRetention() {
		return errNoRetention
	}
	return nil
}

// stateWill puts the will or its withdrawal in the outbox, if one is owed and there is room.
func (q *queueClient) stateWill() {
	w := &q.will
	if !w.owed || w.open && q.phase == open {
		return
	}
	m, purpose := q.config.Will, durable.SetWill
	if q.phase != open {
		m, purpose = &message.Message{Topic: m.Topic}, durable.WithdrawWill
	}
	switch err := q.enqueue(m, 0, pending{Publication: durable.Publication{Purpose: purpose}}); {
	case errors.Is(err, ErrWait):
	case err != nil:
		w.owed = false
		q.willAnswered(purpose, err)
	default:
		w.owed, w.stated, w.open = false, true, true
	}
}

func (q *queueClient) willAnswered(purpose durable.Purpose, err error) {
	w := &q.will
	switch {
	case err == nil || w.abandoned:
	case purpose == durable.WithdrawWill:
		w.notWithdrawn = fmt.Errorf("withdraw the will: %w", err)
	case !w.answered:
		w.refusal = fmt.Errorf("the will: %w", err)
	default:
		q.Log(machine.Warn, "tandem: the broker has not taken the will again", "cause", err.Error())
	}
	w.answered, w.open = true, false
}

// pollWill is the end of OpConnect.
func (q *queueClient) pollWill() error {
	if q.config.Will != nil && !q.will.answered {
		return ErrWait
	}
	return q.will.refusal
}

// abandonWill follows the failure of OpConnect. If a broker has the will, Finish removes it.
func (q *queueClient) abandonWill() {
	q.will.abandoned, q.will.owed = true, false
	q.failPublishes(ErrCanceled, func(p *pending) bool { return p.Purpose == durable.SetWill })
}

// withdrawWill is the start of Close.
func (q *queueClient) withdrawWill() {
	q.will.owed = q.will.stated && !q.will.abandoned
	q.stateWill()
}
