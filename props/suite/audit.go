package suite

import (
	"slices"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/world"
)

// SoundState is what a run violates when a machine fails its own audit.
const SoundState = "sound-state"

// auditInterval is the number of steps from one audit to the next. An audit costs as much
// as many steps, and what it finds seldom mends itself.
const auditInterval = 13

// audit has the machine that has just taken a step check itself, once in so many steps.
func (t *Trial) audit(p *world.Process) {
	t.steps++
	if t.steps%auditInterval != 0 {
		return
	}
	auditor, ok := p.Machine().(interface{ Audit(*machine.Audit) })
	if !ok {
		return
	}
	var a machine.Audit
	auditor.Audit(&a)
	for _, conn := range p.Conns() {
		a.Require(slices.Contains(a.Conns, conn), "every open connection belongs to some part")
	}
	if a.Broken != "" {
		t.Failf(SoundState, p.Name(), "%s breaks the invariant that %s", p.Name(), a.Broken)
	}
}
