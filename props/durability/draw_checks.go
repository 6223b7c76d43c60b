package durability

import (
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// declareSchema returns the steps that give a topic a schema. In some plans they are part of
// an episode that chance seldom arranges: plain messages cross the topic's declaration, and a
// connection breaks while its messages wait for slow checks.
func (d *drawer) declareSchema(plan *Plan) []Step {
	create, declare := Step{Do: Catalog, Schema: d.below(3)}, Step{Do: Catalog, Operation: 1, All: d.OneIn(2), Wait: d.UpTo(d.maxWait)}
	if d.OneIn(2) {
		return []Step{create, declare}
	}
	const settled = 200 * suite.Millisecond
	publish := func(plain bool, wait suite.Micros) Step {
		return Step{Do: Publish, Node: 1, All: declare.All, Plain: plain, Wait: wait, More: d.below(6), Payload: suite.Pick(d.Dice, 1, d.below(5))}
	}
	slow := Step{Do: deploy.SlowCheck, Node: d.below(clients), Wait: settled, For: settled + d.UpTo(suite.Second)}
	steps := []Step{create, publish(true, 0), slow, declare}
	for range d.Dice(4) {
		steps = append(steps, publish(true, d.UpTo(plan.Sync+plan.Delay)))
	}
	return append(steps, publish(false, d.UpTo(settled)), Step{Do: deploy.Reset, Node: 1, Wait: d.UpTo(10*suite.Millisecond, settled)})
}
