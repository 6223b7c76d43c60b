package mqtt

import (
	"fmt"
	"strconv"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// A record's key is mqtt/KIND/NUMBER/ITEM. The number is that of a session or a share. All but a
// will are deleted with that one's queue.
const recordPrefix = "mqtt/"

// The kinds of record, in the order in which they must be loaded.
const (
	kindShare        = "share"
	kindSession      = "session"
	kindWill         = "will"
	kindSubscription = "subscription" // The item is its serial number.
	kindReceived     = "received"     // The item is a packet identifier, here and in the next.
	kindExchange     = "exchange"
)

func recordKey(kind string, number, item uint64) string {
	return recordPrefix + kind + "/" + strconv.FormatUint(number, 10) + "/" + strconv.FormatUint(item, 10)
}

// changeOf returns the change that sets one of a session's records, or deletes it if value is nil.
func changeOf[T any](s *session, kind string, item uint64, value *T, fields func(*wire.Codec, *T)) durable.Change {
	change := durable.Change{Key: recordKey(kind, s.number, item)}
	if value != nil {
		change.Value = wire.AppendFields(nil, value, fields)
	}
	if kind != kindWill {
		change.Queue = s.queue
	}
	return change
}

type sessionRecord struct {
	client
	sessionState
}

func sessionFields(c *wire.Codec, r *sessionRecord) {
	c.String(&r.user)
	c.String(&r.id)
	wire.Uint(c, &r.expiry)
	c.Bits(&r.leftAt)
	wire.Uint(c, &r.sentUpTo)
}

func (s *session) stateChange(state sessionState) durable.Change {
	return changeOf(s, kindSession, 0, &sessionRecord{s.client, state}, sessionFields)
}

type willRecord struct {
	client
	will
}

func willFields(c *wire.Codec, r *willRecord) {
	c.String(&r.user)
	c.String(&r.id)
	c.String(&r.topic)
	durable.RecordFields(c, &r.record)
	wire.Uint(c, &r.delay)
}

func (s *session) willChange(w *will) durable.Change {
	if w == nil {
		return changeOf(s, kindWill, 0, nil, willFields)
	}
	return changeOf(s, kindWill, 0, &willRecord{s.client, *w}, willFields)
}

func subscriptionFields(c *wire.Codec, sub *subscription) {
	c.String(&sub.pattern)
	wire.Uint(c, &sub.options)
	wire.Uint(c, &sub.identifier)
}

func (s *session) subscriptionChange(serial uint64, sub *subscription) durable.Change {
	return changeOf(s, kindSubscription, serial, sub, subscriptionFields)
}

func (s *session) receivedChange(id uint16, received bool) durable.Change {
	if !received {
		return changeOf(s, kindReceived, uint64(id), nil, (*wire.Codec).Bool)
	}
	return changeOf(s, kindReceived, uint64(id), &received, (*wire.Codec).Bool)
}

func exchangeFields(c *wire.Codec, e *exchange) {
	wire.Uint(c, &e.message)
	c.Bool(&e.released)
}

func (s *session) exchangeChange(id uint16, e exchange) durable.Change {
	if e.message == 0 {
		return changeOf(s, kindExchange, uint64(id), nil, exchangeFields)
	}
	return changeOf(s, kindExchange, uint64(id), &e, exchangeFields)
}

func (s *share) change(number uint64) durable.Change {
	return durable.Change{Key: recordKey(kindShare, number, 0), Value: []byte(s.pattern), Queue: s.queue}
}

// loader makes sessions and shares from records.
type loader struct {
	gateway  *Gateway
	sessions map[uint64]*session
	// shares has them all. Only the newest with a pattern is in use, and the rest were being deleted.
	shares []*share
	newest map[string]uint64
}

// load reads the records. The clients that were connected have lost their connections by now.
func (g *Gateway) load() {
	l := loader{gateway: g, sessions: map[uint64]*session{}, newest: map[string]uint64{}}
	for _, kind := range [...]string{kindShare, kindSession, kindWill, kindSubscription, kindReceived, kindExchange} {
		prefix := recordPrefix + kind + "/"
		for key, value := range g.host.Catalog.Records(prefix) {
			if err := l.load(kind, key[len(prefix):], value); err != nil {
				g.env.Log(machine.Warn, "an MQTT record is ignored", "key", key, "cause", err.Error())
			}
		}
	}
	for _, s := range l.shares {
		if s.members == 0 {
			g.env.Cover("mqtt.share-left-over")
			g.host.Later(s.remove)
			if g.shares.Get(s.pattern) == s {
				g.shares.Delete(s.pattern)
			}
		}
	}
	for _, s := range g.sessions.All() {
		if s.leftAt == 0 {
			s.leftAt, s.sentUpTo, s.departureUnwritten = g.env.Wall(), unknownMessage, s.stored
		}
		g.host.Later(s.advance)
	}
}

func (l *loader) load(kind, numbers string, value []byte) error {
	first, second, _ := strings.Cut(numbers, "/")
	number, _ := strconv.ParseUint(first, 10, 64)
	item, _ := strconv.ParseUint(second, 10, 64)
	l.gateway.lastNumber = max(l.gateway.lastNumber, number)
	s := l.sessions[number]
	switch {
	case kind == kindShare:
		l.loadShare(number, string(value))
	case kind == kindSession:
		var r sessionRecord
		if err := wire.DecodeFields(value, &r, sessionFields); err != nil {
			return err
		}
		s = l.sessionOf(r.client, number)
		s.stored, s.sessionState = true, r.sessionState
	case kind == kindWill:
		r := &willRecord{will: will{loaded: true}}
		if err := wire.DecodeFields(value, r, willFields); err != nil {
			return err
		}
		l.sessionOf(r.client, number).will = &r.will
	case s == nil:
		return fmt.Errorf("%w: it belongs to no session", wire.ErrMalformed)
	case kind == kindSubscription:
		return l.loadSubscription(s, item, value)
	case kind == kindReceived:
		s.received.Put(uint16(item), true)
	default:
		var e exchange
		if err := wire.DecodeFields(value, &e, exchangeFields); err != nil {
			return err
		}
		s.exchanges.Put(uint16(item), e)
	}
	return nil
}

func (l *loader) sessionOf(who client, number uint64) *session {
	if l.sessions[number] == nil {
		l.sessions[number] = l.gateway.addSession(who, number)
	}
	return l.sessions[number]
}

func (l *loader) loadShare(number uint64, pattern string) {
	s := &share{gateway: l.gateway, pattern: pattern, queue: queueName(number)}
	l.shares = append(l.shares, s)
	if number > l.newest[pattern] {
		l.newest[pattern] = number
		l.gateway.shares.Put(pattern, s)
	}
}

func (l *loader) loadSubscription(s *session, serial uint64, value []byte) error {
	sub := &subscription{serial: serial}
	if err := wire.DecodeFields(value, sub, subscriptionFields); err != nil {
		return err
	}
	sub.filter, _ = filterOf(sub.pattern) // It was checked before it was stored.
	if isShared(sub.pattern) {
		sub.share = l.gateway.shares.Get(sub.pattern)
		if sub.share == nil {
			return fmt.Errorf("%w: its share does not exist", wire.ErrMalformed)
		}
		sub.share.members++
	}
	s.subscriptions.put(sub)
	return nil
}
