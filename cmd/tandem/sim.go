package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/model/message"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
)

type simOptions struct {
	seed             uint64
	json, compare    bool
	lab              bool
	calibration, csv string
}

func newSimCommand() *cobra.Command {
	var options simOptions
	command := &cobra.Command{
		Use:   "sim SCENARIO",
		Short: "Predict a scenario's latency on a simulated network",
		Long: `Run Tandem's real broker and clients on the network that a scenario file
describes, with simulated links, TCP and CPU time, and print the latency.

The same file, seed and calibration give the same result and trace hash.
A small scenario:

  mode: direct
  link: {delay: 5ms, jitter: 500us, loss: 0.5%, rate: 100Mbit}
  publishers:
    - {topic: prices/eur, messages: 2000, rate: 200/s, size: 256B}
  subscribers:
    - {filter: prices/#, count: 8}`,
		Example: `  tandem sim campus.yaml
  tandem sim campus.yaml --compare          # every mode, side by side
  tandem sim campus.yaml --seed 7 --json`,
		Args:              arguments(1, 1),
		ValidArgsFunction: completeYAMLFiles,
		RunE:              func(command *cobra.Command, args []string) error { return runSim(command, args[0], options) },
	}
	flags := command.Flags()
	flags.Uint64Var(&options.seed, "seed", 1, "the `number` that decides jitter and loss")
	flags.BoolVar(&options.json, "json", false, "print one JSON object")
	flags.BoolVar(&options.compare, "compare", false, "run the scenario in every mode")
	flags.BoolVar(&options.lab, "lab", false, "put all hosts on one machine's cores, as tandem lab does")
	flags.StringVar(&options.calibration, "calibration", "", "the `file` of CPU costs, or none (default: what tandem lab calibrate stored)")
	flags.StringVar(&options.csv, "csv", "", "write every delivery to this `file`, which tandem lab report can draw")
	command.MarkFlagsMutuallyExclusive("compare", "csv")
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
	if options.csv != "" && (localfile.Same(options.csv, path) || localfile.Same(options.csv, constants.Source)) {
		return badInputf("--csv would overwrite %s, which is an input; name another file", options.csv)
	}
	var reports []simReport
	modes := []message.Mode{s.Mode}
	if options.compare {
		modes = scenario.Modes()
	}
	for _, mode := range modes {
		s.Mode = mode
		report, err := simulate(command, s, constants, options)
		if err != nil {
			return fmt.Errorf("%s mode: %w", mode, err)
		}
		reports = append(reports, report)
	}
	switch {
	case !options.json:
		return printSimTable(command.OutOrStdout(), reports)
	case options.compare:
		return printJSON(command.OutOrStdout(), map[string]any{"modes": reports})
	default:
		return printJSON(command.OutOrStdout(), reports[0])
	}
}

func simulate(command *cobra.Command, s *scenario.Scenario, constants calibration.Calibration, options simOptions) (simReport, error) {
	progress, expected := newProgress(command), s.Expected()
	defer progress.clear()
	run := predict.Options{
		Seed: options.seed, Calibration: constants, Shared: options.lab, KeepSamples: options.csv != "",
		Progress: func(delivered int) { progress.showf("%s: %d of %d deliveries", s.Mode, delivered, expected) },
	}
	result, err := predict.Run(command.Context(), s, run)
	if err != nil {
		return simReport{}, err
	}
	if options.csv != "" {
		err = writeSimSamples(options.csv, s.Hosts(), result.Samples)
	}
	return newSimReport(s, run, result), err
}

func writeSimSamples(path string, hosts []scenario.Host, samples []predict.Sample) error {
	return latency.Save(path, func(yield func(latency.Sample) bool) {
		for _, sample := range samples {
			from := &hosts[sample.Publisher]
			if !yield(latency.Sample{
				Publisher: from.Name, Subscriber: hosts[sample.Subscriber].Name, Topic: from.Publisher.Topic,
				Sequence: uint64(sample.Sequence), Due: int64(sample.Due), Sent: int64(sample.Sent), Received: int64(sample.Received),
			}) {
				return
			}
		}
	})
}
