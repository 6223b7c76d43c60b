package cpu

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/sim/internal/agenda"
)

// schedule gives three threads 100 ns of work each, and returns when each ends it.
func schedule(count int, interrupt bool) string {
	var clock agenda.Agenda
	var log []string
	cores := NewCores(&clock, count, Unevenness{}, nil)
	note := func(name string) agenda.Func {
		return func() { log = append(log, fmt.Sprint(name, int(clock.Now()))) }
	}
	for _, name := range []string{"a", "b", "c"} {
		cores.NewThread(Costs{Wake: 20, Resume: 3, Suspend: 5}, false).Post(100, note(name))
	}
	if interrupt {
		clock.At(10, agenda.Func(func() { cores.NewThread(Costs{}, true).Post(7, note("urgent")) }))
	}
	for clock.Step(time.Second) {
	}
	return strings.Join(log, " ")
}

func TestThreadsQueueForCores(t *testing.T) {
	for _, c := range []struct {
		cores     int
		interrupt bool
		want      string
	}{
		{3, false, "a123 b123 c123"},
		{2, false, "a123 b123 c231"},
		{1, false, "a123 b231 c339"},
		{1, true, "urgent17 a130 b238 c346"},
		{4, true, "urgent17 a123 b123 c123"},
	} {
		if got := schedule(c.cores, c.interrupt); got != c.want {
			t.Errorf("on %d cores: got %s, want %s", c.cores, got, c.want)
		}
	}
}

func TestVariationKeepsTheMedianAndAddsATail(t *testing.T) {
	m := speed{Unevenness: Unevenness{Variation: 300}, random: rand.New(rand.NewPCG(1, 1))}
	var costs []time.Duration
	for i := range 10_000 {
		costs = append(costs, m.stretch(time.Duration(i)*speedPeriod, 1000))
	}
	slices.Sort(costs)
	// An exponential's 99th percentile is 3.9 means beyond its median.
	if p50, p99 := costs[5000], costs[9900]; p50 < 980 || p50 > 1020 || p99 < 2050 || p99 > 2300 {
		t.Errorf("p50 %d, p99 %d", p50, p99)
	}
}

func TestEachThreadPaysOnceForEachChill(t *testing.T) {
	m := speed{Unevenness: Unevenness{Chill: time.Millisecond, ChillEvery: time.Second}, random: rand.New(rand.NewPCG(1, 1))}
	var seen, paid [2]int
	for now := time.Duration(0); now <= 10*time.Second; now += time.Millisecond {
		for i := range seen {
			if m.warmUp(now, &seen[i]) > 0 {
				paid[i]++
			}
		}
	}
	if paid != [2]int{10, 10} {
		t.Errorf("paid %v times", paid)
	}
}

func TestAShortWaitForACoreDoesNotSkipTheWakeUp(t *testing.T) {
	var clock agenda.Agenda
	var ran time.Duration
	cores := NewCores(&clock, 1, Unevenness{}, nil)
	cores.NewThread(Costs{}, true).Post(7, nil)
	cores.NewThread(Costs{Wake: 20}, false).Post(0, agenda.Func(func() { ran = clock.Now() }))
	for clock.Step(time.Second) {
	}
	if ran != 20 {
		t.Errorf("ran at %d", ran)
	}
}
