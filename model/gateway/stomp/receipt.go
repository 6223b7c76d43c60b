package stomp

import (
	"strings"

	"example.com/tandem/model/gateway/stomp/frame"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
)

const (
	// maxReceiptBytes is how much may be owed in receipts before the client is no longer read.
	maxReceiptBytes = 1 << 20
	// entryBytes is what a receipt or a transaction is charged besides its text.
	entryBytes = 64
)

// receipts is those that a client is owed. They leave in order, and none leaves before every
// earlier SEND is safe. So a client can send many messages, and ask for a receipt for only the last.
type receipts struct {
	waiting ordered.Ring[receipt]
	size    int
	// sent and confirmed count the messages outside transactions. synced counts the calls to sync that have ended.
	sent, confirmed, synced uint64
	// wantedSyncs is the most that any waiting receipt needs.
	wantedSyncs uint64
}

type receipt struct {
	id string
	// sends and syncs are how many of each must have ended.
	sends, syncs uint64
}

func (r *receipts) full() bool      { return r.size >= maxReceiptBytes }
func (r *receipts) awaitSync() bool { return r.wantedSyncs > r.synced }

func (r *receipts) firstIsDue() bool {
	return r.waiting.Len() > 0 && r.waiting.At(0).sends <= r.confirmed && r.waiting.At(0).syncs <= r.synced
}

func (r *receipts) audit(a *machine.Audit) {
	a.Require(!r.firstIsDue(), "a STOMP receipt is sent as soon as it is due")
	a.Require(r.confirmed <= r.sent, "no more STOMP messages are confirmed than were sent")
	a.Require(r.waiting.Len() > 0 || r.size == 0, "a STOMP client that is owed no receipt is charged for none")
}

// acknowledge owes the present frame a receipt, if it asks for one.
func (c *client) acknowledge() {
	if id, wanted := c.frame.Lookup("receipt"); wanted {
		c.owe(id)
	}
}

// acknowledgeOnceSynced is for a frame whose effect the broker does not confirm by itself.
func (c *client) acknowledgeOnceSynced() {
	if id, wanted := c.frame.Lookup("receipt"); wanted {
		c.receipts.wantedSyncs = c.receipts.synced + 1
		c.owe(id)
	}
}

func (c *client) owe(id string) {
	r := &c.receipts
	r.waiting.Push(receipt{strings.Clone(id), r.sent, r.wantedSyncs})
	r.size += len(id) + entryBytes
	c.sendReceipts()
}

func (c *client) sendReceipts() {
	for r := &c.receipts; r.firstIsDue(); {
		id := r.waiting.Pop().id
		r.size -= len(id) + entryBytes
		c.write(&frame.Frame{Command: "RECEIPT", Headers: receiptID(id)})
	}
}

func receiptID(id string) []frame.Header { return []frame.Header{{Name: "receipt-id", Value: id}} }

// receiptHeader returns what ties an ERROR to the present frame, if anything does.
func (c *client) receiptHeader() []frame.Header {
	if c.frame == nil {
		return nil
	}
	if id, wanted := c.frame.Lookup("receipt"); wanted {
		return receiptID(id)
	}
	return nil
}

// confirm takes the result of the oldest message that had none. A refused message ends the
// connection even if it asked for no receipt, since any later receipt would vouch for it.
func (c *client) confirm(err error) {
	r := &c.receipts
	r.confirmed++
	if err == nil {
		wasFull := r.full()
		c.sendReceipts()
		if wasFull {
			c.advance()
		}
		return
	}
	var headers []frame.Header
	if r.confirmed > r.sent { // The result has come within the call to Publish.
		headers = c.receiptHeader()
	}
	for i := 0; i < r.waiting.Len() && headers == nil; i++ {
		// The client learns of the first receipt that it will not get for this reason.
		if r.waiting.At(i).sends >= r.confirmed {
			headers = receiptID(r.waiting.At(i).id)
		}
	}
	c.fail(err, headers)
}

// sync holds the client's frames until all that it has sent or answered is safe.
func (c *client) sync(then func()) { c.syncBy(c.broker.Sync, then) }

// syncBy is sync by one of the broker's calls, none of which is done if the connection fails first.
func (c *client) syncBy(call func(done func()), then func()) {
	done := c.await(func() error {
		c.receipts.synced++
		c.sendReceipts()
		then()
		return nil
	})
	call(func() { done(nil) })
}
