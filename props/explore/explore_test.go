package explore

import (
	"testing"

	"example.com/tandem/props/diagram"
	"example.com/tandem/props/guarantee"
)

// grid is two counters that each go up to 99, or jump there from 2 if it has a trap.
type grid struct{ trap bool }

func (grid) Start() [2]int { return [2]int{} }

func (g grid) Next(s [2]int, into [][2]int) ([][2]int, *guarantee.Violation) {
	for i := range s {
		if next := s; next[i] < 99 {
			next[i]++
			if g.trap && next[i] == 3 {
				next[i] = 99
			}
			into = append(into, next)
		}
	}
	return into, nil
}

func (g grid) Judge([]int, *diagram.Diagram) *guarantee.Violation {
	if g.trap {
		return &guarantee.Violation{}
	}
	return nil
}

func TestEveryStateIsVisitedOnce(t *testing.T) {
	if r := Search(t.Context(), grid{}, func(int) {}); !r.Complete || r.States != 100*100 || r.Transitions != 2*99*100 || r.Depth != 198 || r.Ends != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestFailureComesWithItsPath(t *testing.T) {
	if r := Search(t.Context(), grid{trap: true}, func(int) {}); r.Violation == nil || len(r.Choices) != 6 {
		t.Errorf("got %+v", r)
	}
}
