package bench

import (
	"time"

	"golang.org/x/sys/unix"
)

// sleepUntil asks the kernel, since Go's own timers round up to a millisecond.
// It does not spin, which would take a core from what is being measured.
func sleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		spec := unix.NsecToTimespec(int64(left))
		_ = unix.Nanosleep(&spec, nil) // The loop sleeps again after a signal.
	}
}
