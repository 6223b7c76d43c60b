// Package bubble runs ordinary Go code on a simulated clock, in an order that follows
// from a seed. The clock is that of testing/synctest, whose word for such a group of
// goroutines is a bubble. The order comes from a Scheduler.
package bubble

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const (
	// A bubble is given up on when stuckSamples in a row, sampleInterval apart
	// in real time, have found it stuck.
	sampleInterval = time.Second
	stuckSamples   = 3
	maxDumpBytes   = 16 << 20
)

// Run calls body in a new bubble. Goroutines that body leaves blocked stay so for ever.
// If body ends by runtime.Goexit, as t.Fatal does, so does the caller.
//
// The bubble's clock stands still while a goroutine waits for a mutex or for a channel from
// outside. If that lasts, Run abandons the bubble and returns an error with those goroutines' stacks.
func Run(t *testing.T, seed uint64, body func(*Scheduler)) error {
	var scheduler atomic.Pointer[Scheduler]
	var returned atomic.Bool
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer func() {
			if returned.Load() {
				_ = recover() // synctest panics at goroutines that are left blocked.
			}
		}()
		synctest.Test(t, func(*testing.T) {
			done := make(chan struct{})
			go func() { // synctest does not let its own goroutine end by Goexit.
				defer close(done)
				scheduler.Store(newScheduler(seed))
				body(scheduler.Load())
				returned.Store(true)
			}()
			<-done
		})
	}()
	if err := watch(&scheduler, ended); err != nil {
		return err
	}
	if !returned.Load() {
		runtime.Goexit()
	}
	return nil
}

func watch(scheduler *atomic.Pointer[Scheduler], ended <-chan struct{}) error {
	var seen uint64
	for samples := 0; ; {
		select {
		case <-ended:
			return nil
		case <-time.After(sampleInterval):
		}
		s := scheduler.Load()
		if s == nil {
			continue
		}
		var stacks []string
		if steps := s.steps.Load(); steps != seen {
			seen = steps
		} else if s.inUse.Load() {
			stacks = stuckGoroutines(s.owner.bubble)
		}
		samples++
		if len(stacks) == 0 {
			samples = 0
		} else if samples == stuckSamples {
			return fmt.Errorf("simulated time cannot pass while a goroutine waits for a mutex, or for a channel made outside the run; "+
				"a lock that is held across a call of the client or a sleep must be a channel\n%s", strings.Join(stacks, "\n\n"))
		}
	}
}

// stuckGoroutines returns the stacks of the bubble's goroutines that wait in a way that
// synctest does not count as blocked, or nil if any goroutine there can still run.
func stuckGoroutines(bubble string) (stacks []string) {
	dump := make([]byte, maxDumpBytes)
	for stack := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
		g := parseHeader(stack)
		waits := func(prefix string) bool { return strings.HasPrefix(g.state, prefix) }
		switch {
		case g.bubble != bubble || strings.Contains(g.state, "(durable)"):
		case slices.ContainsFunc([]string{"sync.", "chan ", "select"}, waits):
			stacks = append(stacks, stack)
		default:
			return nil
		}
	}
	return stacks
}

// goroutine is what the first line of a stack trace says. Go has no other way to tell goroutines apart.
type goroutine struct{ id, state, bubble string }

// parseHeader reads a line such as "goroutine 7 [select (durable), synctest bubble 2]:".
func parseHeader(stack string) (g goroutine) {
	line, _, _ := strings.Cut(stack, "]")
	g.id, line, _ = strings.Cut(strings.TrimPrefix(line, "goroutine "), " ")
	_, line, _ = strings.Cut(line, "[")
	g.state, line, _ = strings.Cut(line, ", synctest bubble ")
	g.bubble, _, _ = strings.Cut(line, " ")
	return g
}

func currentGoroutine() goroutine {
	var start [128]byte
	return parseHeader(string(start[:runtime.Stack(start[:], false)]))
}
