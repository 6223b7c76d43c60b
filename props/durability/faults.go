package durability

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/sim/deploy"
)

// The faults that strike a client or its way to the brokers, and those that strike a broker.
var (
	clientFaults = []deploy.Action{"kill-client", "pause-client", "cut-client", deploy.Reset}
	brokerFaults = []deploy.Action{deploy.Crash, "power-loss", "pause-broker", deploy.FailSync, deploy.LowDisk, deploy.FullDisk}
	faults       = slices.Concat(clientFaults, brokerFaults)
)

// aliases holds the faults for which this suite's failure files have names of their own.
var aliases = map[deploy.Action]deploy.Action{
	"kill-client": deploy.Crash, "pause-client": deploy.Pause, "cut-client": deploy.Partition,
	"power-loss": deploy.PowerOff, "pause-broker": deploy.Pause,
}

func (r *Workload) inject(step *Step) {
	fault, lasts := deploy.Fault{Do: cmp.Or(aliases[step.Do], step.Do), Node: r.nodes[int(step.Node)%clients]}, step.For.Duration()
	if slices.Contains(brokerFaults, step.Do) {
		fault.Node = &r.Brokers[int(step.Node)%len(r.Brokers)].Node
	}
	if fault.Do == deploy.Partition {
		r.heldUntil = max(r.heldUntil, r.Now()+2*lasts+time.Second)
	}
	r.history.Troubled, r.calmAt = true, max(r.calmAt, r.Now()+lasts)
	r.Inject(fault, lasts)
}
