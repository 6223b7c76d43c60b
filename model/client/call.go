package client

import (
	"errors"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// CallID names a call. The ID of an OpSubscribe goes on to name its subscription,
// and that of an OpConsume its consumer.
type CallID = uint64

const (
	// firstCall keeps the IDs of calls, which serve as tokens, above the fixed tokens.
	firstCall CallID = 32
	// maxCalls bounds the calls in progress. One more fails with ErrLimit, unless
	// it only gives something back.
	maxCalls = 1 << 16
)

// Op is a kind of call.
type Op uint8

// The calls, each with the fields of Call that it reads.
const (
	// OpConnect waits for a broker that is ready, and has taken the will if there is one.
	OpConnect Op = iota + 1
	// OpRegister (Topic) waits until the matching subscribers are attached.
	OpRegister
	// OpUnregister (Topic) waits until the registry has dropped the topic.
	OpUnregister
	// OpSubscribe (Filters, Overflow, QueueBytes, Stall, Borrow, Group, NoRetained) waits until the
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
	// OpRequest (Message, UnixNanos) publishes a request and waits for the first reply. The
	// message's Expiry counts from the call. If the call is ended early, the request is
	// withdrawn, and the error is durable.ErrInDoubt if a copy has already left.
	OpRequest
	// OpJoin waits for a place in the ring, for a client that only relays.
	OpJoin
	// OpRing (Ring) waits for the registry's answer to a command about the ring.
	OpRing
	// OpManage (Manage) creates, shows or changes a queue, a topic or a schema.
	OpManage
	// OpConsume (Consume) attaches a consumer. If it fails there is no consumer.
	OpConsume
	// OpAnswer (Consumer, Verdict, Leases) waits until the broker has made a verdict
	// safe. If any of the leases has ended, the verdict applies to none.
	OpAnswer
	// OpCloseConsumer (Consumer) gives back what a consumer holds. It fails if the
	// broker did not confirm some earlier Ack.
	OpCloseConsumer
	// OpCommit (Commit, UnixNanos) answers deliveries by their AckID and publishes messages,
	// all or nothing. The client fills in the call, the sequence numbers and any time that
	// is zero. Whatever the result, this client's consumers no longer hold the deliveries:
	// if the commit is never sent, the client nacks them.
	OpCommit
)

// UsesQueues reports whether the call needs the broker's durable queues.
func (op Op) UsesQueues() bool { return op >= OpManage && op <= OpCommit }

// Call is what the client's caller asks for. Zero sizes and times stand for the
// defaults. The client keeps, and may change, whatever a Call points to.
type Call struct {
	Op           Op
	Topic        string
	Subscription CallID
	Filters      []topic.Filter
	Overflow     message.Overflow
	QueueBytes   int
	Stall        time.Duration
	Borrow       bool
	Group        string
	NoRetained   bool
	Limit        int
	Question     wire.Question
	Message      *message.Message
	UnixNanos    int64
	Ring         ring.Command
	Manage       *durable.Manage
	Consume      ConsumeConfig
	Consumer     CallID
	Verdict      durable.Verdict
	Leases       []Lease
	Commit       *durable.Commit
}

// Result is the end of a call. Every call has exactly one.
type Result struct {
	Call CallID
	Err  error
	// ID is the broker's ID for a confirmed message, or for the first of an OpCommit's.
	ID message.ID
	// Unconfirmed is how many messages a failed OpFlush or OpClose left unconfirmed.
	Unconfirmed uint64
	// Found answers an OpLookup, and More says that the limit cut Found short.
	Found []message.Registration
	More  bool

	Node    ring.ID          // answers an OpJoin
	JSON    string           // answers an OpAsk
	Reply   *message.Message // answers an OpRequest
	Outcome *ring.Outcome    // answers an OpRing
	Managed *durable.Managed // answers an OpManage
}

// ErrCanceled is the error of a call that Cancel ended. A request or durable call that may
// have taken effect fails with durable.ErrInDoubt as well. Any other call but an
// OpSubscribe may still take effect.
var ErrCanceled = errors.New("canceled")

// openCall is a call in progress. Each Op uses only some of the fields.
type openCall struct {
	Call
	id     CallID
	result Result

	publication *publication
	// version is that of the filters which a call on a subscription waits for.
	version uint64
	request *registryRequest
	// sentOn is the connection on which the call's frame last left, or zero.
	sentOn machine.ConnID
	// wallAtZero stamps an OpRequest whenever it is published, and order is the
	// number that it then gets.
	wallAtZero int64
	order      uint64
	lifetime   *flow.Lifetime
	flush      flush
}

// callTable is the calls in progress, and the results that wait for PollResult.
// Confirmed publishes take their IDs from the table, but stay in the outbox.
//
// A call ends in one of two ways. Either its part finishes it when an answer
// arrives, or the Client polls its condition after each input.
type callTable struct {
	next         CallID
	open, polled ordered.Map[CallID, *openCall]
	results      mailbox[Result]
}

func (t *callTable) newID() CallID {
	t.next++
	return t.next - 1
}

// find returns the call with that ID, or nil unless it is an op in progress.
func (t *callTable) find(id CallID, op Op) *openCall {
	if call := t.open.Get(id); call != nil && call.Op == op {
		return call
	}
	return nil
}

// finish gives a call its Result, unless it has had one.
func (t *callTable) finish(call *openCall, err error) {
	if t.open.Has(call.id) {
		t.open.Delete(call.id)
		t.polled.Delete(call.id)
		call.result.Call, call.result.Err = call.id, err
		t.results.put(call.result)
	}
}

func waitUnless(done bool) error {
	if done {
		return nil
	}
	return ErrWait
}
