package deploy

import (
	"slices"
	"time"

	"example.com/tandem/model/machine"
)

// The faults of a broker's schema checks.
const (
	SlowCheck   Action = "slow-check"   // A brief check may be deferred, and any other lasts until the fault ends.
	FailCheck   Action = "fail-check"   // Some checks cannot be made.
	CostlyCheck Action = "costly-check" // Some checks go over their limits.
)

// checker is the state of the faults that strike one broker's checks.
type checker struct {
	faults []Action
	// stalled is what to do when no SlowCheck is left.
	stalled []func()
}

func (d *Deployment) beginAtChecker(fault Action, b *Broker) (end func()) {
	d.TraceFault(nil, string(fault)+" at "+b.Host.Name())
	c := &b.checker
	c.faults = append(c.faults, fault)
	return func() {
		at := slices.Index(c.faults, fault)
		c.faults = slices.Delete(c.faults, at, at+1)
		if !slices.Contains(c.faults, SlowCheck) {
			for _, resume := range c.stalled {
				resume()
			}
			c.stalled = nil
		}
	}
}

// check answers a Check effect after a random latency, and sometimes for only some payloads.
func (b *Broker) check(effect machine.Effect) {
	d, c, process, request := b.deployment, &b.checker, b.Process, *effect.Check
	oneIn := func(n int) bool { return d.Rand().IntN(n) == 0 }
	if len(request.Payloads) > 1 && oneIn(4) {
		request.Payloads = request.Payloads[:1+d.Rand().IntN(len(request.Payloads))]
	}
	verdicts, slow := d.Config.Check(&request), slices.Contains(c.faults, SlowCheck)
	last := &verdicts[len(verdicts)-1]
	switch {
	case slow && request.Brief && oneIn(2):
		*last, slow = machine.Verdict{Outcome: machine.Deferred}, false
	case slices.Contains(c.faults, FailCheck) && oneIn(2):
		*last = machine.Verdict{Outcome: machine.Failed, Cause: "the checker cannot be started"}
	case slices.Contains(c.faults, CostlyCheck) && oneIn(2):
		*last = machine.Verdict{Outcome: machine.OverLimit, Cause: "it takes too long"}
	}
	answer := func() {
		process.After(d.UpTo((d.Config.SyncTime / 4).Truncate(time.Microsecond)), func() {
			process.Handle(machine.Event{Kind: machine.Checked, Token: effect.Token, Check: &machine.CheckResult{Verdicts: verdicts}})
		})
	}
	if slow {
		c.stalled = append(c.stalled, answer)
	} else {
		answer()
	}
}
