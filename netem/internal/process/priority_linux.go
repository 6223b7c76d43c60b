package process

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Priority is how a process stands against the machine's other work. Later
// values are stronger.
type Priority int

// The priorities that Raise can reach.
const (
	Normal Priority = iota
	Raised
	RealTime
)

const raisedNiceness = -15

func (p Priority) String() string {
	return [...]string{"normal", "raised", "real-time"}[p]
}

// Raise gives a process the best priority that is permitted, so that other work
// on the machine stays out of the measurement. Among real-time processes a
// higher rank, from 1, goes first.
func Raise(id, rank int) Priority {
	switch {
	case schedule(id, unix.SchedAttr{Policy: unix.SCHED_RR, Priority: uint32(rank)}) == nil:
		return RealTime
	case schedule(id, unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: raisedNiceness}) == nil:
		return Raised
	default:
		return Normal
	}
}

// schedule applies to every thread. New threads inherit it, but one may be born
// between the listing and the change, so it lists until it finds no new one.
func schedule(id int, attributes unix.SchedAttr) error {
	done := map[int]bool{}
	for {
		threads, err := numberedEntries(fmt.Sprintf("/proc/%d/task", id))
		if err != nil {
			return err
		}
		before := len(done)
		for _, thread := range threads {
			done[thread] = true
			if err := unix.SchedSetAttr(thread, &attributes, 0); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
		if len(done) == before {
			return nil
		}
	}
}
