package client

import (
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// CallID names a call. That of an OpSubscribe goes on to name its subscription.
type CallID = uint64

// Op is a kind of call.
type Op uint8

// The calls, each with the fields of Call that it reads.
const (
	// OpConnect waits for a broker that is ready.
	OpConnect Op = iota + 1
	// OpRegister (Topic) waits until the matching subscribers are attached.
	OpRegister
	// OpUnregister (Topic) waits until the registry has dropped the topic.
	OpUnregister
	// OpSubscribe (Filters, Overflow, QueueBytes, Stall, Borrow) waits until the
	// matching publishers have confirmed. If it fails there is no subscription.
	OpSubscribe
	// OpAddFilters (Subscription, Filters) waits as OpSubscribe does.
	OpAddFilters
	// OpRemoveFilters (Subscription, Filters) stops their messages at once.
	OpRemoveFilters
	// OpUnsubscribe (Subscription) stops Next at once, and waits for the registry.
	OpUnsubscribe
	// OpLookup (Filters[0], Limit) lists the registrations that match.
	OpLookup
	// OpFlush waits until the next hops have confirmed what was published before it.
	OpFlush
	// OpClose flushes, leaves the registry and closes every connection.
	OpClose
	// OpAsk (Question) waits for the broker's answer.
	OpAsk
)

// Call is a request from the client's caller. Zero sizes and times stand for
// the defaults.
type Call struct {
	Op           Op
	Topic        string
	Subscription CallID
	Filters      []topic.Filter
	Overflow     message.Overflow
	QueueBytes   int
	Stall        time.Duration
	Borrow       bool
	Limit        int
	Question     wire.Question
	Ring         ring.Command
}

// Result is the end of a call. Every call has exactly one.
type Result struct {
	Call CallID
	Err  error
	// Unconfirmed is how many messages a failed OpFlush or OpClose left so.
	Unconfirmed uint64
	// Found answers an OpLookup, and More says that its limit cut it short.
	Found []message.Registration
	More  bool
	// JSON answers an OpAsk.
	JSON string
	// Unrouted is set in a Result that ends no call. It is the number that
	// Publish gave to a demand which no subscription matched.
	Unrouted uint64
	// Node answers an OpJoin, and Outcome an OpRing.
	Node    ring.ID
	Outcome *ring.Outcome
}

// ErrCanceled is the error of a call that Cancel ended. Other than an
// OpSubscribe, such a call may still take effect.
var ErrCanceled = errors.New("canceled")

// maxCalls bounds the calls in progress. One more fails with ErrLimit.
const maxCalls = 1 << 16

type calls struct {
	next    CallID
	waiting ordered.Map[CallID, *wait]
	results ordered.Ring[Result]
}

// wait is a call in progress. Nothing completes a call directly: after each
// input, advance asks whether its condition has come to hold.
type wait struct {
	Call
	result Result

	publication *publication
	version     uint64
	request     *request
	askedOn     machine.ConnID
	// order and feeds are how far a flush goes, and who has yet to confirm it.
	order uint64
	feeds []*flow.Feed
	// durable and confirmed are the same for confirmed publishes.
	durable   *Durable
	confirmed uint64
}

// Start begins a call. The machine keeps call.Filters.
func (c *Client) Start(now machine.Time, call Call) CallID {
	c.begin(now)
	w := &wait{Call: call, result: Result{Call: c.calls.next}}
	c.calls.next++
	if err := c.start(w); err != nil {
		c.finish(w, err)
	} else {
		c.calls.waiting.Put(w.result.Call, w)
	}
	c.settle()
	return w.result.Call
}

func (c *Client) start(w *wait) error {
	switch {
	case c.closing.stage != open:
		return message.ErrClosed
	case w.Op == OpClose:
		c.startClose(w)
		return nil
	case c.calls.waiting.Len() >= maxCalls && w.Op != OpUnsubscribe:
		return fmt.Errorf("%w: %d calls are in progress", message.ErrLimit, maxCalls)
	}
	switch w.Op {
	case OpConnect, OpRegister, OpAsk, OpJoin, OpRing:
	case OpUnregister:
		w.publication = c.publications.Get(w.Topic)
		c.withdraw(w.publication)
	case OpSubscribe:
		return c.subscribe(w)
	case OpAddFilters, OpRemoveFilters:
		return c.changeFilters(w)
	case OpUnsubscribe:
		w.request = c.unsubscribe(w.Subscription)
	case OpLookup:
		return c.lookup(w)
	case OpFlush:
		c.startFlush(w)
	default:
		return fmt.Errorf("%w: call %d", message.ErrInvalid, w.Op)
	}
	return nil
}

func (c *Client) lookup(w *wait) error {
	if len(w.Filters) != 1 || w.Limit < 1 {
		return fmt.Errorf("%w: a look-up takes one filter and a positive limit", message.ErrInvalid)
	}
	if err := c.terms.Names().CheckFilter(w.Filters[0]); err != nil {
		return err
	}
	w.request = c.ask(&request{frame: &wire.Lookup{Filter: w.Filters[0], Limit: w.Limit}})
	return nil
}

func (c *Client) advanceCalls() {
	for _, w := range c.calls.waiting.All() {
		if err := c.advance(w); !errors.Is(err, ErrWait) {
			c.finish(w, err)
		}
	}
}

// advance returns the call's outcome, or ErrWait.
func (c *Client) advance(w *wait) error {
	switch w.Op {
	case OpConnect:
		if c.session.refusal != nil {
			return c.session.refusal
		}
		return waitUnless(c.session.ready)
	case OpRegister:
		return c.advanceRegister(w)
	case OpUnregister:
		return waitUnless(w.publication == nil || w.publication.stage == gone)
	case OpSubscribe, OpAddFilters, OpRemoveFilters:
		sub := c.subscriptions.Get(w.Subscription)
		if sub == nil {
			return message.ErrClosed
		}
		return waitUnless(sub.inEffect(w.version))
	case OpFlush:
		return c.advanceFlush(w)
	case OpAsk:
		return c.advanceAsk(w)
	case OpClose:
		return c.advanceClose(w)
	case OpJoin, OpRing:
		return c.advanceRing(w)
	default:
		return w.advanceRequest()
	}
}

// advanceRegister ends with an Unregister that overtakes it. To register again
// would be to take effect twice.
func (c *Client) advanceRegister(w *wait) error {
	if w.publication != nil && w.publication.stage == gone {
		return nil
	}
	p, err := c.publication(w.Topic)
	if p != nil && p.stage <= active {
		p.explicit, w.publication = true, p
	}
	if err != nil {
		return err
	}
	return waitUnless(p.listed)
}

func (w *wait) advanceRequest() error {
	switch {
	case w.request == nil:
		return nil
	case !w.request.done:
		return ErrWait
	}
	w.result.Found, w.result.More = w.request.reply.Found, w.request.reply.More
	return w.request.reply.Refusal.Err()
}

func waitUnless(done bool) error {
	if done {
		return nil
	}
	return ErrWait
}

// Cancel ends a call whose caller will wait no longer. It does nothing if the
// call has its Result already.
func (c *Client) Cancel(now machine.Time, id CallID) {
	c.begin(now)
	w := c.calls.waiting.Get(id)
	if w == nil {
		return
	}
	c.Cover("call.canceled")
	switch w.Op {
	case OpFlush:
		c.finish(w, c.endFlush(w, ErrCanceled))
	case OpClose:
		c.finish(w, c.endClose(w, ErrCanceled))
	default:
		c.finish(w, ErrCanceled)
	}
	c.settle()
}

func (c *Client) finish(w *wait, err error) {
	c.calls.waiting.Delete(w.result.Call)
	switch {
	case w.Op == OpSubscribe && err != nil:
		c.unsubscribe(w.result.Call)
	case w.Op == OpLookup && w.request != nil:
		c.session.abandon(w.request)
	}
	w.result.Err = err
	c.emitResult(w.result)
}

func (c *Client) emitResult(result Result) {
	if c.calls.results.Len() == 0 {
		c.Notify(TokenResults)
	}
	c.calls.results.Push(result)
}

// PollResult returns the next call that has ended.
func (c *Client) PollResult() (Result, bool) {
	if c.calls.results.Len() == 0 {
		return Result{}, false
	}
	return c.calls.results.Pop(), true
}
