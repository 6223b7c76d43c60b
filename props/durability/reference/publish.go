package reference

import (
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

// deduplicationWindow is how long a deduplication key must be remembered.
const deduplicationWindow = 10 * time.Minute

// receipt is the result of one publish: an ID, or the kind of its refusal.
type receipt struct {
	id  uint64
	err error
}

// publisher is the receipts of one client, by its sequence numbers.
type publisher struct {
	last     uint64
	receipts map[uint64]receipt
}

type deduplication struct{ sender, topic, key string }

type keyUse struct {
	id uint64
	at ledger.WallTime
}

func (s *store) forgetKeys(now ledger.WallTime) {
	maps.DeleteFunc(s.keys, func(_ deduplication, use keyUse) bool { return now >= use.at.Add(deduplicationWindow) })
}

// publish gives a resent message the receipt that it had before. One that arrives for the
// first time after a later one is refused, to keep its publisher's order.
func (s *store) publish(logged *logEntry, e *effect) {
	name := logged.command.Publisher
	if s.publishers[name] == nil {
		s.publishers[name] = &publisher{receipts: map[uint64]receipt{}}
	}
	from := s.publishers[name]
	for i, offer := range logged.command.Offers {
		result, resent := from.receipts[offer.Sequence]
		switch {
		case name == "":
			result = s.offer(logged, i, e)
		case resent:
		case offer.Sequence < from.last:
			result = receipt{err: durable.ErrUnavailable}
		default:
			result = s.offer(logged, i, e)
			from.last, from.receipts[offer.Sequence] = offer.Sequence, result
		}
		if id, stored := logged.ids[i]; stored && id != result.id {
			s.failf(StoredOnce, "the ledger stored a message as %d, whose receipt should be ID %d, error %v", id, result.id, result.err)
		}
		e.receipts = append(e.receipts, result)
	}
}

// offer puts a message in every queue that takes it.
func (s *store) offer(logged *logEntry, position int, e *effect) receipt {
	command := logged.command
	offer := &command.Offers[position]
	key := deduplication{command.Sender, offer.Topic, offer.DeduplicationKey}
	if first, seen := s.keys[key]; seen {
		return receipt{id: first.id}
	}
	if offer.Refusal.Code != 0 {
		return receipt{err: kindOf(durable.Err(offer.Refusal))} // Its term has judged the refusal.
	}
	takers, err := s.admit(command, offer, map[*queue][]addition{})
	if err != nil {
		return receipt{err: err}
	}
	result := s.accept(logged, position, takers, e)
	if key.key != "" {
		s.keys[key] = keyUse{result.id, command.Time}
	}
	return result
}

// accept puts a message in the queues that have admitted it.
func (s *store) accept(logged *logEntry, position int, takers []*queue, e *effect) receipt {
	command := logged.command
	offer := &command.Offers[position]
	m, next, _ := s.read(offer)
	// The ledger chooses the ID, which need only rise.
	label, id := m.Attributes[Label], logged.ids[position]
	switch {
	case id == 0:
		s.failf(NoConfirmedLoss, "the ledger did not store message %s", label)
	case id <= s.lastID:
		s.failf(StoredOnce, "message %s got ID %d, after another got %d", label, id, s.lastID)
	}
	s.lastID = id
	s.accepted[label]++
	c := &content{id: id, label: label, topic: offer.Topic, sender: command.Sender, key: m.OrderingKey, priority: min(m.Priority, 9), size: next.size}
	for _, q := range takers {
		if next.delayed {
			q.totals.Queued++
			q.delayed = append(q.delayed, &stored{content: c, queue: q, queued: command.Time.Add(m.Delay), expiry: m.Expiry})
		} else {
			q.add(stored{content: c, queued: command.Time, expiry: m.Expiry, transient: m.Transient}, e)
		}
	}
	return receipt{id: id}
}

// read returns an offer's message, what it asks of a queue, and the queues that it is for.
func (s *store) read(offer *ledger.Offer) (m message.Message, next addition, matching []*queue) {
	offer.Record.Fill(&m)
	size := int64(len(offer.Record.Headers)+len(offer.Record.Payload)) + offer.OmittedBytes
	delayed := m.Delay > 0 && s.upgraded
	return m, addition{size, delayed, m.Transient && !delayed}, s.route(offer.Topic, m.Attributes)
}

// transact queues all of a command's messages and takes all its steps, or else does nothing.
func (s *store) transact(logged *logEntry, e *effect) {
	command := logged.command
	var takers [][]*queue
	takers, e.refusal = s.checkTransaction(command)
	if e.refusal != nil && len(logged.ids) > 0 {
		s.failf(Transactions, "the ledger stored messages of a transaction that should fail with %v", e.refusal)
	}
	for i := range command.Offers {
		result := receipt{err: e.refusal}
		if e.refusal == nil {
			result = s.accept(logged, i, takers[i], e)
		}
		e.receipts = append(e.receipts, result)
	}
	for i := 0; i < len(command.Steps) && e.refusal == nil; i++ {
		s.settle(&command.Steps[i], command.Time, e)
	}
}

// checkTransaction returns the queues that take each of a transaction's messages.
func (s *store) checkTransaction(command *ledger.Command) (takers [][]*queue, refusal error) {
	for i := range command.Steps {
		if s.subject(&command.Steps[i]) == nil {
			return nil, durable.ErrStaleAck
		}
	}
	added := map[*queue][]addition{}
	for i := 0; i < len(command.Offers) && refusal == nil; i++ {
		var next []*queue
		next, refusal = s.admit(command, &command.Offers[i], added)
		takers = append(takers, next)
	}
	return takers, refusal
}

// route returns the queues that a message is for.
func (s *store) route(topic string, attributes map[string]string) (matching []*queue) {
	binds := func(q *queue) bool { return Binds(&q.QueueConfig, topic, attributes) }
	unclaimed := !strings.HasPrefix(topic, "$") && !slices.ContainsFunc(s.queues, func(q *queue) bool { return binds(q) && !q.byReader })
	for _, q := range s.queues {
		if binds(q) || q.CatchAll && unclaimed && Meets(&q.QueueConfig, attributes) {
			matching = append(matching, q)
		}
	}
	return matching
}

// Binds reports whether one of a queue's bindings matches a message.
func Binds(q *durable.QueueConfig, topic string, attributes map[string]string) bool {
	return Meets(q, attributes) && slices.ContainsFunc(q.Bindings, func(b durable.Binding) bool { return b.Filter.Matches(topic) && hasAttributes(b, attributes) })
}

func hasAttributes(b durable.Binding, attributes map[string]string) bool {
	all, some := true, len(b.Attributes) == 0
	for name, wanted := range b.Attributes {
		value, has := attributes[name]
		all, some = all && has && value == wanted, some || has && value == wanted
	}
	return all || b.MatchAny && some
}
