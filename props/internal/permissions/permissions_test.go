package permissions

import (
	"testing"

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
