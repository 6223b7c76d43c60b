package machine

import (
	"time"

	"example.com/tandem/model/internal/ordered"
)

// Env is what all the parts of one machine share: the time of the current
// input, the queue of effects, one alarm and a seeded generator. A machine
// embeds it, which gives it PollEffect and Deadline.
type Env struct {
	// Now is the time of the input being handled.
	Now Time
	// Resolution rounds alarms up, so that many nearby ones cost one Tick.
	Resolution time.Duration

	effects ordered.Ring[Effect]
	alarm   Time
	random  uint64
	dials   ConnID
}

// NewEnv returns an Env whose random numbers follow from seed.
func NewEnv(seed uint64) *Env { return &Env{alarm: Never, random: seed} }

// PollEffect implements Machine.
func (e *Env) PollEffect() (Effect, bool) {
	if e.effects.Len() == 0 {
		return Effect{}, false
	}
	return e.effects.Pop(), true
}

// Deadline implements Machine.
func (e *Env) Deadline() Time { return e.alarm }

// Emit queues an effect.
func (e *Env) Emit(effect Effect) { e.effects.Push(effect) }

// Notify queues a Notify effect.
func (e *Env) Notify(token uint64) { e.Emit(Effect{Kind: Notify, Token: token}) }

// Log queues a Log effect. Attrs are keys and values in turn.
func (e *Env) Log(level Level, text string, attrs ...string) {
	e.Emit(Effect{Kind: Log, Level: level, Text: text, Attrs: attrs})
}

// Cover records that a rare branch was taken. The name must be a literal: the
// list of all names is read from the source.
func (e *Env) Cover(name string) { e.Emit(Effect{Kind: Covered, Text: name}) }

// Dial queues a Dial effect and returns the new connection's name.
func (e *Env) Dial(port Port, address string) ConnID {
	return e.dial(Effect{Port: port, Address: address})
}

// DialPeer is Dial for a native link to a client or, if peer is zero, a broker.
func (e *Env) DialPeer(address string, peer uint64, secure bool) ConnID {
	return e.dial(Effect{Address: address, Peer: peer, Secure: secure && peer != 0})
}

func (e *Env) dial(effect Effect) ConnID {
	effect.Kind, effect.Conn = Dial, 2*e.dials+1
	e.dials++
	e.Emit(effect)
	return effect.Conn
}

// WakeAt asks for a Tick at or after t.
func (e *Env) WakeAt(t Time) {
	if t >= e.alarm {
		return
	}
	if grid := Time(e.Resolution); grid > 0 && t > e.Now {
		t += (grid - t%grid) % grid
	}
	e.alarm = min(e.alarm, t)
}

// Due reports whether t has come, and asks for a Tick then if it has not.
// There are no timers to cancel: a machine answers a Tick by calling
// ClearAlarm and then asking Due of every deadline that it still has.
func (e *Env) Due(t Time) bool {
	if t <= e.Now {
		return true
	}
	e.WakeAt(t)
	return false
}

// ClearAlarm forgets the Ticks asked for so far.
func (e *Env) ClearAlarm() { e.alarm = Never }

// Random returns the next number of a SplitMix64 sequence.
func (e *Env) Random() uint64 {
	e.random += 0x9e3779b97f4a7c15
	z := e.random
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
