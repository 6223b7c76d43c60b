package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/model/message"
	"example.com/tandem/netem/forecast"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
)

type simOptions struct {
	seed                  uint64
	seeds                 int
	json, compare         bool
	lab, headroom         bool
	calibration, csv, out string
}

func newSimCommand() *cobra.Command {
	var options simOptions
	command := &cobra.Command{
		Use:   "sim SCENARIO",
		Short: "Predict a scenario's latency on a simulated network",
		Long: `Run Tandem's real broker and clients on the network that a scenario file
describes, with simulated links, TCP and CPU time, and print each topic's latency
and losses, where its time goes, and its bottleneck. Under loss or faults it also
prints the range over several seeds.

The exit status is 1 if an objective under "expect" is missed in any seed.
The same file, seed and calibration give the same result and trace hash.
A small scenario:

  mode: direct
  link: {delay: 5ms, jitter: 500us, loss: 0.5%, rate: 100Mbit}
  publishers:
    - {topic: prices/eur, messages: 2000, rate: 200/s, size: 256B}
  subscribers:
    - {filter: prices/#, count: 8}
  expect:
    - {topic: prices/eur, p50: 20ms, lost: 0}`,
		Example: `  tandem sim campus.yaml
  tandem sim campus.yaml --compare          # every mode, side by side
  tandem sim campus.yaml --headroom         # how far the rates can rise
  tandem sim campus.yaml --out results      # then open results/report.html
  tandem sim campus.yaml --seed 7 --json`,
		Args:              arguments(1, 1),
		ValidArgsFunction: completeYAMLFiles,
		RunE:              func(command *cobra.Command, args []string) error { return runSim(command, args[0], options) },
	}
	flags := command.Flags()
	flags.Uint64Var(&options.seed, "seed", 1, "the `number` that decides jitter, loss, and random arrivals and sizes")
	flags.IntVar(&options.seeds, "seeds", 0, "the `number` of seeds to run, from --seed on (default 1, and up to 20 under loss or faults)")
	flags.BoolVar(&options.headroom, "headroom", false, "find how far all rates can rise before an objective is missed")
	flags.StringVar(&options.out, "out", "", "write the report, the JSON and the samples to this `folder`")
	flags.BoolVar(&options.json, "json", false, "print one JSON object")
	flags.BoolVar(&options.compare, "compare", false, "run the scenario in every mode")
	flags.BoolVar(&options.lab, "lab", false, "put all hosts on one machine's cores, as tandem lab does")
	flags.StringVar(&options.calibration, "calibration", "", "the `file` of CPU costs, or none (default: what tandem lab calibrate stored)")
	flags.StringVar(&options.csv, "csv", "", "write every delivery to this `file`, which tandem lab report can draw")
	command.MarkFlagsMutuallyExclusive("compare", "csv")
	command.MarkFlagsMutuallyExclusive("compare", "out")
	return command
}

func runSim(command *cobra.Command, path string, options simOptions) error {
	s, err := scenario.Load(path)
	if err != nil {
		return badInput(err)
	}
	constants, err := calibration.Find(options.calibration)
	if err != nil {
		return badInput(err)
	}
	if err := options.check(command, s, path, constants.Source); err != nil {
		return badInput(err)
	}
	var answers []*forecast.Answer
	modes := []message.Mode{s.Mode}
	if options.compare {
		modes = scenario.Modes()
	}
	for _, mode := range modes {
		s.Mode = mode
		answer, err := simulate(command, s, constants, options)
		if err != nil {
			return fmt.Errorf("%s mode: %w", mode, err)
		}
		answers = append(answers, answer)
	}
	switch {
	case !options.json:
		err = printSimTables(command.OutOrStdout(), answers)
	case options.compare:
		err = printJSON(command.OutOrStdout(), map[string]any{"modes": answers})
	default:
		err = printJSON(command.OutOrStdout(), answers[0])
	}
	if err != nil {
		return err
	}
	return verdictStatus(slices.ContainsFunc(answers, func(a *forecast.Answer) bool { return !a.ObjectivesMet }), false)
}

// check finds the mistakes in the flags, so that none waits for a long run.
func (o *simOptions) check(command *cobra.Command, s *scenario.Scenario, inputs ...string) error {
	switch {
	case command.Flags().Changed("seeds") && (o.seeds < 1 || o.seeds > forecast.MaxSeeds):
		return fmt.Errorf("--seeds must be from 1 to %d, not %d", forecast.MaxSeeds, o.seeds)
	case o.seeds*s.Expected() > scenario.MaxDeliveries*forecast.LeastRangeSeeds:
		return fmt.Errorf("--seeds: %d runs of %d deliveries are too many to keep; run fewer", o.seeds, s.Expected())
	case o.csv != "" && slices.ContainsFunc(inputs, func(input string) bool { return localfile.Same(o.csv, input) }):
		return fmt.Errorf("--csv would overwrite %s, which is an input; name another file", o.csv)
	case o.out != "" && s.Expected() > latency.MaxSamples:
		return fmt.Errorf("--out: a report holds %d samples, not %d; send fewer messages", latency.MaxSamples, s.Expected())
	}
	if err := forecast.CheckHeadroom(s); o.headroom && err != nil {
		return fmt.Errorf("--headroom: %w", err)
	}
	if o.out == "" {
		return nil
	}
	folder := o.out
	if o.pageOnly() {
		folder = filepath.Dir(o.out)
	}
	if err := localfile.MakeDirectory(folder); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

// pageOnly reports whether --out names the page itself, as it may for tandem lab report.
func (o *simOptions) pageOnly() bool { return strings.EqualFold(filepath.Ext(o.out), ".html") }

func simulate(command *cobra.Command, s *scenario.Scenario, constants calibration.Calibration, options simOptions) (*forecast.Answer, error) {
	progress, expected := newProgress(command), s.Expected()
	defer progress.clear()
	f, err := forecast.Make(command.Context(), s, forecast.Options{Seeds: options.seeds, Options: predict.Options{
		Seed: options.seed, Calibration: constants, Shared: options.lab, KeepSamples: options.csv != "" || options.out != "", Explain: true,
		Progress: func(delivered int) { progress.showf("%s: %d of %d deliveries", s.Mode, delivered, expected) },
	}})
	if err != nil {
		return nil, err
	}
	answer := f.Answer()
	if options.headroom {
		answer.Headroom, err = f.Headroom(command.Context(), func(factor float64) { progress.show(fmt.Sprintf("%s: trying %g times the rates", s.Mode, factor)) })
	}
	if err == nil && options.csv != "" {
		err = latency.Save(options.csv, f.Samples())
	}
	if err == nil && options.pageOnly() {
		_, err = answer.Page().Save(options.out)
	} else if err == nil && options.out != "" {
		err = answer.Page().SaveAll(options.out, answer)
	}
	return answer, err
}
