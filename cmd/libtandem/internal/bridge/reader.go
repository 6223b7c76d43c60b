package bridge

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"example.com/tandem/impl/client"
)

// maxBatch bounds the messages of one receive.
const maxBatch = 256

// source is what can be received from: a subscription, a consumer, or a client for its events.
type source interface {
	// fill waits until its reader holds an event, or from one to limit messages.
	fill(ctx context.Context, limit int) error
	// review brings a message up to date that was held until a later call.
	review()
	readerOf() *reader
}

// reader lets the callers of a source take turns. Nothing is read ahead, so that deadlines, urgency
// and the overflow policy act on every message until it is asked for. Only the operation "wait", or an
// event ahead of a message, leaves anything held from one call to the next.
type reader struct {
	source source
	// owner is nil if the source is the client itself.
	owner *connection
	// ended says that whatever is held must be discarded, and so does the closing of the owner.
	ended atomic.Bool
	noAck bool

	// The turn guards the rest. heldEvents go ahead of heldMessages, and heldDelivery is a consumer's.
	turn         Turn
	heldEvents   []client.Event
	heldMessages []client.Message
	heldDelivery *client.Delivery
	noWait       withoutWaiting
}

func newReader(s source, owner *connection) *reader {
	return &reader{source: s, owner: owner, turn: Turn{ended: make(chan struct{}, 1)}, noWait: withoutWaiting{Context: context.Background()}}
}

func (r *reader) readerOf() *reader { return r }

func (r *reader) review() {}

func (r *reader) holds() bool {
	return len(r.heldEvents)+len(r.heldMessages) > 0 || r.heldDelivery != nil
}

// ready takes the turn and waits until something is held. After an error, the turn has ended.
func (r *reader) ready(ctx context.Context, limit int) error {
	if err := r.turn.take(ctx); err != nil {
		return err
	}
	if r.holds() {
		r.source.review()
	}
	var err error
	switch {
	case r.holds() && r.hasEnded():
		err = client.ErrClosed
	case r.holds():
	case !mayWait(ctx):
		err = r.fillAtOnce(limit)
	case r.owner != nil && r.owner.spinner.until(func() bool { return r.fillAtOnce(limit) == nil }):
	default:
		err = r.source.fill(ctx, limit)
	}
	if err != nil {
		r.turn.End()
	}
	return err
}

// fillAtOnce reuses a context, since it runs for every message of a stream.
func (r *reader) fillAtOnce(limit int) error {
	if r.noWait.ended.Load() {
		r.noWait.ended.Store(false)
	}
	return r.source.fill(&r.noWait, limit)
}

func (r *reader) hasEnded() bool {
	if r.owner == nil {
		return false // A client's last events outlast it.
	}
	select {
	case <-r.owner.closed:
		return true
	default:
		return r.ended.Load()
	}
}

// waitForSource takes nothing away, so that a caller who gives up loses no message.
func waitForSource(s source, ctx context.Context, _ none) (Result, error) {
	r := s.readerOf()
	err := r.ready(ctx, 1)
	if err == nil {
		r.turn.End()
	}
	return Result{}, err
}

// pollingContext can be shared, because ready gives the client a context of the reader's own.
var pollingContext = &withoutWaiting{Context: context.Background()}

// Receive returns an event, or from one to limit messages.
func Receive(h Handle, limit uint64, timeout Seconds) (*Turn, error) {
	o := handles.get(h)
	s, ok := o.(source) // This is several times quicker outside generic code.
	if !ok {
		return nil, unusable(h, o)
	}
	if limit == 0 {
		return nil, fmt.Errorf("%w: the limit leaves no room for a message", client.ErrInvalid)
	}
	ctx := context.Context(pollingContext)
	if timeout != 0 {
		timed, cancel, err := timeout.context()
		if err != nil {
			return nil, err
		}
		defer cancel()
		ctx = timed
	}
	r, count := s.readerOf(), int(min(limit, maxBatch))
	if err := r.ready(ctx, count); err != nil {
		return nil, err
	}
	switch {
	case len(r.heldEvents) > 0:
		r.turn.Result = Result{Event: r.heldEvents[0]}
		r.heldEvents = slices.Delete(r.heldEvents, 0, 1)
	case r.heldDelivery != nil:
		r.turn.Result, r.heldDelivery = delivered(r.heldDelivery, r.noAck), nil
	default:
		count = min(count, len(r.heldMessages))
		r.turn.Result, r.heldMessages = Result{Messages: r.heldMessages[:count]}, r.heldMessages[count:]
	}
	return &r.turn, nil
}
