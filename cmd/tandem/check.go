package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/props/suite"
)

const (
	checkOwnProtocol  = "tandem"
	checkDefaultSeeds = 1000
	checkShrinkTime   = 15 * time.Second
	// checkGCPercent trades some megabytes for speed: a run's heap is tiny and
	// all garbage.
	checkGCPercent = 1600
)

type checkOptions struct {
	seeds    int
	seed     uint64
	duration time.Duration
	suites   []string
	out      string
	asJSON   bool

	exhaustive     bool
	protocol, only string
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
  tandem check --suite live --seed 4711
  tandem check --exhaustive
  tandem check --protocol naive`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command) },
	}
	flags := command.Flags()
	flags.Var(countFlag(&o.seeds, checkDefaultSeeds).positive(), "seeds", "how many seeds to run in each suite")
	flags.Var(durationFlag(&o.duration, 0).positive(), "for", "how long to run seeds, or to search")
	flags.Uint64Var(&o.seed, "seed", 0, "start at this `seed` and not a random one; alone, run only it")
	flags.StringSliceVar(&o.suites, "suite", nil, "run only the suites with these `names`: "+strings.Join(suite.Names(), ", "))
	flags.BoolVar(&o.exhaustive, "exhaustive", false, "visit every interleaving of a few small casts, in place of seeds")
	flags.StringVar(&o.only, "only", "", "with --exhaustive, search only the casts whose names match this `pattern`")
	flags.StringVar(&o.protocol, "protocol", checkOwnProtocol, "the discovery protocol's `name`: tandem, or the hand-made naive or acked")
	flags.StringVar(&o.out, "out", ".", "write a failure's files to this `directory`")
	flags.BoolVar(&o.asJSON, "json", false, "print one JSON object")
	command.MarkFlagsMutuallyExclusive("seeds", "for")
	return command
}

func (o *checkOptions) run(command *cobra.Command) error {
	defer debug.SetGCPercent(debug.SetGCPercent(checkGCPercent))
	sweep, err := o.plan(command)
	if err != nil {
		return err
	}
	targets, err := o.targets(command)
	if err != nil {
		return err
	}
	ctx, cancel := command.Context(), func() {}
	if o.duration > 0 {
		ctx, cancel = context.WithTimeout(ctx, o.duration)
	}
	defer cancel()
	began, result := time.Now(), &checkResult{Protocol: o.protocol}
	o.explore(ctx, command, targets, result)
	seedsWanted := !o.exhaustive && o.only == "" || command.Flags().Changed("seeds")
	if o.protocol == checkOwnProtocol && seedsWanted && result.failure == nil {
		o.sweep(ctx, command, sweep, result)
	}
	result.Seconds = time.Since(began).Seconds()
	return o.conclude(command, result)
}

func (o *checkOptions) plan(command *cobra.Command) (suite.Sweep, error) {
	given := command.Flags().Changed
	sweep := suite.Sweep{First: o.seed, Seeds: uint64(o.seeds)}
	switch {
	case given("for"):
		sweep.Seeds = math.MaxUint64
	case given("seed") && !given("seeds"):
		sweep.Seeds = 1
	}
	if !given("seed") {
		sweep.First = rand.Uint64N(1_000_000_000)
	}
	for _, name := range o.suites {
		if !slices.Contains(suite.Names(), name) {
			return sweep, badInputf("no suite is called %q; there are: %s", name, strings.Join(suite.Names(), ", "))
		}
	}
	sweep.Suites = slices.DeleteFunc(suite.All(), func(s *suite.Suite) bool { return len(o.suites) > 0 && !slices.Contains(o.suites, s.Name) })
	return sweep, nil
}

func (o *checkOptions) sweep(ctx context.Context, command *cobra.Command, sweep suite.Sweep, result *checkResult) {
	progress := newProgress(command)
	sweep.Progress = func(r *suite.Report) {
		progress.showf("%d seeds, %d events, nothing found", r.Runs[sweep.Suites[0].Name], r.Events)
	}
	report := sweep.Run(ctx)
	progress.clear()
	if result.checkSweep = newCheckSweep(sweep, report); result.Seeds == 0 {
		result.unfinished = "the time was up before every suite had run a seed"
	}
	if command.Context().Err() != nil {
		result.unfinished = "interrupted"
	}
	if failure := report.Failure; failure != nil {
		notef(command, "seed %d of the %s suite violates %s; shrinking it", failure.Seed, failure.Suite, failure.Violation.Guarantee)
		ctx, cancel := context.WithTimeout(command.Context(), checkShrinkTime)
		defer cancel()
		failed := sweep.Suites[slices.IndexFunc(sweep.Suites, func(s *suite.Suite) bool { return s.Name == failure.Suite })]
		result.failure, result.label = failed.Shrink(ctx, failure), fmt.Sprintf("%s-%d", failure.Suite, failure.Seed)
	}
}
