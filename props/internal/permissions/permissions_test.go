package permissions

import (
	"testing"

	"example.com/tandem/model/access"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/live"
	"example.com/tandem/props/suite"
)

func TestTheRulesHoldAndEveryDefenceIsTried(t *testing.T) {
	report := suite.Sweep{Suites: []*suite.Suite{Suite}, First: 1, Seeds: 150}.Run(t.Context())
	if f := report.Failure; f != nil {
		t.Fatalf("seed %d: %+v", f.Seed, f.Violation)
	}
	for _, branch := range []string{
		"link.unproven", "publisher.stranger", "publisher.trust-lapsed", "subscriber.trust-lapsed", "subscriber.forbidden-topic",
	} {
		if report.Covered[branch] == 0 {
			t.Errorf("no run reached %s", branch)
		}
	}
}

func TestLiveWorkloadsRunOnASecuredCluster(t *testing.T) {
	config := securedDeployment()
	// Simulated brokers prove no name, and members must be admins to one another.
	config.Members, config.Server.Live.Access.Users = 3, map[string]access.Grant{"": {Admin: access.Scope{Allow: everything}}}
	s := suite.New(suite.Definition[live.Plan]{
		Run: func(plan live.Plan, trial *suite.Trial) *guarantee.Violation { return live.Run(plan, trial, config) },
	})
	for seed := range uint64(10) {
		if violation := s.Run(Secured.Plan(seed), nil).Violation; violation != nil {
			t.Errorf("seed %d: %v", seed, violation)
		}
	}
}
