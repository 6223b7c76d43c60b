package durability

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/props/durability/reference"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/deploy"
)

// The faults that strike a client or its way to the brokers, and those that strike a broker.
var (
	clientFaults = []deploy.Action{"kill-client", "pause-client", "cut-client", deploy.Reset}
	brokerFaults = []deploy.Action{
		deploy.Crash, "power-loss", "pause-broker", deploy.FailSync, deploy.LowDisk, deploy.FullDisk, deploy.TightDisk,
		deploy.HungDisk, deploy.SlowDisk, deploy.OSError,
	}
	// checkFaults strike a broker too, and are drawn only for plans that have schemas.
	checkFaults   = []deploy.Action{deploy.SlowCheck, deploy.FailCheck, deploy.CostlyCheck}
	generalFaults = slices.Concat(clientFaults, brokerFaults)
	faults        = slices.Concat(generalFaults, checkFaults)
)

// aliases holds the faults for which this suite's failure files have names of their own.
var aliases = map[deploy.Action]deploy.Action{
	"kill-client": deploy.Crash, "pause-client": deploy.Pause, "cut-client": deploy.Partition,
	"power-loss": deploy.PowerOff, "pause-broker": deploy.Pause,
}

func (r *Workload) inject(step *Step) {
	fault, lasts := deploy.Fault{Do: cmp.Or(aliases[step.Do], step.Do), Node: r.nodes[int(step.Node)%clients]}, step.For.Duration()
	if !slices.Contains(clientFaults, step.Do) {
		fault.Node = &r.Brokers[int(step.Node)%len(r.Brokers)].Node
	}
	if fault.Do == deploy.SlowDisk {
		fault.Delay = lasts / 8
	}
	if fault.Do == deploy.Partition {
		r.heldUntil = max(r.heldUntil, r.Now()+2*lasts+time.Second)
	}
	r.calmAt = max(r.calmAt, r.Now()+lasts)
	r.Inject(fault, lasts)
}

// disturbance is a time in which a fault may delay or break a node's connections.
type disturbance struct {
	history.Span
	node *deploy.Node
}

// Inject is the deployment's, and also notes the fault for the checkers.
func (r *Workload) Inject(fault deploy.Fault, lasts time.Duration) {
	// TCP's waits double during a cut, and a silent connection lasts for a lease.
	after := time.Second
	if !slices.Contains([]deploy.Action{deploy.Pause, deploy.Reset, deploy.FailSync, deploy.LowDisk, deploy.FullDisk}, fault.Do) {
		after += lasts + r.Config.Server.Live.Terms.Lease
	}
	r.disturbances = append(r.disturbances, disturbance{history.Span{Begin: r.Now(), End: r.Now() + lasts + after}, fault.Node})
	r.Deployment.Inject(fault, lasts)
}

// termThrough returns the term that served from one time to another with no successor, or nil.
func (r *Workload) termThrough(from, to time.Duration) *reference.Period {
	for _, term := range slices.Backward(r.referee.Terms) {
		if term.Began <= to {
			if term.Began <= from && term.Ended > to {
				return term
			}
			break
		}
	}
	return nil
}

// disturbed reports whether a fault or a change of leader may have come between a client
// and the queues, at some time from one to another.
func (a *app) disturbed(from, to time.Duration) bool {
	r := a.run
	return r.termThrough(from-time.Second, to) == nil && (len(r.referee.Terms) != 1 || r.termThrough(from, to) == nil) ||
		slices.ContainsFunc(r.disturbances, func(d disturbance) bool {
			return d.Begin <= to && d.End >= from && (d.node == a.node || !slices.Contains(r.nodes, d.node))
		})
}
