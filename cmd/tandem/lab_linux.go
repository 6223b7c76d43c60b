package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/netem"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/scenario"
)

const labMaxRepeats = 100

var labDefaults = netem.Options{Backend: netem.Backends[0], Shaper: netem.Shapers[0], ChildArguments: []string{"lab", "child"}}

// labFlags are the flags of every command that builds networks.
type labFlags struct {
	netem.Options
	json        bool
	out         string
	calibration string
}

func addLabFlags(command *cobra.Command, repeats int) *labFlags {
	f := &labFlags{Options: labDefaults}
	addChoiceFlag(command, flagvalue.OneOf{Value: &f.Backend, Names: netem.Backends}, "backend", "what makes the hosts", netem.Backends...)
	addChoiceFlag(command, flagvalue.OneOf{Value: &f.Shaper, Names: netem.Shapers}, "shaper", "what shapes the links", netem.Shapers...)
	flags := command.Flags()
	flags.IntVar(&f.Repeats, "repeats", repeats, "how many times to run each scenario; two or more show the noise")
	flags.Uint64Var(&f.Seed, "seed", 1, "drives the prediction, random arrivals and sizes, and the TAP shaper's jitter and loss")
	flags.BoolVar(&f.NegativeControl, "negative-control", false, "predict with delays 25% too long, which should give a mismatch")
	flags.BoolVar(&f.KeepPriority, "keep-priority", false, "do not put the hosts ahead of the machine's other work")
	flags.StringVar(&f.Image, "image", "ubuntu:trusty", "the hosts' `image` if Mininet is Containernet")
	flags.StringVar(&f.calibration, "calibration", "", "predict with this `file` of CPU costs, or \"none\" (default: the one from tandem lab calibrate)")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	flags.StringVar(&f.out, "out", "", "write the report and the raw samples to this `folder`")
	return f
}

// withLab checks all input first, so that a mistake does not wait for a long run.
func (f *labFlags) withLab(ctx context.Context, command *cobra.Command, scenarios []*scenario.Scenario, use func(*netem.Lab) error) error {
	if f.Repeats < 1 || f.Repeats > labMaxRepeats {
		return badInputf("--repeats must be from 1 to %d, not %d", labMaxRepeats, f.Repeats)
	}
	for _, s := range scenarios {
		if err := netem.Supports(s, f.Repeats); err != nil {
			return badInput(err)
		}
	}
	var err error
	f.Calibration, err = calibration.Find(f.calibration)
	if err != nil {
		return badInput(err)
	}
	if f.out != "" {
		if err := localfile.MakeDirectory(f.out); err != nil {
			return badInputf("--out: %w", err)
		}
	}
	progress := newProgress(command)
	defer progress.clear()
	f.Progress = progress.show
	lab, err := netem.Open(ctx, f.Options)
	if err == nil {
		err = errors.Join(use(lab), lab.Close())
	}
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("interrupted: %w", err)
	}
	return err
}

func newLabCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "lab SCENARIO",
		Short: "Measure a scenario on an emulated network, and judge the simulator's prediction",
		Long: `Build the scenario's network, run this binary on each host, measure every
delivery, and compare each topic with what the simulator predicts. It needs root.

The exit status is 0 for a match, 1 for a mismatch, a failed check or a missed
objective, and 3 if the runs are too noisy or the machine too busy to tell.`,
		Example: `  sudo tandem lab campus.yaml --out results
  sudo tandem lab campus.yaml --backend docker --json
  sudo tandem lab campus.yaml --backend mininet --prompt`,
		Args: arguments(1, 1),
	}
	flags := addLabFlags(command, 3)
	prompt := command.Flags().Bool("prompt", false, "start only the broker, and open Mininet's prompt")
	command.MarkFlagsMutuallyExclusive("prompt", "json")
	command.MarkFlagsMutuallyExclusive("prompt", "out")
	command.RunE = func(command *cobra.Command, args []string) error {
		s, err := scenario.Load(args[0])
		if err != nil {
			return badInput(err)
		}
		if *prompt {
			return labPrompt(command, flags, s)
		}
		return labRun(command, flags, s)
	}
	return group(command, newLabBenchCommand(), newLabSweepCommand(), newLabCalibrateCommand(), newLabReportCommand(), newLabCleanCommand(), newLabChildCommand())
}

func labRun(command *cobra.Command, flags *labFlags, s *scenario.Scenario) error {
	var result *netem.Result
	err := flags.withLab(command.Context(), command, []*scenario.Scenario{s}, func(lab *netem.Lab) (err error) {
		result, err = lab.Run(command.Context(), s)
		return err
	})
	if result == nil {
		return err
	}
	for _, warning := range result.Warnings {
		notef(command, "%s", warning)
	}
	if flags.json {
		err = errors.Join(err, printJSON(command.OutOrStdout(), result))
	} else {
		labPrintPage(command, result.Page())
		fmt.Fprintf(command.OutOrStdout(), "\nverdict: %s\n", result.Verdict)
	}
	if flags.out != "" {
		err = errors.Join(err, result.Save(flags.out))
	}
	if err != nil {
		return err
	}
	return verdictStatus(result.Verdict == netem.Mismatch || !result.ObjectivesMet, result.Verdict == netem.Inconclusive)
}

func labPrompt(command *cobra.Command, flags *labFlags, s *scenario.Scenario) error {
	if command.Flags().Changed("backend") && flags.Backend != "mininet" {
		return badInputf("--prompt needs --backend mininet")
	}
	flags.Backend = "mininet"
	// At the prompt, Ctrl-C belongs to the command that was typed there.
	signal.Reset(os.Interrupt)
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	ctx, stop := signal.NotifyContext(context.WithoutCancel(command.Context()), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return flags.withLab(ctx, command, []*scenario.Scenario{s}, func(lab *netem.Lab) error {
		notef(command, "The hosts are broker, pub1, sub1 and so on. Try `sub1 tandem sub a &` and `pub1 tandem pub a hello`.")
		return lab.Prompt(ctx, s)
	})
}

func newLabCleanCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "clean",
		Short:   "Remove what a killed lab left behind; labs that still run are left alone",
		Example: "  sudo tandem lab clean",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			removed, err := netem.Clean(command.Context())
			if err == nil || removed != (netem.Leftovers{}) {
				notef(command, "removed: processes %d, containers %d, images %d", removed.Processes, removed.Containers, removed.Images)
			}
			return err
		},
	}
}

func newLabChildCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "child host|shaper|watch",
		Short:  "Be one of the processes that the lab starts",
		Hidden: true,
		Args:   arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			return netem.Child(args[0], command.InOrStdin(), command.OutOrStdout())
		},
	}
}
