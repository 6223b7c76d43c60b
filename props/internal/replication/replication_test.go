package replication

import (
	"testing"

	"example.com/tandem/props/suite"
)

func TestSeedsPassAndReplay(t *testing.T) {
	const seeds = 40
	for _, s := range []*suite.Suite{Suite, LiveSuite, BackupSuite} {
		for seed := range uint64(seeds) {
			plan := s.Plan(seed)
			first, second := s.Run(plan, nil), s.Run(plan, nil)
			if first.Violation != nil {
				t.Errorf("%s, seed %d: %v", s.Name, seed, first.Violation)
			}
			if first.TraceHash != second.TraceHash {
				t.Errorf("%s, seed %d: two runs differ", s.Name, seed)
			}
		}
	}
}
