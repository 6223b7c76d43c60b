package machine

import (
	"slices"
	"testing"
)

// sleeper is a part that notes its Ticks, and may ask for another.
type sleeper struct {
	env   *Env
	name  int
	ticks *[]int
	again Time
}

func (s *sleeper) Tick() {
	*s.ticks = append(*s.ticks, s.name)
	s.env.WakeAt(s.again)
}

func addSleeper(parent *Env, name int, at Time, ticks *[]int) *sleeper {
	s := &sleeper{name: name, ticks: ticks, again: Never}
	s.env = parent.NewPart(s)
	s.env.WakeAt(at)
	return s
}

func tick(env *Env, now Time) {
	env.Now = now
	env.TickParts()
}

func TestATickReachesOnlyThePartsThatAreDue(t *testing.T) {
	env, ticks := NewEnv(0), new([]int)
	var parts []*sleeper
	for i := range 1000 {
		parts = append(parts, addSleeper(env, i, Time(2000-i), ticks))
	}
	parts[7].env.WakeAt(5)
	parts[999].env.WakeAt(3000) // A later wish does not put off an earlier one.
	parts[998].env.ClearAlarm()
	if env.Deadline() != 5 {
		t.Errorf("the deadline is %d", env.Deadline())
	}
	tick(env, 1003)
	if want := []int{7, 999, 997}; !slices.Equal(*ticks, want) || env.Deadline() != 1004 {
		t.Errorf("ticked %v, want %v; the next deadline is %d", *ticks, want, env.Deadline())
	}
}

func TestAPartThatAsksAgainAtOnceWaitsForTheNextTick(t *testing.T) {
	env, ticks := NewEnv(0), new([]int)
	addSleeper(env, 1, 10, ticks).again = 10
	tick(env, 10)
	if len(*ticks) != 1 || env.Deadline() != 10 {
		t.Errorf("ticked %v, and the deadline is %d", *ticks, env.Deadline())
	}
}

func TestRetiringAPartEndsTheTicksOfAllWithinIt(t *testing.T) {
	env, ticks := NewEnv(0), new([]int)
	outer := addSleeper(env, 1, 10, ticks)
	addSleeper(outer.env, 2, 10, ticks)
	addSleeper(env, 3, 10, ticks)
	outer.env.Retire()
	outer.env.WakeAt(20)
	tick(env, 20)
	if !slices.Equal(*ticks, []int{3}) || env.Deadline() != Never {
		t.Errorf("ticked %v, and the deadline is %d", *ticks, env.Deadline())
	}
}
