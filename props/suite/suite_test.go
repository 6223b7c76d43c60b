package suite

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"example.com/tandem/model/client"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

type toyPlan struct {
	Noise   int   `json:"noise,omitempty"`
	Numbers []int `json:"numbers"`
}

func toy(run func(toyPlan, *Trial) *guarantee.Violation) *Suite {
	return New(Definition[toyPlan]{Name: "toy", Run: run, Draw: func(t *rapid.T) toyPlan {
		return toyPlan{rapid.IntRange(1, 9).Draw(t, "noise"), rapid.SliceOfN(rapid.IntRange(0, 9999), 8, 30).Draw(t, "numbers")}
	}})
}

func sweep(t *testing.T, s *Suite) *Report {
	return Sweep{Suites: []*Suite{s}, Seeds: 100}.Run(t.Context())
}

func TestFailureShrinksAndReplaysFromItsFile(t *testing.T) {
	s := toy(func(plan toyPlan, _ *Trial) *guarantee.Violation {
		if slices.ContainsFunc(plan.Numbers, func(n int) bool { return n >= 1 }) {
			panic("too large")
		}
		return nil
	})
	shrunk := s.Shrink(t.Context(), sweep(t, s).Failure)
	if string(shrunk.Plan) != `{"numbers":[1]}` {
		t.Errorf("it shrank to %s", shrunk.Plan)
	}
	file, _ := shrunk.Encode()
	read, err := DecodeFailure(file)
	if err != nil {
		t.Fatal(err)
	}
	if outcome, err := s.Replay(read, nil); err != nil || outcome.Violation == nil || outcome.Violation.Guarantee != NoPanic {
		t.Errorf("got %v, %v", outcome.Violation, err)
	}
	if _, err := DecodeFailure(bytes.Replace(file, []byte(`"version": 1`), []byte(`"version": 2`), 1)); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}

func TestSweepRunsEverySeed(t *testing.T) {
	if report := sweep(t, toy(func(toyPlan, *Trial) *guarantee.Violation { return nil })); report.Runs["toy"] != 100 || report.Failure != nil {
		t.Errorf("got %+v", report)
	}
}

func TestRunsThatDifferAreCaught(t *testing.T) {
	var runs atomic.Int64
	report := sweep(t, toy(func(_ toyPlan, trial *Trial) *guarantee.Violation {
		trial.SetTraceHash(strings.Repeat("x", int(runs.Add(1))))
		return nil
	}))
	if report.Failure == nil || report.Failure.Violation.Guarantee != Deterministic {
		t.Errorf("got %+v", report)
	}
}

func TestShrinkingGivesUpARunThatNeverEnds(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	s := toy(func(plan toyPlan, trial *Trial) *guarantee.Violation {
		if len(plan.Numbers) >= 8 {
			panic("too long")
		}
		stop()
		w := trial.Deploy(deploy.DefaultConfig())
		idle, err := client.New(client.DefaultConfig("tcp://nowhere:1"))
		if err != nil {
			t.Fatal(err)
		}
		w.AddHost("host", world.Link{}).Start(world.Program{Machine: idle})
		w.Run(math.MaxInt64)
		return nil
	})
	if shrunk := s.Shrink(ctx, sweep(t, s).Failure); shrunk.Violation.Guarantee != NoPanic || ctx.Err() == nil {
		t.Errorf("got %v", shrunk.Violation)
	}
}
