package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/text/transform"

	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/impl/replay"
	"example.com/tandem/props/diagram"
	"example.com/tandem/props/suite"
)

// replayMaxFailureBytes bounds a failure file, which is read whole.
const replayMaxFailureBytes = 16 << 20

type replayOptions struct {
	page string
}

func newReplayCommand() *cobra.Command {
	var o replayOptions
	command := &cobra.Command{
		Use:   "replay [flags] FILE",
		Short: "Repeat a failure or a recording, and draw it",
		Long: `Repeat the run in a failure file of "tandem check", and draw it as a sequence
diagram with the violation marked. The exit status is 1 if the run violates a
guarantee, and 0 if it no longer does.

Given a file that --record made, feed its inputs to the protocol code offline.
The exit status is 0 if the outputs are the same, and 1 if they are not. A
recording that --record-latest has begun to overwrite is only drawn.`,
		Example: `  tandem replay tandem-failure-live-4711.json
  tandem replay tandem-failure-live-4711.json --html failure.html
  tandem replay broker.recording | tail`,
		Args: arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error { return o.run(command, args[0]) },
	}
	command.Flags().StringVar(&o.page, "html", "", "write the diagram to this `file` as one page, and not to the terminal")
	return command
}

func (o *replayOptions) run(command *cobra.Command, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return badInput(err)
	}
	defer file.Close()
	reader := replay.NewReader(file)
	if replay.IsRecording(reader) {
		return o.replayRecording(command, path, reader)
	}
	return o.replayFailure(command, path, reader)
}

func (o *replayOptions) replayFailure(command *cobra.Command, path string, file io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, localfile.TextDecoder()), replayMaxFailureBytes))
	if err != nil {
		return badInput(err)
	}
	failure, err := suite.DecodeFailure(data)
	if err != nil {
		return badInputf("%s: %w", path, err)
	}
	failed, err := suite.Find(failure.Suite)
	if err != nil {
		return badInputf("%s: %w", path, err)
	}
	picture := &diagram.Diagram{Title: fmt.Sprintf("Replay of the %s suite's seed %d", failure.Suite, failure.Seed)}
	outcome, err := failed.Replay(failure, picture)
	if err != nil {
		return badInputf("%s: %w", path, err)
	}
	if err := o.draw(command, picture); err != nil {
		return err
	}
	if outcome.TraceHash != failure.TraceHash {
		notef(command, "this run differs from the one in the file, which comes from another build or was edited: build %s had trace %s, and this one, %s, has %s",
			failure.Build, failure.TraceHash, currentBuild().Version, outcome.TraceHash)
	}
	if outcome.Violation == nil {
		fmt.Fprintf(command.OutOrStdout(), "PASS: the run no longer violates %s\n", escape(failure.Violation.Guarantee))
		return nil
	}
	fmt.Fprintf(command.OutOrStdout(), "FAIL %s\n", escape(outcome.Violation.Error()))
	return exitWith(statusFailed)
}

func replayInColour(out io.Writer) bool { return isTerminal(out) && os.Getenv("NO_COLOR") == "" }

func (o *replayOptions) draw(command *cobra.Command, picture *diagram.Diagram) error {
	if o.page == "" {
		return picture.WriteText(command.OutOrStdout(), replayInColour(command.OutOrStdout()))
	}
	var page bytes.Buffer
	if err := picture.WritePage(&page); err != nil {
		return err
	}
	if err := os.WriteFile(o.page, page.Bytes(), 0o666); err != nil {
		return err
	}
	notef(command, "wrote %s", o.page)
	return nil
}

func (o *replayOptions) replayRecording(command *cobra.Command, path string, file *bufio.Reader) error {
	picture, progress := &diagram.Diagram{Title: "Replay of " + path}, newProgress(command)
	recording, steps := picture.Recording(), 0
	result, err := replay.Run(command.Context(), file, func(step replay.Step) {
		steps++
		if steps%1024 == 0 {
			progress.showf("%d inputs", steps)
		}
		recording.Draw(step.Target, step.Method, step.Summary, step.Args, step.Outputs)
	})
	progress.clear()
	if err != nil {
		return badInputf("%s: %w", path, err)
	}
	verdict, status := fmt.Sprintf("SAME: the %s gave the same %d outputs for its %d inputs", result.Of, result.Outputs, result.Inputs), error(nil)
	if result.Earlier {
		verdict = fmt.Sprintf("DIFFERENT BUILD: the %s's %d inputs were drawn; only the build that made this recording can repeat its outputs", result.Of, result.Inputs)
	}
	if result.Overwritten {
		verdict = fmt.Sprintf("LATEST ONLY: the %s's last %d inputs were drawn; its outputs cannot be repeated, because the recording has overwritten its start", result.Of, result.Inputs)
	}
	switch {
	case result.Panic != "":
		verdict, status = "PANIC at "+result.Panic, exitWith(statusFailed)
		recording.Mark("no-panic: " + result.Panic)
	case result.Difference != "":
		verdict, status = "DIFFERENT: "+result.Difference+"; is the recording from another build?", exitWith(statusFailed)
		recording.Mark("same-outputs: " + result.Difference)
	case !result.Whole:
		const early = "stops early: it reached its size limit, or its process was killed or still runs"
		notef(command, "the recording %s", early)
		picture.Summary = []string{"The recording " + early + "."}
	}
	compared := "The recorded inputs were given to this build, and its outputs were compared with the recorded ones."
	if result.Earlier || result.Overwritten {
		compared = "Nothing was compared."
	}
	picture.Summary = slices.Insert(picture.Summary, 0, verdict, compared+" The guarantees were not checked.")
	if err := o.draw(command, picture); err != nil {
		return err
	}
	fmt.Fprintln(command.OutOrStdout(), escape(verdict))
	return status
}
