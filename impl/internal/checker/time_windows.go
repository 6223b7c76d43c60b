package checker

import (
	"time"

	"golang.org/x/sys/windows"
)

// processorTime returns what this process has used so far.
func processorTime() time.Duration {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) // It fails only for bad arguments.
	ticks := (int64(kernel.HighDateTime)+int64(user.HighDateTime))<<32 + int64(kernel.LowDateTime) + int64(user.LowDateTime)
	return time.Duration(ticks) * 100 * time.Nanosecond
}
