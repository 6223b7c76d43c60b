package envelope

import (
	"slices"

	"example.com/tandem/model/gateway/amqp/codec"
)

// The reasons for which a message is dead-lettered, as RabbitMQ names them.
const (
	Rejected      = "rejected"
	Expired       = "expired"
	MaxLength     = "maxlen"
	DeliveryLimit = "delivery_limit"
)

// deathHeader holds a dead letter's history: one table for each pair of queue and reason, the latest first.
const deathHeader = "x-death"

// Death is one dead-lettering of a message.
type Death struct {
	Queue, Reason string
	At            codec.Timestamp
	// Exchange is where the dead letter goes. With ChangesKey, RoutingKey replaces all its keys.
	Exchange, RoutingKey string
	ChangesKey           bool
}

// After returns the envelope that a message has as a dead letter.
func (e *Envelope) After(death Death) *Envelope {
	dead := *e
	headers := e.Properties.Headers
	if _, diedBefore := headers.Get(deathHeader); !diedBefore {
		headers = headers.With("x-first-death-exchange", e.Exchange).With("x-first-death-queue", death.Queue).With("x-first-death-reason", death.Reason)
	}
	history := slices.Clone(e.history())
	entry := e.newEntry(death)
	same := func(item any) bool {
		return textIn(item, "queue") == death.Queue && textIn(item, "reason") == death.Reason
	}
	if at := slices.IndexFunc(history, same); at >= 0 {
		earlier, _ := history[at].(codec.Table)
		value, _ := earlier.Get("count")
		count, _ := codec.Integer(value)
		entry = append(codec.Table{{Name: "count", Value: count + 1}}, earlier.Without("count")...)
	}
	headers = headers.With(deathHeader, append([]any{entry}, slices.DeleteFunc(history, same)...))
	dead.Exchange = death.Exchange
	if death.ChangesKey {
		dead.RoutingKey, dead.BlindCopies, headers = death.RoutingKey, nil, headers.Without("CC")
	}
	// The message would otherwise expire again in every queue that it goes to.
	dead.Properties.Headers, dead.Properties.Expiration = headers, ""
	dead.Encode()
	return &dead
}

func (e *Envelope) newEntry(death Death) codec.Table {
	keys := []any{e.RoutingKey}
	for _, key := range e.headerKeys("CC") {
		keys = append(keys, key)
	}
	entry := codec.Table{
		{Name: "count", Value: int64(1)}, {Name: "reason", Value: death.Reason}, {Name: "queue", Value: death.Queue},
		{Name: "time", Value: death.At}, {Name: "exchange", Value: e.Exchange}, {Name: "routing-keys", Value: keys},
	}
	if e.Properties.Expiration != "" {
		entry = entry.With("original-expiration", e.Properties.Expiration)
	}
	return entry
}

// Cycles reports whether a dead letter has been in a queue before, with no consumer having
// rejected it since. It would then go round for ever with nobody's help.
func (e *Envelope) Cycles(queue string) bool {
	for _, item := range e.history() {
		switch {
		case textIn(item, "reason") == Rejected:
			return false
		case textIn(item, "queue") == queue:
			return true
		}
	}
	return false
}

// history may hold anything, since a publisher can set the header.
func (e *Envelope) history() []any {
	value, _ := e.Properties.Headers.Get(deathHeader)
	history, _ := value.([]any)
	return history
}

func textIn(entry any, name string) string {
	table, _ := entry.(codec.Table)
	value, _ := table.Get(name)
	text, _ := value.(string)
	return text
}
