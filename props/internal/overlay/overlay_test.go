package overlay

import (
	"testing"

	"example.com/tandem/props/suite"
)

func TestSuitesPass(t *testing.T) {
	for _, s := range []*suite.Suite{LiveSuite, RingSuite} {
		for seed := range uint64(50) {
			if violation := s.Run(s.Plan(seed), nil).Violation; violation != nil {
				t.Errorf("seed %d of %s: %v", seed, s.Name, violation)
			}
		}
	}
}

func TestAThousandNodes(t *testing.T) {
	plan := Plan{Nodes: 998, Delay: 100, Steps: []Step{{Do: Start, Number: 9}, {Wait: 500, Do: Leave, Node: 7}, {Do: Join}}}
	if violation := RingSuite.Run(plan, nil).Violation; violation != nil {
		t.Fatal(violation)
	}
}
