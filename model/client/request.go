package client

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// correlationBase is the base in which a call's ID is written as a correlation ID.
const correlationBase = 36

// requester carries out OpRequest. The first request subscribes to the client's
// reply topic, and no request is published until that subscription is in effect.
type requester struct {
	*shared
	publisher  *publisher
	subscriber *subscriber
	queues     *queueClient

	// replies is the subscription to the reply topic, or nil.
	replies *subscription
	// subscribed says that replies has been in effect at some time.
	subscribed bool
	unsent     map[CallID]*openCall
	// published has the requests by their order, which is how Unrouted names them.
	published ordered.Map[uint64, *openCall]
}

func (r *requester) start(call *openCall) error {
	call.wallAtZero = call.UnixNanos - int64(r.Now)
	m := call.Message
	call.lifetime = &flow.Lifetime{Ends: endOf(m, r.Now)}
	m.ReplyTo, m.CorrelationID = message.ReplyTopic(r.id), strconv.FormatUint(call.id, correlationBase)
	if r.replies == nil {
		id := r.calls.newID()
		if err := r.subscriber.subscribe(id, &Call{Filters: []topic.Filter{{Pattern: m.ReplyTo}}}); err != nil {
			return r.cannotSubscribe(err)
		}
		r.replies, r.unsent = r.subscriber.subscriptions.Get(id), map[CallID]*openCall{}
	}
	r.unsent[call.id] = call
	if r.subscribed {
		r.publish(call)
	}
	return nil
}

func (r *requester) cannotSubscribe(cause error) error {
	return fmt.Errorf("subscribe to %q: %w", message.ReplyTopic(r.id), cause)
}

// publish sends or fails a request, unless the request must wait.
func (r *requester) publish(call *openCall) {
	unixNanos := call.wallAtZero + int64(r.Now)
	if call.Message.Expiry > 0 { // The time spent waiting here counts in a queue too.
		call.Message.Expiry = max(1, call.lifetime.Ends.Sub(r.Now))
	}
	order, err := r.publisher.publish(call.Message, unixNanos, call.lifetime)
	if err == nil {
		call.order = order
		r.published.Put(order, call)
	} else if errors.Is(err, errNeedsConfirm) {
		_, err = r.queues.publish(call.Message, unixNanos, durable.PublishOptions{}, call)
		call.lifetime.Sent = err == nil // Until the broker has confirmed it, the queue client knows better, and ends the call first.
	}
	switch {
	case err == nil:
		delete(r.unsent, call.id)
	case errors.Is(err, ErrWait):
		r.requestBlocked = true
	default:
		r.finish(call, err)
	}
}

// advance hands out the replies that have come, and publishes the requests that
// need wait no longer.
func (r *requester) advance() {
	if r.replies == nil {
		return
	}
	for r.replies.state == subEnded || r.replies.readable() {
		delivery := new(Delivery)
		if err := r.subscriber.next(r.replies.id(), delivery); err != nil {
			r.unsubscribed(err)
			return
		}
		r.deliver(delivery)
	}
	r.subscribed = r.subscribed || r.replies.inEffect(firstVersion)
	if unsent := r.unsent; len(unsent) > 0 && r.subscribed && !r.requestBlocked {
		for _, id := range slices.Sorted(maps.Keys(unsent)) {
			r.publish(unsent[id])
		}
	}
}

func (r *requester) deliver(delivery *Delivery) {
	// No caller reads this subscription, so its events are logged.
	if event := delivery.Event; event.Kind != 0 {
		level := machine.Warn
		if event.Kind == message.Resumed {
			level = machine.Info
		}
		r.Log(level, "tandem: "+event.Kind.String(), "filter", message.ReplyTopic(r.id), "event", event.String())
		return
	}
	reply := &delivery.Message
	id, _ := strconv.ParseUint(reply.CorrelationID, correlationBase, 64) // Bad text names no call.
	if call := r.calls.find(id, OpRequest); call != nil {
		call.result.Reply = reply
		r.finish(call, nil)
	}
}

// unsubscribed fails every request, since no reply can come. The next request
// subscribes again.
func (r *requester) unsubscribed(cause error) {
	r.subscriber.unsubscribe(r.replies.id())
	r.replies, r.subscribed, r.requestBlocked = nil, false, false
	for _, call := range r.calls.open.All() {
		if call.Op == OpRequest {
			r.abort(call, r.cannotSubscribe(cause))
		}
	}
}

func (r *requester) handleUnrouted(frame *wire.Unrouted) {
	if call := r.published.Get(frame.Order); call != nil {
		r.finish(call, message.ErrNoResponder)
	}
}

func (r *requester) abort(call *openCall, cause error) {
	call.lifetime.Withdrawn = true
	r.queues.abortPublish(call.id, cause)
	r.finish(call, inDoubtIf(call.lifetime.Sent, cause))
}

func (r *requester) finish(call *openCall, err error) {
	delete(r.unsent, call.id)
	r.published.Delete(call.order)
	r.calls.finish(call, err)
}
