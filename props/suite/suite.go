// Package suite turns a generator of plans and a way to run one into a sweep
// over seeds, with shrinking, failure files and replay.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package suite

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"example.com/tandem/props/diagram"
	"example.com/tandem/props/guarantee"
)

// Definition is a kind of simulated run. Its plan, P, is an explicit value that
// survives JSON and decides the whole run.
//
// A failing plan shrinks by losing elements and fields and by having its numbers
// lowered. So Run should make sense of any such plan: zero stands for the simplest
// choice, and an index is taken modulo whatever there is.
type Definition[P any] struct {
	Name string
	// Draw is nil for a suite that only replays plans found some other way.
	Draw func(*rapid.T) P
	// Check, if set, refuses a plan that Run cannot take. Files may hold anything.
	Check func(P) error
	// Run returns the first violation, or nil. It is called from many goroutines.
	Run func(P, *Trial) *guarantee.Violation
}

// Suite is a Definition whose type of plan is hidden.
type Suite struct {
	Name   string
	draw   func(*rapid.T) any
	decode func([]byte) (any, error)
	run    func(any, *Trial) *guarantee.Violation
}

// New returns the suite that d defines.
func New[P any](d Definition[P]) *Suite {
	s := &Suite{
		Name: d.Name,
		run:  func(plan any, trial *Trial) *guarantee.Violation { return d.Run(plan.(P), trial) },
		decode: func(data []byte) (any, error) {
			var plan P
			decoder := json.NewDecoder(bytes.NewReader(data))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&plan); err != nil || d.Check == nil {
				return plan, err
			}
			return plan, d.Check(plan)
		},
	}
	if d.Draw != nil {
		s.draw = func(t *rapid.T) any { return d.Draw(t) }
	}
	return s
}

var registered []*Suite

// Register adds suites to those that `tandem check` runs. Call it from init.
func Register(suites ...*Suite) {
	registered = append(registered, suites...)
	slices.SortFunc(registered, func(x, y *Suite) int { return cmp.Compare(x.Name, y.Name) })
}

// All returns the registered suites that have seeds to sweep, by name.
func All() []*Suite {
	return slices.DeleteFunc(slices.Clone(registered), func(s *Suite) bool { return s.draw == nil })
}

// Names returns their names.
func Names() (names []string) {
	for _, s := range All() {
		names = append(names, s.Name)
	}
	return names
}

// Find returns the registered suite of that name.
func Find(name string) (*Suite, error) {
	if i := slices.IndexFunc(registered, func(s *Suite) bool { return s.Name == name }); i >= 0 {
		return registered[i], nil
	}
	return nil, fmt.Errorf("no suite is called %q; there are: %s", name, strings.Join(Names(), ", "))
}

// Plan returns the plan that a seed stands for.
func (s *Suite) Plan(seed uint64) any { return rapid.Custom(s.draw).Example(int(seed)) }

// Property is the suite as a property for rapid.Check.
func (s *Suite) Property(t *rapid.T) {
	if violation := s.Run(rapid.Custom(s.draw).Draw(t, "plan"), nil).Violation; violation != nil {
		t.Fatal(violation)
	}
}

// Run runs one plan. If picture is not nil, the run is drawn on it.
func (s *Suite) Run(plan any, picture *diagram.Diagram) Outcome {
	return s.try(plan, &Trial{picture: picture})
}

func (s *Suite) try(plan any, trial *Trial) Outcome {
	trial.Tally = guarantee.Tally{}
	return trial.outcome(trial.protect(func() *guarantee.Violation { return s.run(plan, trial) }))
}
