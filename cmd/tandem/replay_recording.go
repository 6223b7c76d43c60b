package main

import (
	"bufio"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/replay"
	"example.com/tandem/props/diagram"
)

const recordDefaultBytes = 256 << 20

func addRecordFlags(command *cobra.Command, path *string, limit *int) {
	command.Flags().StringVar(path, "record", "", `keep the protocol's inputs, messages among them, in this `+"`file`"+` for "tandem replay"`)
	command.Flags().Var(sizeFlag(limit, recordDefaultBytes).positive(), "record-limit", "the size at which the recording stops")
}

func (o *replayOptions) replayRecording(command *cobra.Command, path string, file *bufio.Reader) error {
	picture, progress := &diagram.Diagram{Title: "Replay of " + path}, newProgress(command)
	artist, steps := picture.Recording(), 0
	result, err := replay.Run(command.Context(), file, func(step replay.Step) {
		if steps++; steps%1024 == 0 {
			progress.showf("%d inputs", steps)
		}
		artist.Draw(step.Target, step.Method, step.Summary, step.Args, step.Outputs)
	})
	progress.clear()
	if err != nil {
		return badInputf("%s: %w", path, err)
	}
	verdict, status := fmt.Sprintf("SAME: the %s gave the same %d outputs for its %d inputs", result.Of, result.Outputs, result.Inputs), error(nil)
	if result.Earlier {
		verdict = fmt.Sprintf("DRAWN: the %s's %d inputs were drawn; only the build that made this recording can repeat its outputs", result.Of, result.Inputs)
	}
	switch {
	case result.Panic != "":
		verdict, status = "PANIC at "+result.Panic, exitWith(statusFailed)
		artist.Mark("no-panic: " + result.Panic)
	case result.Difference != "":
		verdict, status = "DIFFERENT: "+result.Difference+"; is the recording from another build?", exitWith(statusFailed)
		artist.Mark("same-outputs: " + result.Difference)
	case !result.Whole:
		notef(command, "the recording stops early: it reached its size limit, or its process was killed or still runs")
	}
	if err := o.draw(command, picture); err != nil {
		return err
	}
	fmt.Fprintln(command.OutOrStdout(), escape(verdict))
	return status
}
