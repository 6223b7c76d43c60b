package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// maxPublishers bounds the publishers and deduplication keys that are
// remembered. At the limit new ones are refused: forgetting an old one early
// could store a retry twice.
const maxPublishers = 1 << 18

// usualArrivals bounds the guess at how many arrivals a command will have.
const usualArrivals = 1 << 16

// receipts is what one publisher has been told, back to the oldest message
// that it may resend. A retry gets the same answer as the first try.
type receipts struct {
	used WallTime
	last uint64 // the highest sequence number seen
	list []durable.Receipt
}

func receiptsFields(c *wire.Codec, r *receipts) {
	wire.Uint(c, &r.used)
	wire.Uint(c, &r.last)
	wire.List(c, &r.list, durable.ReceiptFields)
}

func (r *receipts) stale(now WallTime) bool { return now >= r.used.Add(durable.Remembered) }

// find returns the receipt for a sequence number that has been seen.
func (r *receipts) find(sequence uint64) (durable.Receipt, bool) {
	if r == nil || sequence > r.last {
		return durable.Receipt{}, false
	}
	at, _ := slices.BinarySearchFunc(r.list, sequence, func(receipt durable.Receipt, sequence uint64) int {
		return cmp.Compare(receipt.Sequence+receipt.Count-1, sequence)
	})
	if at == len(r.list) || r.list[at].Sequence > sequence {
		// This message never reached the log, and a later one has. Storing it now
		// would break the publisher's order.
		return refused(sequence, fmt.Errorf("%w: the message was overtaken by a later one", durable.ErrUnavailable)), true
	}
	found := r.list[at]
	if found.Refusal.Code == 0 {
		found.ID += sequence - found.Sequence
	}
	found.Sequence, found.Count = sequence, 1
	return found, true
}

func refused(sequence uint64, err error) durable.Receipt {
	return durable.Receipt{Sequence: sequence, Count: 1, Refusal: durable.Refuse(err)}
}

// appendReceipt adds a receipt for one message. It extends the last receipt in
// the list if the two are consecutive.
func appendReceipt(list []durable.Receipt, next durable.Receipt) []durable.Receipt {
	if len(list) > 0 {
		last := &list[len(list)-1]
		if last.Sequence+last.Count == next.Sequence && last.Refusal == next.Refusal &&
			(next.Refusal.Code != 0 || last.ID+last.Count == next.ID) {
			last.Count++
			return list
		}
	}
	return append(list, next)
}

// PublisherName returns the name under which a client's receipts are kept.
func PublisherName(client message.PeerID, identity string) string { return client.String() + identity }

// keyName never equals a publisher's name, which begins with a digit or letter.
func keyName(sender string, p *durable.Publication) string {
	return strconv.Quote(sender) + p.Topic + "\x00" + p.DeduplicationKey
}

var errTooManyPublishers = fmt.Errorf("%w: the broker remembers %d publishers and deduplication keys, and one user may not take them all", message.ErrLimit, maxPublishers)

func (l *Ledger) publish(command *Command, outcome *Outcome) {
	if !l.spendWill(command) {
		return
	}
	known := l.publishers.Get(command.Publisher)
	if known == nil && command.Publisher != "" {
		if l.publishers.Len() >= maxPublishers {
			for i := range command.Offers {
				outcome.Receipts = appendReceipt(outcome.Receipts, refused(command.Offers[i].Sequence, errTooManyPublishers))
			}
			return
		}
		known = new(receipts)
	}
	if len(command.Offers) > 0 {
		first := &command.Offers[0]
		outcome.Arrivals = make([]Arrival, 0, min(len(command.Offers)*max(l.FanOut(first.Topic), len(first.Queues)), usualArrivals))
	}
	a := l.newAdmission(command)
	for i := range command.Offers {
		sequence := command.Offers[i].Sequence
		receipt, retry := known.find(sequence)
		if !retry {
			receipt = l.offerOnce(a, i, outcome)
		}
		if !retry && known != nil {
			known.last, known.list = sequence, appendReceipt(known.list, receipt)
		}
		outcome.Receipts = appendReceipt(outcome.Receipts, receipt)
	}
	if known != nil {
		known.list = slices.DeleteFunc(known.list, func(r durable.Receipt) bool { return r.Sequence+r.Count <= command.Floor })
		known.list = known.list[max(0, len(known.list)-durable.WindowMessages):]
		l.remember(command.Publisher, known, command.Time)
	}
}

// offerOnce returns the receipt for a message that is not a resend. It queues the
// message unless its deduplication key has been seen or the leader refused it.
func (l *Ledger) offerOnce(a *admission, position int, outcome *Outcome) durable.Receipt {
	command := a.command
	p := &command.Offers[position].Publication
	name := ""
	if p.DeduplicationKey != "" {
		name = keyName(command.Sender, p)
		if first, seen := l.publishers.Get(name).find(1); seen {
			first.Sequence = p.Sequence
			return first
		}
		if !l.mayRememberKey(name, &command.Quota) {
			return refused(p.Sequence, errTooManyPublishers)
		}
	}
	if refusal := command.Offers[position].Refusal; refusal.Code != 0 {
		return durable.Receipt{Sequence: p.Sequence, Count: 1, Refusal: refusal}
	}
	id, err := a.carryOut(position, outcome)
	if err != nil {
		return refused(p.Sequence, err)
	}
	if name != "" {
		l.remember(name, &receipts{last: 1, list: []durable.Receipt{{Sequence: 1, Count: 1, ID: id}}}, command.Time)
	}
	return durable.Receipt{Sequence: p.Sequence, Count: 1, ID: id}
}

func (l *Ledger) remember(name string, r *receipts, now WallTime) {
	r.used = now
	if !l.publishers.Has(name) {
		l.countKey(name, 1)
	}
	l.publishers.Put(name, r)
	put(l, append(append(l.key[:0], receiptsPrefix...), name...), r, receiptsFields)
}

func (l *Ledger) forget(name string) {
	if l.publishers.Has(name) {
		l.publishers.Delete(name)
		l.countKey(name, -1)
		l.erase(append(append(l.key[:0], receiptsPrefix...), name...))
	}
}
