package role

import (
	"sync/atomic"
	"time"

	"example.com/tandem/sim/scenario"
)

// drifting is a process whose clock follows a scenario's faults. The process has their
// times, so one that is paused drifts all the same.
type drifting struct {
	faults []scenario.Fault
	// zero is nil until the scenario's time 0 is known.
	zero atomic.Pointer[time.Time]
}

// gained implements driver.Drift.
func (d *drifting) gained() time.Duration {
	if zero := d.zero.Load(); zero != nil {
		return gainedBy(time.Since(*zero), d.faults)
	}
	return 0
}

// begin sets time 0. It goes by the monotonic clock from then on.
func (d *drifting) begin(zero time.Time) {
	d.zero.Store(new(time.Now().Add(time.Until(zero))))
}

// gainedBy adds up the drifts, as far as a time in the scenario.
func gainedBy(now time.Duration, faults []scenario.Fault) (gained time.Duration) {
	for _, fault := range faults {
		lasted := max(now-fault.At, 0)
		if fault.For > 0 {
			lasted = min(lasted, fault.For)
		}
		gained += time.Duration(float64(lasted) * fault.Drift)
	}
	return gained
}
