package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/check"
	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/props/discovery"
	"example.com/tandem/props/exhaustive"
	"example.com/tandem/props/explore"
	"example.com/tandem/props/suite"
)

const (
	checkOwnProtocol  = "tandem"
	checkDefaultSeeds = 1000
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
	flags.Var(flagvalue.Count(&o.seeds, checkDefaultSeeds).Positive(), "seeds", "how many seeds to run in each suite")
	flags.Var(flagvalue.Duration(&o.duration, 0).Positive(), "for", "how long to run seeds, or to search")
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
	sweep, err := o.sweep(command)
	if err != nil {
		return err
	}
	progress := newProgress(command)
	plan := check.Plan{Protocol: o.protocol, Duration: o.duration, Progress: progress.showf, Shrinking: func(f *suite.Failure) {
		progress.clear()
		notef(command, "seed %d of the %s suite violates %s; shrinking it", f.Seed, f.Suite, f.Violation.Guarantee)
	}}
	plan.Targets, err = o.targets(command)
	if err != nil {
		return err
	}
	if o.protocol == checkOwnProtocol && (!o.exhaustive && o.only == "" || command.Flags().Changed("seeds")) {
		plan.Sweep = &sweep
	}
	result := plan.Run(command.Context())
	progress.clear()
	if err := result.Save(o.out, currentBuild().Version); err != nil {
		notef(command, "cannot save the failure: %v", err)
	}
	if !o.asJSON {
		printCheckResult(command.OutOrStdout(), result)
	} else if err := printJSON(command.OutOrStdout(), result); err != nil {
		return err
	}
	return verdictStatus(result.Verdict == "fail", result.Verdict == "inconclusive")
}

// sweep returns the seeds and the suites that the flags ask for.
func (o *checkOptions) sweep(command *cobra.Command) (suite.Sweep, error) {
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

// targets returns what the flags ask to have explored.
func (o *checkOptions) targets(command *cobra.Command) ([]*explore.Target, error) {
	switch {
	case slices.Contains(discovery.Protocols, o.protocol):
		return discovery.Targets(o.protocol), nil
	case o.protocol != checkOwnProtocol:
		return nil, badInputf("no protocol is called %q; use naive, acked or tandem", o.protocol)
	case o.exhaustive || o.only != "":
		return o.pickTargets(exhaustive.Targets())
	case command.Flags().Changed("protocol"):
		return []*explore.Target{exhaustive.Race()}, nil
	default:
		return nil, nil
	}
}

func (o *checkOptions) pickTargets(all []*explore.Target) (picked []*explore.Target, err error) {
	var names []string
	for _, target := range all {
		names = append(names, target.Name)
		if matched, _ := path.Match(o.only, target.Name); matched || o.only == "" {
			picked = append(picked, target)
		}
	}
	if picked == nil {
		return nil, badInputf("--only %q matches none of %v", o.only, names)
	}
	return picked, nil
}

func printCheckResult(out io.Writer, r *check.Result) {
	for _, search := range r.Searches {
		printSearch(out, &search)
	}
	if r.Diagram != nil {
		fmt.Fprintln(out)
		_ = r.Diagram.WriteText(out, replayInColour(out)) // The prints around it ignore a failed write too.
		fmt.Fprintln(out)
	}
	if s := r.Sweep; s != nil {
		fmt.Fprintf(out, "%d seeds from %d in %s: %d events, %d rare branches reached, %.1fs\n",
			s.Seeds, s.FirstSeed, strings.Join(slices.Sorted(maps.Keys(s.Suites)), ", "), s.Events, len(s.Reached), r.Seconds)
	}
	f := r.Failure
	switch {
	case f != nil:
		fmt.Fprintf(out, "%s %s: %s\n", strings.ToUpper(r.Verdict), f.Guarantee, escape(f.Text))
	case r.Unfinished != "":
		fmt.Fprintf(out, "INCONCLUSIVE: %s, with no violation so far\n", r.Unfinished)
	default:
		fmt.Fprintln(out, "PASS: no violation found")
	}
	if f != nil && f.Visualization != "" {
		fmt.Fprintf(out, "The checker's own picture is in %s\n", escape(f.Visualization))
	}
	if f != nil && f.Replay != "" {
		fmt.Fprintf(out, "To see it again:\n  %s\n", escape(f.Replay))
	}
}

func printSearch(out io.Writer, s *check.Search) {
	verdict := "not finished"
	if s.Violation != nil {
		verdict = "violates " + s.Violation.Guarantee
	} else if s.Complete {
		verdict = "all visited, no violation"
	}
	fmt.Fprintf(out, "%s: %d states, %d transitions, depth %d: %s\n  bounds: %s\n", s.Name, s.States, s.Transitions, s.Depth, verdict, s.Bounds)
}
