package machine

import (
	"time"

	"example.com/tandem/model/internal/ordered"
)

// Env is what the code of a machine works in: the time of the current input,
// the queue of effects, a seeded generator and an alarm. A machine embeds its
// Env, which gives it PollEffect and Deadline. Each Part of a machine has an
// Env too, which shares everything but the alarm.
type Env struct {
	*shared
	alarm
}

// shared is the state that all the Envs of one machine have in common.
type shared struct {
	// Now is the time of the input being handled.
	Now Time
	// Resolution rounds alarms up, so that many nearby ones cost one Tick.
	Resolution time.Duration

	// Shrink is how many times Limit halves its argument. Only the simulator sets it.
	Shrink uint8

	wallAtZero int64
	effects    ordered.Ring[Effect]
	random     uint64
	dials      ConnID
	alarms     alarmHeap

	owners    ordered.Map[ConnID, Owner]
	waiters   map[uint64]Waiter
	lastToken uint64
}

// NewEnv returns the Env of a new machine, whose random numbers follow from seed.
func NewEnv(seed uint64) *Env {
	return &Env{shared: &shared{random: seed, waiters: map[uint64]Waiter{}}, alarm: alarm{at: Never}}
}

// Limit returns a size that no promise depends on, such as that of a page or a write. The
// simulator shrinks those, so that a run of a few messages reaches them all.
func (e *Env) Limit(size int) int { return max(1, size>>e.Shrink) }

// SetWall takes a Clock event.
func (e *Env) SetWall(event Event) { e.wallAtZero = event.Wall - int64(e.Now) }

// Wall returns the time of the current input as Unix nanoseconds.
func (e *Env) Wall() int64 { return e.wallAtZero + int64(e.Now) }

// HasEffects implements Machine.
func (e *Env) HasEffects() bool { return e.effects.Len() > 0 }

// PollEffect implements Machine.
func (e *Env) PollEffect() (Effect, bool) {
	if e.effects.Len() == 0 {
		return Effect{}, false
	}
	return e.effects.Pop(), true
}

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
func (e *Env) DialPeer(address string, peer uint64, secure bool, timeout time.Duration) ConnID {
	return e.dial(Effect{Address: address, Peer: peer, Secure: secure && peer != 0, Timeout: timeout})
}

func (e *Env) dial(effect Effect) ConnID {
	effect.Kind, effect.Conn = Dial, 2*e.dials+1
	e.dials++
	e.Emit(effect)
	return effect.Conn
}

// Random returns the next number of a SplitMix64 sequence.
func (e *Env) Random() uint64 {
	e.random += 0x9e3779b97f4a7c15
	z := e.random
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
