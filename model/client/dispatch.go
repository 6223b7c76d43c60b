package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// Start begins a call, whose Result comes from PollResult.
func (c *Client) Start(now machine.Time, what Call) CallID {
	c.begin(now)
	call := &openCall{Call: what, id: c.calls.newID()}
	c.calls.open.Put(call.id, call)
	if err := c.start(call); err != nil && call.Op == OpCommit {
		c.queues.abortCommit(call, err)
	} else if err != nil {
		c.calls.finish(call, err)
	} else if call.Op != OpRequest && !call.Op.UsesQueues() {
		c.calls.polled.Put(call.id, call)
	}
	c.advance()
	return call.id
}

func (c *Client) start(call *openCall) error {
	switch {
	case call.Op == OpAnswer || call.Op == OpCloseConsumer:
		// A consumer has its own errors for a client that is closing.
	case c.phase != open:
		return message.ErrClosed
	case c.calls.open.Len() > maxCalls && call.Op != OpUnsubscribe && call.Op != OpClose:
		return fmt.Errorf("%w: %d calls are in progress", message.ErrLimit, maxCalls)
	}
	switch call.Op {
	case OpConnect, OpRegister, OpAsk, OpJoin, OpRing: // These start when they are polled.
	case OpUnregister:
		call.publication = c.publisher.unregister(call.Topic)
	case OpSubscribe:
		call.Subscription, call.version = call.id, firstVersion
		return c.subscriber.subscribe(call.id, &call.Call)
	case OpAddFilters, OpRemoveFilters:
		return c.subscriber.changeFilters(call)
	case OpUnsubscribe:
		call.request = c.subscriber.unsubscribe(call.Subscription)
	case OpLookup:
		return c.session.lookup(call)
	case OpFlush:
		c.startFlush(call)
	case OpClose:
		c.startClose(call)
	case OpRequest:
		return c.requester.start(call)
	case OpManage:
		return c.queues.manage(call)
	case OpConsume:
		return c.queues.consume(call)
	case OpAnswer:
		return c.queues.answer(call.Consumer, call.Verdict, call.Leases, call)
	case OpCloseConsumer:
		c.queues.closeConsumer(call)
	case OpCommit:
		return c.queues.commit(call)
	default:
		return fmt.Errorf("%w: call %d", message.ErrInvalid, call.Op)
	}
	return nil
}

func (c *Client) pollCalls() {
	for _, call := range c.calls.polled.All() {
		if err := c.poll(call); err == nil {
			c.calls.finish(call, nil)
		} else if !errors.Is(err, ErrWait) {
			c.fail(call, err)
		}
	}
}

// poll returns a call's outcome, or ErrWait.
func (c *Client) poll(call *openCall) error {
	switch call.Op {
	case OpConnect:
		return cmp.Or(c.session.pollConnect(), c.queues.pollWill())
	case OpRegister:
		return c.publisher.pollRegister(call)
	case OpUnregister:
		return waitUnless(call.publication == nil || call.publication.state == gone)
	case OpSubscribe, OpAddFilters, OpRemoveFilters:
		return c.subscriber.pollFilters(call)
	case OpFlush:
		return c.pollFlush(call)
	case OpClose:
		return c.pollClose(call)
	case OpAsk:
		return c.session.pollAsk(call)
	case OpJoin:
		return c.overlay.pollJoin(call)
	case OpRing:
		return c.session.pollRing(call)
	default:
		return pollReply(call)
	}
}

// Cancel ends a call whose caller will wait no longer. It does nothing if the
// call has its Result already.
func (c *Client) Cancel(now machine.Time, id CallID) {
	c.begin(now)
	if call := c.calls.open.Get(id); call != nil {
		c.Cover("call.canceled")
		c.abort(call, ErrCanceled)
	} else {
		c.queues.abortPublish(id, ErrCanceled)
	}
	c.advance()
}

// abort ends a call early. A Flush or Close that has nothing unconfirmed succeeds.
func (c *Client) abort(call *openCall, cause error) {
	switch {
	case call.Op == OpFlush:
		c.calls.finish(call, c.endFlush(call, cause))
	case call.Op == OpClose:
		c.calls.finish(call, c.endClose(call, cause))
	case call.Op == OpRequest:
		c.requester.abort(call, cause)
	case call.Op.UsesQueues():
		c.queues.abort(call, cause)
	default:
		c.fail(call, cause)
	}
}

// fail ends a polled call with an error, and undoes what only that call wanted.
func (c *Client) fail(call *openCall, err error) {
	switch call.Op {
	case OpConnect:
		c.queues.abandonWill()
	case OpSubscribe:
		c.subscriber.unsubscribe(call.id)
	case OpLookup:
		c.session.standing.Delete(call.request)
	}
	c.calls.finish(call, err)
}

// receive implements connOwner for the broker's link.
func (c *Client) receive(l *link.Link, data []byte) error {
	return c.subscriber.broker.read(l, data, c.handleBroker)
}

// handleBroker passes a frame from the broker to the part that it concerns.
func (c *Client) handleBroker(kind wire.Kind, fields []byte) error {
	switch {
	case kind == wire.KindMembers:
		return wire.Apply(fields, c.session.handleMembers)
	case c.session.state < welcomed:
		return c.handleWelcome(kind, fields)
	case kind >= durable.KindOpen && kind <= durable.LastKind:
		return c.queues.handle(kind, fields)
	case kind == ring.KindOutcome:
		return wire.Apply(fields, c.session.handleOutcome)
	case ring.IsKind(kind):
		return c.overlay.handle(kind, fields)
	}
	switch kind {
	case wire.KindReady:
		return wire.Apply(fields, c.handleReady)
	case wire.KindProbe:
		return wire.Apply(fields, c.handleProbe)
	case wire.KindReply:
		return wire.Handle(fields, c.session.handleReply)
	case wire.KindAnswer:
		return wire.Apply(fields, c.session.handleAnswer)
	case wire.KindCredit:
		return wire.Apply(fields, c.publisher.handleCredit)
	case wire.KindHold:
		return wire.Apply(fields, c.publisher.handleHold)
	case wire.KindForward:
		return wire.Apply(fields, c.publisher.handleForward)
	case wire.KindPermit:
		return wire.Apply(fields, c.publisher.handlePermit)
	case wire.KindExpect:
		return wire.Handle(fields, c.publisher.handleExpect)
	case wire.KindForget:
		return wire.Apply(fields, c.publisher.handleForget)
	case wire.KindRevoke:
		return wire.Apply(fields, c.handleRevoke)
	case wire.KindUnrouted:
		return wire.Apply(fields, c.requester.handleUnrouted)
	case wire.KindIntroduce:
		return wire.Handle(fields, c.subscriber.handleIntroduce)
	case wire.KindRetaining:
		return wire.Apply(fields, c.subscriber.handleRetaining)
	case wire.KindValues:
		return wire.Handle(slices.Clone(fields), c.subscriber.handleValues)
	case wire.KindDismiss:
		return wire.Apply(fields, c.subscriber.handleDismiss)
	default:
		return c.subscriber.broker.handle(kind, fields)
	}
}

var errModeChanged = errors.New("the broker has changed its mode or its security")

// handleWelcome has each part tell the broker everything, whether or not the
// broker remembers this client.
func (c *Client) handleWelcome(kind wire.Kind, fields []byte) error {
	welcome, err := readWelcome(kind, fields)
	if err != nil {
		return err
	}
	if c.session.epoch != 0 && (welcome.Mode != c.mode || welcome.Terms.Secured != c.terms.Secured) {
		c.Cover("client.mode-changed")
		c.publisher.dropSubscribers(errModeChanged)
		c.subscriber.dropPublishers(errModeChanged)
		c.overlay.reset()
	}
	c.session.begin(welcome)
	c.publisher.rejoin()
	c.subscriber.rejoin()
	c.queues.rejoin()
	c.session.repeatStanding()
	return nil
}

func (c *Client) handleReady(frame *wire.Ready) {
	c.session.becomeReady()
	c.publisher.uplinkLimit = frame.Limit
}

// lost implements connOwner for the broker's link.
func (c *Client) lost(cause error) {
	c.session.end(cause)
	c.publisher.brokerLost()
	c.overlay.brokerLost()
	c.queues.end(errCutOff)
	c.subscriber.brokerLost()
}
