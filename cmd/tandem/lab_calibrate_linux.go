package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/netem"
	"example.com/tandem/netem/calibrate"
	"example.com/tandem/sim/calibration"
)

func newLabCalibrateCommand() *cobra.Command {
	var path string
	options := labDefaults
	command := &cobra.Command{
		Use:   "calibrate",
		Short: "Measure this machine's CPU costs, for tandem sim and tandem lab to predict with",
		Long: `Measure what a wake-up, a write, a packet and a message cost on this machine,
with six small probes of its own. It needs root and about half a minute, and is
best run while the machine is as busy as it will be for the lab.

The constants are printed, and stored where tandem sim and tandem lab look for
them: in $TANDEM_CALIBRATION, or else in tandem/calibration.yaml in the user's
configuration directory. Under sudo, that user is root.`,
		Example: `  sudo tandem lab calibrate
  sudo tandem lab calibrate --out server.yaml
  tandem sim campus.yaml --calibration server.yaml`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return labCalibrate(command, options, path) },
	}
	command.Flags().StringVar(&path, "out", "", "store the constants in this `file`")
	command.Flags().BoolVar(&options.KeepPriority, "keep-priority", false, "do not put the probes ahead of the machine's other work")
	addChoiceFlag(command, flagvalue.OneOf{Value: &options.Shaper, Names: netem.Shapers}, "shaper", "what shapes the links", netem.Shapers...)
	return command
}

func labCalibrate(command *cobra.Command, options netem.Options, path string) error {
	path, err := labCalibrationPath(path)
	if err != nil {
		return badInput(err)
	}
	lab, err := netem.Open(command.Context(), options)
	if err != nil {
		return err
	}
	progress := newProgress(command)
	constants, err := calibrate.Measure(command.Context(), lab.Observe, progress.show)
	progress.clear()
	if err := errors.Join(err, lab.Close()); err != nil {
		return err
	}
	fmt.Fprintf(command.OutOrStdout(), "%s", constants.Encode())
	if err := constants.Save(path); err != nil {
		return err
	}
	notef(command, "stored in %s", path)
	return nil
}

// labCalibrationPath finds out before the probes run whether their result can be stored.
func labCalibrationPath(path string) (_ string, err error) {
	if path == "" {
		path, err = calibration.Path()
		if err != nil {
			return "", err
		}
	}
	if path == calibration.None {
		return "", errors.New(`"none" stands for the built-in constants; name a file with --out`)
	}
	if found, err := os.Stat(path); err == nil && !found.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a plain file; name one with --out", path)
	}
	return path, localfile.MakeDirectory(filepath.Dir(path))
}
