package props

import (
	"testing"

	"example.com/tandem/props/suite"
)

// The seeds include two that a sweep runs twice, to compare their traces.
func TestEverySuitePassesItsFirstSeeds(t *testing.T) {
	for _, s := range suite.All() {
		t.Run(s.Name, func(t *testing.T) {
			if f := (suite.Sweep{Suites: []*suite.Suite{s}, Seeds: 65}).Run(t.Context()).Failure; f != nil {
				t.Errorf("%v\nTo shrink it: go run ./cmd/tandem check --suite %s --seed %d", f.Violation, s.Name, f.Seed)
			}
		})
	}
}
