package cpu

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/tandem/sim/internal/agenda"
)

// schedule gives three threads 100 ns of work each, and returns when each ends it.
func schedule(count int, interrupt bool) string {
	var clock agenda.Agenda
	var log []string
	cores := NewCores(&clock, count)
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
