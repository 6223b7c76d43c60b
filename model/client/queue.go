package client

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// reopenPause is the wait before a broker that could not serve is asked again.
const reopenPause = 50 * time.Millisecond

// queueState is the state of the durable session, which runs inside the session
// with the broker. Suspended, or the loss of the broker, leads back to queuesClosed.
//
//	queuesClosed --there is work--> queuesOpening --Opened--> queuesOpen
type queueState uint8

const (
	queuesClosed queueState = iota
	queuesOpening
	queuesOpen
)

// queueClient uses the broker's durable queues: it manages them, publishes with
// confirmation, consumes and commits. Until it has work, it sends nothing.
//
// The Client calls publish, next and answer for each message, end when the broker
// is lost, advance and tick, and the methods of the calls that use queues. It
// passes every durable frame to handle.
type queueClient struct {
	*shared
	session *session

	state  queueState
	openAt machine.Time
	// offered says that the broker's link will call Fill.
	offered bool
	// trouble is why the broker last refused a durable session.
	trouble error
	// version is that of the broker's durable frames, while the session is open.
	version uint64
	// origin is the publisher in the IDs that the broker gives.
	origin message.PeerID
	will   will

	// managing is the OpManage calls in progress. Of those, unsent wait for their
	// turn, and unanswered counts the ones that the broker owes an answer.
	managing   ordered.Map[CallID, *openCall]
	unsent     ordered.Ring[CallID]
	unanswered int

	outbox
	commits commits

	// consumers are by their ID, and leases has them by the number of their lease.
	consumers ordered.Map[CallID, *consumer]
	leases    ordered.Map[uint64, *consumer]
	lastLease uint64
	// reporting is the consumers that have something to report.
	reporting ordered.Map[CallID, *consumer]
}

var (
	errSuspended = errors.New("the broker stopped serving")
	errCutOff    = errors.New("the connection to the broker was lost")
)

// needVersion2 returns an error if the open session's broker does not have a feature.
// Outside a session it returns nil, and the caller must ask again in the next one.
func (q *queueClient) needVersion2(feature string) error {
	if q.state != queuesOpen || q.version >= 2 {
		return nil
	}
	return fmt.Errorf("%w: the broker is too old for %s; upgrade the broker", durable.ErrUnavailable, feature)
}

func inDoubtIf(sent bool, cause error) error {
	if sent {
		return fmt.Errorf("%w: %w", durable.ErrInDoubt, cause)
	}
	return cause
}

// advance opens a durable session if there is work for one.
func (q *queueClient) advance() {
	q.stateWill()
	if q.state == queuesOpen {
		q.sendManages()
		return
	}
	if q.managing.Len()+q.pending.Len()+q.consumers.Len()+q.commits.calls.Len() == 0 {
		return
	}
	if err := cmp.Or(q.session.loggedOut, q.session.search.leaderless()); err != nil {
		q.refuseUnsent(err)
	} else if q.state == queuesClosed && q.session.state == ready && q.phase < leaving && q.Due(q.openAt) {
		q.state = queuesOpening
		q.session.conn.Send(&durable.Open{})
	}
}

func (q *queueClient) handle(kind wire.Kind, fields []byte) error {
	switch {
	case kind == durable.KindOpened && q.state == queuesOpening:
		return wire.Apply(fields, q.handleOpened)
	case kind == durable.KindSuspended:
		return wire.Apply(fields, q.handleSuspended)
	case q.state != queuesOpen:
	case kind == durable.KindManaged:
		return wire.Apply(fields, q.handleManaged)
	case kind == durable.KindConfirm:
		return wire.Handle(fields, q.handleConfirm)
	case kind == durable.KindConsuming:
		return wire.Apply(fields, q.handleConsuming)
	case kind == durable.KindDeliver:
		return q.handleDeliver(fields)
	case kind == durable.KindReported:
		return wire.Handle(fields, q.handleReported)
	case kind == durable.KindCancelled:
		return wire.Apply(fields, q.handleCancelled)
	case kind == durable.KindCommitted:
		return wire.Handle(fields, q.handleCommitted)
	}
	return nil
}

func (q *queueClient) handleOpened(frame *durable.Opened) {
	q.state, q.trouble, q.version = queuesOpen, nil, frame.Version
	q.origin = frame.Origin
	q.recheckCommits()
	q.resend()
	for _, k := range q.consumers.All() {
		k.askForLease()
	}
}

func (q *queueClient) handleSuspended(frame *durable.Suspended) {
	q.Cover("durable.suspended")
	q.end(errSuspended)
	q.openAt, q.trouble = q.Now.Add(reopenPause), nil
	if err := durable.Err(frame.Refusal); err != nil {
		q.refuseUnsent(err)
	}
}

// end ends the durable session. Whatever is safe to send again waits for the next.
func (q *queueClient) end(cause error) {
	wasOpen := q.state == queuesOpen
	q.state, q.offered, q.unanswered = queuesClosed, false, 0
	if !wasOpen {
		return
	}
	for _, call := range q.managing.All() {
		if call.sentOn != 0 && call.Manage.Operation.Reads() {
			call.sentOn = 0
			q.unsent.Push(call.id)
		} else if call.sentOn != 0 {
			q.abort(call, cause)
		}
	}
	q.rewind()
	q.endCommits(cause)
	for _, k := range q.consumers.All() {
		k.dropLease(inDoubtIf(true, cause))
	}
}

// refuseUnsent fails, outside a durable session, the calls that no broker can have.
func (q *queueClient) refuseUnsent(cause error) {
	q.trouble, q.unsent = cause, ordered.Ring[CallID]{}
	for _, call := range q.managing.All() {
		q.abort(call, cause)
	}
	for _, call := range q.commits.calls.All() {
		q.abortCommit(call, cause)
	}
	q.commits.unsent = ordered.Ring[CallID]{}
	for _, k := range q.consumers.All() {
		if k.state == starting {
			k.fail(cause)
		}
	}
	q.failPublishes(cause, func(p *pending) bool { return !p.sent() })
}

// abort ends a call early, in doubt if the call may yet take effect.
func (q *queueClient) abort(call *openCall, cause error) {
	switch call.Op {
	case OpManage:
		q.managing.Delete(call.id)
		q.calls.finish(call, inDoubtIf(call.sentOn != 0 && !call.Manage.Operation.Reads(), cause))
	case OpConsume:
		q.calls.finish(call, cause)
		q.consumers.Get(call.id).close()
	case OpCommit:
		q.abortCommit(call, cause)
	default:
		q.calls.finish(call, inDoubtIf(true, cause))
	}
}

func (q *queueClient) tick() {
	for _, k := range q.consumers.All() {
		k.nackOverdue()
		k.renewIfDue()
	}
}

// offer asks the broker's link for a turn.
func (q *queueClient) offer() {
	if q.state == queuesOpen && !q.offered {
		q.offered = true
		q.session.conn.Offer(q)
	}
}

// Fill implements link.Source. Reports go first, because a late one costs a lease.
func (q *queueClient) Fill(_ *link.Link, out *machine.Outgoing) bool {
	switch {
	case q.state != queuesOpen:
		return false
	case q.reporting.Len() > 0:
		out.Buffer = wire.Append(out.Buffer, q.reporting.At(0).takeReport())
	case q.commits.ready():
		q.fillCommit(out)
	default:
		q.offered = q.fillPublish(out)
		return q.offered
	}
	return true
}

// beginClose gives back what the consumers hold.
func (q *queueClient) beginClose() {
	for _, k := range q.consumers.All() {
		k.close()
	}
}

// finishClose comes just before the client leaves, and fails whatever is left.
func (q *queueClient) finishClose() {
	if q.state == queuesOpen && q.lastSequence > 0 {
		q.session.conn.Send(&durable.Finish{})
	}
	q.end(message.ErrClosed)
	q.failPublishes(message.ErrClosed, func(*pending) bool { return true })
}
