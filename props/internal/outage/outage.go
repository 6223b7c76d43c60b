// Package outage has the faults of the suites whose clients reach a gateway. Gateways run on the
// broker that serves, so a fault is aimed relative to that one.
package outage

import (
	"cmp"

	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Blackout is a loss of power on every broker at once.
const Blackout deploy.Action = "blackout"

// Fault is one entry of a plan.
type Fault struct {
	Do deploy.Action `json:"do"`
	At suite.Micros  `json:"at,omitempty"`
	// Member counts from the leader.
	Member uint         `json:"member,omitempty"`
	For    suite.Micros `json:"for,omitempty"`
}

// Strike begins the fault now.
func (f Fault) Strike(d *deploy.Deployment, trial *suite.Trial) {
	b := suite.At(d.Brokers, uint(cmp.Or(Server(d), d.Brokers[0]).Index)+f.Member%3)
	trial.Notef(b.Host.Name(), "%s", f.Do)
	if f.Do != Blackout {
		d.Inject(deploy.Fault{Do: f.Do, Node: &b.Node, Delay: f.For.Duration() / 4}, f.For.Duration())
		return
	}
	for _, b := range d.Brokers {
		d.Inject(deploy.Fault{Do: deploy.PowerOff, Node: &b.Node}, f.For.Duration())
	}
}

// Server returns the broker that has the gateways, or nil.
func Server(d *deploy.Deployment) *deploy.Broker {
	b := d.Brokers[0]
	if len(d.Brokers) > 1 {
		b = d.Leader()
	}
	if b == nil || !b.Running() || !b.Server.Leading() || b.Server.Queues().Catalog() == nil {
		return nil
	}
	return b
}
