package suite

import (
	"encoding/json"
	"errors"
	"fmt"

	"example.com/tandem/props/diagram"
	"example.com/tandem/props/guarantee"
)

const (
	failureFormat  = "tandem-failure"
	failureVersion = 1
)

// Failure is a plan that broke a guarantee. As JSON it is the failure file.
type Failure struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Build names the program that found it.
	Build string `json:"build,omitempty"`
	Suite string `json:"suite"`
	// Seed is where the plan came from, before it was shrunk.
	Seed      uint64               `json:"seed"`
	Violation *guarantee.Violation `json:"violation"`
	TraceHash string               `json:"trace_hash"`
	Plan      json.RawMessage      `json:"plan"`
}

// Failure returns the record of a run that failed.
func (s *Suite) Failure(seed uint64, plan any, outcome Outcome) *Failure {
	data, err := json.Marshal(plan)
	if err != nil {
		panic(fmt.Sprintf("suite: a plan of %s does not survive JSON: %v", s.Name, err))
	}
	return &Failure{
		Format: failureFormat, Version: failureVersion, Suite: s.Name, Seed: seed,
		Violation: outcome.Violation, TraceHash: outcome.TraceHash, Plan: data,
	}
}

// Encode returns the failure file.
func (f *Failure) Encode() ([]byte, error) {
	data, err := json.MarshalIndent(f, "", "  ")
	return append(data, '\n'), err
}

// ErrNotFailure is a file of some other kind.
var ErrNotFailure = errors.New("not a failure file of tandem check")

// DecodeFailure reads a failure file.
func DecodeFailure(data []byte) (*Failure, error) {
	var head struct {
		Format  string
		Version int
	}
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrNotFailure, err)
	case head.Format != failureFormat:
		return nil, fmt.Errorf("%w: its format is %q", ErrNotFailure, head.Format)
	case head.Version != failureVersion:
		return nil, fmt.Errorf("the failure file has version %d, and this build reads version %d", head.Version, failureVersion)
	}
	f := &Failure{}
	if err := json.Unmarshal(data, f); err != nil {
		return nil, fmt.Errorf("the failure file is damaged: %w", err)
	}
	if f.Violation == nil || f.Plan == nil {
		return nil, errors.New("the failure file is damaged: it lacks its violation or its plan")
	}
	return f, nil
}

// Replay runs a failure's plan again. If picture is not nil, it draws the run.
func (s *Suite) Replay(f *Failure, picture *diagram.Diagram) (Outcome, error) {
	plan, err := s.decode(f.Plan)
	if err != nil {
		return Outcome{}, fmt.Errorf("the plan does not suit this build's %s suite: %w", s.Name, err)
	}
	return s.Run(plan, picture), nil
}
