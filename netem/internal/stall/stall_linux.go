// Package stall detects pauses of the machine itself, which a virtual machine has
// when its host takes a core away. It sees no latencies, so setting a run aside
// for a stall cannot favour a prediction.
package stall

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"example.com/tandem/netem/internal/process"
)

// period is long enough for the watch to cost the hosts next to nothing. A
// stall is seen as up to this much shorter than it was.
const period = 20 * time.Millisecond

// Serve is the watching process, which needs the highest priority. It says that it
// is ready, and then answers each request from its parent with the longest stall
// since the previous request.
func Serve(parent *process.Channel) error {
	var cores unix.CPUSet
	if err := unix.SchedGetaffinity(0, &cores); err != nil {
		return fmt.Errorf("list the cores: %w", err)
	}
	var longest atomic.Int64
	for core, left := 0, cores.Count(); left > 0; core++ {
		if cores.IsSet(core) {
			go watch(core, &longest)
			left--
		}
	}
	err := parent.Send(process.Ready{})
	for err == nil && parent.Receive(&process.Ready{}) == nil {
		err = parent.Send(time.Duration(longest.Swap(0)))
	}
	return err
}

// watch sleeps on one core again and again, and notes how late it wakes.
func watch(core int, longest *atomic.Int64) {
	runtime.LockOSThread()
	var only unix.CPUSet
	only.Set(core)
	_ = unix.SchedSetaffinity(0, &only) // An unpinned thread still sees a stall of the whole machine.
	sleep := unix.NsecToTimespec(int64(period))
	for woke := time.Now(); ; {
		_ = unix.Nanosleep(&sleep, nil) // A signal only ends the sleep early.
		slept := woke
		woke = time.Now()
		late := int64(woke.Sub(slept) - period)
		for known := longest.Load(); late > known && !longest.CompareAndSwap(known, late); {
			known = longest.Load()
		}
	}
}
