package role

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// spinTime is how long before its time a pacer wakes. It covers the kernel's
// delay in waking an idle core, and the rest is spent spinning.
const spinTime = 100 * time.Microsecond

// pacer waits to within microseconds. Go's own timers round up to a
// millisecond, and a sleeping system call would hold up the client's
// goroutines; a timerfd in Go's poller does neither.
type pacer struct {
	descriptor int
	timer      *os.File
}

func newPacer() (*pacer, error) {
	descriptor, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make a timer: %w", err)
	}
	return &pacer{descriptor, os.NewFile(uintptr(descriptor), "timer")}, nil
}

// until returns at the given time, and never before.
func (p *pacer) until(due time.Time) error {
	if sleep := time.Until(due) - spinTime; sleep > 0 {
		if err := unix.TimerfdSettime(p.descriptor, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(sleep))}, nil); err != nil {
			return fmt.Errorf("set a timer: %w", err)
		}
		var expirations [8]byte
		if _, err := p.timer.Read(expirations[:]); err != nil {
			return fmt.Errorf("wait for a timer: %w", err)
		}
	}
	for time.Now().Before(due) {
		continue
	}
	return nil
}
