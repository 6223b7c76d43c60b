package ledger

import (
	"fmt"
	"iter"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Retained values and wills are part of the catalog, and share one pair of limits. A value is
// kept under its topic, and a will under the name of its publisher.

// Kept is a retained value or a will. It is replaced, and never changed.
type Kept struct {
	wire.Value
	// Creator is the user against whose stored bytes it counts.
	Creator Creator
	// Client is the one whose will it is.
	Client message.PeerID
}

func keptFields(c *wire.Codec, k *Kept) {
	wire.ValueFields(c, &k.Value)
	creatorFields(c, &k.Creator)
	wire.Uint(c, &k.Client)
}

// Retention ends a Publish command of format 3 that concerns retained values or wills.
type Retention struct {
	// Effects has one for each offer, or fewer if the last have none.
	Effects []Effect
	Creator Creator
	Client  message.PeerID
	// MaxValues and MaxBytes are the broker's limits. MaxUserBytes is the creator's, or zero.
	MaxValues              int
	MaxBytes, MaxUserBytes int64
	// Will, unless it is zero, is the ID of the will of Client that the command publishes.
	// The command does nothing if that will has since been withdrawn or replaced.
	Will uint64
}

// Effect is what an offer does beyond, or in place of, entering queues.
type Effect struct {
	Purpose durable.Purpose
	Retains bool
	// Ends is when a retained value expires, or zero.
	Ends WallTime
}

func retentionFields(c *wire.Codec, r *Retention) {
	if !c.More(len(r.Effects) > 0 || r.Will != 0) {
		return
	}
	wire.List(c, &r.Effects, func(c *wire.Codec, e *Effect) {
		wire.Uint(c, &e.Purpose)
		c.Bool(&e.Retains)
		wire.Uint(c, &e.Ends)
	})
	creatorFields(c, &r.Creator)
	wire.Uint(c, &r.Client)
	wire.Uint(c, &r.MaxValues)
	wire.Uint(c, &r.MaxBytes)
	wire.Uint(c, &r.MaxUserBytes)
	wire.Uint(c, &r.Will)
}

func (r *Retention) effect(position int) Effect {
	if position < len(r.Effects) {
		return r.Effects[position]
	}
	return Effect{}
}

// keptSet is the values, or the wills, by name.
type keptSet struct {
	prefix string
	ordered.Map[string, *Kept]
}

// retention is all that a ledger keeps of both kinds.
type retention struct {
	values, wills keptSet
	bytes         int64
	byCreator     map[Creator]int64
	// expiring counts the values that have an end.
	expiring int
}

func newRetention() retention {
	return retention{values: keptSet{prefix: valuePrefix}, wills: keptSet{prefix: willPrefix}, byCreator: map[Creator]int64{}}
}

func (r *retention) len() int { return r.values.Len() + r.wills.Len() }

func (r *retention) count(k *Kept, sign int) {
	if k == nil {
		return
	}
	cost := int64(sign * k.Cost())
	r.bytes += cost
	r.byCreator[k.Creator] += cost
	if r.byCreator[k.Creator] == 0 {
		delete(r.byCreator, k.Creator)
	}
	if k.Ends != 0 {
		r.expiring += sign
	}
}

// install makes k own its bytes, and replaces whatever had its name.
func (r *retention) install(set *keptSet, name string, k *Kept) {
	k.Record.Headers, k.Record.Payload = slices.Clone(k.Record.Headers), slices.Clone(k.Record.Payload)
	r.count(set.Get(name), -1)
	r.count(k, 1)
	set.Put(name, k)
}

func (r *retention) restore(set *keptSet, name, stored []byte) error {
	k := new(Kept)
	err := wire.DecodeFields(stored, k, keptFields)
	r.install(set, string(name), k)
	return err
}

// Values returns the retained values, in no particular order.
func (l *Ledger) Values() (values []*wire.Value) {
	for _, k := range l.kept.values.All() {
		values = append(values, &k.Value)
	}
	return values
}

// Wills visits the wills, in no particular order.
func (l *Ledger) Wills() iter.Seq2[string, *Kept] { return l.kept.wills.All() }

// Will returns the will that is kept under a publisher's name, or nil.
func (l *Ledger) Will(publisher string) *Kept { return l.kept.wills.Get(publisher) }

func (l *Ledger) keep(set *keptSet, name string, k *Kept) {
	l.kept.install(set, name, k)
	put(l, []byte(set.prefix+name), k, keptFields)
}

func (l *Ledger) discard(set *keptSet, name string) {
	if k := set.Get(name); k != nil {
		l.kept.count(k, -1)
		set.Delete(name)
		l.erase([]byte(set.prefix + name))
	}
}

// checkRoom returns why next cannot take the place of old, which may be nil. Whatever
// takes no more than before is let through, even under limits that have been lowered.
func (a *admission) checkRoom(old, next *Kept) error {
	l, r := a.ledger, &a.command.Retention
	growth, ownGrowth := int64(next.Cost()), int64(next.Cost())
	if old != nil {
		growth -= int64(old.Cost())
		if old.Creator == r.Creator {
			ownGrowth = growth
		}
	}
	l.updateAccounts()
	held := l.kept.byCreator[r.Creator] + l.accounts[r.Creator].bytes + a.charged[r.Creator].bytes
	switch {
	case old == nil && l.kept.len() >= r.MaxValues:
		return limitError("retained values and wills", r.MaxValues)
	case growth > 0 && l.kept.bytes+growth > r.MaxBytes:
		return fmt.Errorf("%w: retained values and wills may take %d bytes, and have %d", message.ErrLimit, r.MaxBytes, l.kept.bytes)
	case ownGrowth > 0 && r.MaxUserBytes > 0 && held+ownGrowth > r.MaxUserBytes:
		return fmt.Errorf("%w: %v may store %d bytes, and has %d", message.ErrLimit, r.Creator, r.MaxUserBytes, held)
	}
	return nil
}

func (a *admission) newKept(position int) *Kept {
	offer, r := &a.command.Offers[position], &a.command.Retention
	return &Kept{Creator: r.Creator, Value: wire.Value{
		Topic: offer.Topic, Sender: a.command.Sender, Record: offer.Record, Ends: int64(r.effect(position).Ends),
	}}
}

// carryOut is admit and accept, for an offer with any effect. It returns the ID for its receipt.
func (a *admission) carryOut(position int, outcome *Outcome) (uint64, error) {
	l, offer, effect := a.ledger, &a.command.Offers[position], a.command.Retention.effect(position)
	if effect.Purpose != durable.Send {
		return a.changeWill(position, effect.Purpose)
	}
	next, err := a.admit(position)
	var value *Kept
	if err == nil && effect.Retains && !offer.Record.Clears() {
		value = a.newKept(position)
		err = a.checkRoom(l.kept.values.Get(offer.Topic), value)
	}
	if err != nil {
		return 0, err
	}
	id := l.accept(next, position, outcome)
	accepted := &outcome.Accepted[len(outcome.Accepted)-1]
	switch {
	case value != nil:
		value.ID.Sequence, accepted.Value = id, &value.Value
		l.keep(&l.kept.values, offer.Topic, value)
	case effect.Retains:
		accepted.Clears = true
		l.discard(&l.kept.values, offer.Topic)
	}
	return id, nil
}

func (a *admission) changeWill(position int, purpose durable.Purpose) (uint64, error) {
	l, name := a.ledger, a.command.Publisher
	clear(a.charged)
	if purpose == durable.WithdrawWill {
		l.discard(&l.kept.wills, name)
		return 0, nil
	}
	will := a.newKept(position)
	if err := a.checkRoom(l.Will(name), will); err != nil {
		return 0, err
	}
	l.header.lastID++
	will.ID.Sequence, will.Client = l.header.lastID, a.command.Retention.Client
	l.keep(&l.kept.wills, name, will)
	return will.ID.Sequence, nil
}

// spendWill removes the will that a command publishes, if any. It returns false if that will is gone.
func (l *Ledger) spendWill(command *Command) bool {
	r := &command.Retention
	if r.Will == 0 {
		return true
	}
	name := PublisherName(r.Client, command.Sender)
	if will := l.Will(name); will == nil || will.ID.Sequence != r.Will {
		return false
	}
	l.discard(&l.kept.wills, name)
	return true
}

// expiredValues returns their topics.
func (l *Ledger) expiredValues(now WallTime) (names []string) {
	if l.kept.expiring == 0 {
		return nil
	}
	for name, k := range l.kept.values.All() {
		if k.Ends != 0 && k.Ends <= int64(now) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (l *Ledger) expireValues(now WallTime, outcome *Outcome) {
	outcome.Expired = l.expiredValues(now)
	for _, name := range outcome.Expired {
		l.discard(&l.kept.values, name)
	}
}
