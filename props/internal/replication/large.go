package replication

import (
	"math/rand/v2"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/props/durability"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// LargeSuite confirms messages that each take longer than an election timeout to reach a
// follower. The links and the pieces are scaled down, so that the messages can be too.
var LargeSuite = suite.New(suite.Definition[largeMessages]{Name: "large", Draw: drawLargeMessages, Check: largeMessages.check, Run: runLargeMessages})

// KeepsItsLeader says that no message, however large, causes an election.
const KeepsItsLeader = "keeps-its-leader"

type largeMessages struct {
	Seed uint32 `json:"seed,omitempty"`
	// More is the messages after the first, and Faster the kbit/s that links have beyond the slowest.
	More   uint8 `json:"more,omitempty"`
	Faster uint8 `json:"faster,omitempty"`
}

const (
	largePadding, slowestKilobits = 60_000, 300
	largeShrink, mostLarge        = 8, 4
	largeInterval                 = 3 * suite.Second
)

func (p largeMessages) check() error { return suite.Within("more", int(p.More), mostLarge) }

func drawLargeMessages(t *rapid.T) largeMessages {
	seed := drawSeed(t)
	d := suite.Dice(rand.New(rand.NewPCG(uint64(seed), 0)).IntN)
	return largeMessages{Seed: seed, More: uint8(d(mostLarge)), Faster: uint8(d(200))}
}

func runLargeMessages(p largeMessages, trial *suite.Trial) *guarantee.Violation {
	plan := durability.Plan{Seed: p.Seed, Delay: failoverDelay, Sync: failoverSync, Shrink: largeShrink}
	for range 1 + p.More {
		plan.Steps = append(plan.Steps, durability.Step{Wait: largeInterval, Do: durability.Publish, Padding: largePadding})
	}
	plan.Steps = append(plan.Steps, durability.Step{Wait: largeInterval, Do: durability.Show})
	workload, r := start(Plan{Workload: plan}, trial)
	leader := r.Leader()
	role, lasts := leader.Member().Role(), time.Duration(len(plan.Steps))*largeInterval.Duration()
	slow := world.Link{Delay: failoverDelay.Duration(), BitsPerSecond: 1000 * (slowestKilobits + int64(p.Faster)), Queue: 1000}
	for _, b := range r.Brokers {
		if b != leader {
			r.Inject(deploy.Fault{Do: deploy.BadLink, Node: &b.Node, Link: slow}, lasts)
		}
	}
	r.during(0, lasts, func() {
		if leader.Member().Role() != role {
			trial.Failf(KeepsItsLeader, leader.Host.Name(), "%s lost the lead, with no fault but large messages", leader.Host.Name())
		}
	})
	workload.Play()
	r.finish()
	return durability.Check(workload.History())
}
