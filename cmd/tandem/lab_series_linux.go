package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"example.com/tandem/model/message"
	"example.com/tandem/model/units"
	"example.com/tandem/netem"
	"example.com/tandem/sim/scenario"
)

func newLabBenchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "bench [SCENARIO...]",
		Short: "Judge the prediction on many scenarios, by default the ones that are built in",
		Example: `  sudo tandem lab bench --out results
  sudo tandem lab bench mine/*.yaml`,
	}
	flags := addLabFlags(command, 3)
	command.RunE = func(command *cobra.Command, args []string) error {
		scenarios, err := labLoadAll(args)
		if err != nil {
			return err
		}
		series, err := labRunAll(command, flags, scenarios, func(s *netem.Series) labView { return netem.Benchmark{Series: s} })
		if err != nil {
			return err
		}
		return verdictStatus(series.Count(netem.Mismatch) > 0 || !series.ObjectivesMet(), series.Count(netem.Inconclusive) > 0)
	}
	return command
}

func labLoadAll(paths []string) ([]*scenario.Scenario, error) {
	if len(paths) == 0 {
		return netem.Shipped()
	}
	var scenarios []*scenario.Scenario
	for _, path := range paths {
		s, err := scenario.Load(path)
		if err != nil {
			return nil, badInput(err)
		}
		scenarios = append(scenarios, s)
	}
	return scenarios, nil
}

func newLabSweepCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sweep",
		Short: "Measure how latency grows from 1 to 256 subscribers, in each mode",
		Long: `Run one publisher with 1, 2, 4 ... 256 subscribers on one switch, in each mode,
paced and as a burst. The exit status is 1 if any message is unaccounted for or
another check fails; the prediction is shown but not judged.`,
		Example: `  sudo tandem lab sweep --out results
  sudo tandem lab sweep --mode direct --subscribers 32 --repeats 3`,
		Args: arguments(0, 0),
	}
	flags := addLabFlags(command, 1)
	var plan netem.SweepPlan
	modes := command.Flags().StringSlice("mode", nil, "the `modes` to run (default all)")
	rate := command.Flags().String("rate", "", "the `rate` of paced runs, such as 100/s (default 1000/s, and less from 32 subscribers)")
	command.Flags().IntVar(&plan.MostSubscribers, "subscribers", 256, "the largest number of subscribers")
	command.Flags().IntVar(&plan.Messages, "messages", 1000, "how many messages each run publishes")
	command.RunE = func(command *cobra.Command, _ []string) error {
		scenarios, err := labPlanSweep(plan, *modes, *rate)
		if err != nil {
			return badInput(err)
		}
		series, err := labRunAll(command, flags, scenarios, func(s *netem.Series) labView {
			return netem.Sweep{Series: s, Scenarios: scenarios}
		})
		if err != nil {
			return err
		}
		return verdictStatus(!series.ChecksPassed(), false)
	}
	return command
}

func labPlanSweep(plan netem.SweepPlan, modes []string, rate string) (scenarios []*scenario.Scenario, err error) {
	if plan.MostSubscribers < 1 || plan.Messages < 1 {
		return nil, errors.New("--subscribers and --messages must be at least 1")
	}
	if rate != "" {
		plan.PerSecond, err = units.ParseMessageRate(rate)
		if err != nil {
			return nil, fmt.Errorf("--rate: %w", err)
		}
	}
	for _, mode := range modes {
		if !slices.ContainsFunc(scenario.Modes(), func(m message.Mode) bool { return m.String() == mode }) {
			return nil, fmt.Errorf("--mode: %q is not one of %v", mode, scenario.Modes())
		}
	}
	plan.Modes = slices.DeleteFunc(scenario.Modes(), func(mode message.Mode) bool {
		return len(modes) > 0 && !slices.Contains(modes, mode.String())
	})
	return plan.Scenarios()
}

// labView is a way to show a series.
type labView interface {
	Markdown() string
	Save(directory string) error
}

// labRunAll shows what it has even after an error, so Ctrl-C loses no finished run.
func labRunAll(command *cobra.Command, flags *labFlags, scenarios []*scenario.Scenario, view func(*netem.Series) labView) (*netem.Series, error) {
	series := &netem.Series{}
	err := flags.withLab(command.Context(), command, scenarios, func(lab *netem.Lab) (err error) {
		series, err = lab.RunAll(command.Context(), scenarios, flags.out)
		return err
	})
	if len(series.Results) == 0 {
		return series, err
	}
	for _, result := range series.Results {
		for _, warning := range result.Warnings {
			notef(command, "%s: %s", result.Scenario, warning)
		}
	}
	if flags.json {
		err = errors.Join(err, printJSON(command.OutOrStdout(), series))
	} else {
		fmt.Fprint(command.OutOrStdout(), escapeLines(view(series).Markdown()))
	}
	if flags.out != "" {
		err = errors.Join(err, view(series).Save(flags.out))
	}
	return series, err
}
