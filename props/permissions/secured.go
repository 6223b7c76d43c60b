package permissions

import (
	"cmp"

	"pgregory.net/rapid"

	"example.com/tandem/model/access"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/live"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/world"
)

// Secured runs the live workloads under a broker whose rules forbid none of their
// topics, to show that proving IDs and vouching cost no guarantee.
var Secured = suite.New(suite.Definition[live.Plan]{
	Name:  "secured",
	Draw:  func(t *rapid.T) live.Plan { return live.Draw(t, message.Routing, message.Direct) },
	Check: live.Plan.Check,
	Run: func(plan live.Plan, trial *suite.Trial) *guarantee.Violation {
		// The denial keeps the scope from being seen to hold everything.
		scope := access.Scope{Allow: everything, Deny: []topic.Filter{{Pattern: "never/used"}}}
		hooks := live.Hooks{
			BrokerConfig: func(config *broker.Config) {
				config.Access = &access.Policy{Others: access.Grant{Publish: scope, Subscribe: scope}}
			},
			ClientConfig: func(_ int, config *client.Config) {
				config.ID = cmp.Or(config.ID, message.PeerID(config.Seed)) | access.KeyedBit
			},
			Program: func(_ int, program *world.Program) {
				if c, ok := program.Machine.(*client.Client); ok {
					program.Identity, program.Peer = "user", uint64(c.ID())
				}
			},
		}
		seen := live.Run(plan, trial, hooks)
		seen.Terms.Secured = true
		return guarantee.Check(seen)
	},
})
