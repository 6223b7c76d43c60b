package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	_ "example.com/tandem/props" // registers the suites
	"example.com/tandem/props/suite"
)

const (
	checkDefaultSeeds = 1000
	checkShrinkTime   = 15 * time.Second
	// checkGCPercent trades some megabytes for speed: a run's heap is tiny and
	// all garbage.
	checkGCPercent = 1600
)

type checkOptions struct {
	seeds, seed uint64
	duration    time.Duration
	suites      []string
	out         string
	asJSON      bool
}

func init() { addCommand(newCheckCommand) }

func newCheckCommand() *cobra.Command {
	var o checkOptions
	command := &cobra.Command{
		Use:   "check",
		Short: "Hunt for a run that breaks a guarantee",
		Long: `Run the real protocol code through simulated workloads and faults, on every
core, and check the guarantees against what the clients saw.

A failure is shrunk and written to a file for "tandem replay". The exit status is
0 if nothing was found, 1 for a failure, and 3 if the check could not finish.`,
		Example: `  tandem check
  tandem check --for 10m
  tandem check --suite live --seed 4711`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command) },
	}
	flags := command.Flags()
	flags.Uint64Var(&o.seeds, "seeds", checkDefaultSeeds, "run this `number` of seeds in each suite")
	flags.DurationVar(&o.duration, "for", 0, "run seeds until this `time` is up")
	flags.Uint64Var(&o.seed, "seed", 0, "start at this `seed` and not a random one; alone, run only it")
	flags.StringSliceVar(&o.suites, "suite", nil, "run only these `names`: "+strings.Join(suite.Names(), ", "))
	flags.StringVar(&o.out, "out", ".", "write a failure's files to this `directory`")
	flags.BoolVar(&o.asJSON, "json", false, "print one JSON object")
	command.MarkFlagsMutuallyExclusive("seeds", "for")
	return command
}

func (o *checkOptions) run(command *cobra.Command) error {
	defer debug.SetGCPercent(debug.SetGCPercent(checkGCPercent))
	began := time.Now()
	result, err := o.sweep(command)
	if err != nil {
		return err
	}
	result.Seconds = time.Since(began).Seconds()
	return o.conclude(command, result)
}

func (o *checkOptions) plan(command *cobra.Command) (suite.Sweep, error) {
	given := command.Flags().Changed
	sweep := suite.Sweep{First: o.seed, Seeds: o.seeds}
	switch {
	case o.seeds == 0:
		return sweep, badInputf("--seeds must be 1 or more")
	case given("for") && o.duration <= 0:
		return sweep, badInputf("--for must be positive")
	case given("for"):
		sweep.Seeds = math.MaxUint64
	case given("seed") && !given("seeds"):
		sweep.Seeds = 1
	}
	if !given("seed") {
		sweep.First = rand.Uint64N(1_000_000_000)
	}
	for _, name := range o.suites {
		found, err := suite.Find(name)
		if err != nil {
			return sweep, badInput(err)
		}
		sweep.Suites = append(sweep.Suites, found)
	}
	if sweep.Suites == nil {
		sweep.Suites = suite.All()
	}
	return sweep, nil
}

func (o *checkOptions) sweep(command *cobra.Command) (*checkResult, error) {
	sweep, err := o.plan(command)
	if err != nil {
		return nil, err
	}
	ctx, cancel := command.Context(), func() {}
	if o.duration > 0 {
		ctx, cancel = context.WithTimeout(ctx, o.duration)
	}
	defer cancel()
	progress := newProgress(command)
	defer progress.clear()
	sweep.Progress = func(r *suite.Report) {
		progress.showf("%d seeds, %d events, nothing found", r.Runs[sweep.Suites[0].Name], r.Events)
	}
	report := sweep.Run(ctx)
	result := &checkResult{checkSweep: newCheckSweep(sweep, report), failure: report.Failure}
	if command.Context().Err() != nil {
		result.unfinished = "interrupted"
	}
	if failure := report.Failure; failure != nil {
		progress.clear()
		notef(command, "seed %d of the %s suite violates %s; shrinking it", failure.Seed, failure.Suite, failure.Violation.Guarantee)
		failed, err := suite.Find(failure.Suite)
		if err != nil {
			return nil, fmt.Errorf("shrinking: %w", err)
		}
		ctx, cancel := context.WithTimeout(command.Context(), checkShrinkTime)
		defer cancel()
		result.failure = failed.Shrink(ctx, failure)
	}
	return result, nil
}
