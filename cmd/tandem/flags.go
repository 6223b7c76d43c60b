package main

import (
	"io"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/model/topic"
)

func addDialectFlag(command *cobra.Command, dialect *topic.Dialect) {
	addChoiceFlag(command, dialect, "dialect", "the syntax of filters", "mqtt", "amqp", "prefix")
}

// addChoiceFlag adds a flag whose help and shell completion list its names.
func addChoiceFlag(command *cobra.Command, value flagvalue.Enum, name, usage string, names ...string) {
	command.Flags().Var(flagvalue.Named{Enum: value}, name, usage+": "+strings.Join(names, ", "))
	// This fails only for a flag that is missing or has a completion already.
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

func addCongestionFlag(command *cobra.Command, algorithm *string) {
	command.Flags().StringVar(algorithm, "congestion", "",
		"the TCP congestion control `algorithm` for what this process sends, such as cubic or bbr; also $TANDEM_CONGESTION (default: the system's)")
	// This fails only for a flag that is missing or has a completion already.
	_ = command.RegisterFlagCompletionFunc("congestion", cobra.FixedCompletions([]string{"bbr", "cubic", "reno"}, cobra.ShellCompDirectiveNoFileComp))
}

// readingFirst makes command read its input before it waits for a broker. An
// error in reading counts as bad input.
func readingFirst(command *cobra.Command, read func(args []string) error) *cobra.Command {
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := read(args); err != nil {
			return badInput(err)
		}
		return run(command, args)
	}
	return command
}

// readInput returns a file, or stdin for "-", cut one byte past a limit.
func readInput(command *cobra.Command, path string, limit int64) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(io.LimitReader(command.InOrStdin(), limit+1))
	}
	return localfile.Read(path, limit)
}

// widestLimits finds the mistakes in a name that need no broker. The broker's limits may be tighter.
var widestLimits = topic.Limits{Levels: math.MaxInt}

const recordDefaultBytes = 256 << 20

func addRecordFlags(command *cobra.Command, path *string, limit *int, latest *bool) {
	command.Flags().StringVar(path, "record", "", `keep the protocol's inputs, messages among them, in this `+"`file`"+` for "tandem replay"`)
	command.Flags().Var(flagvalue.Size(limit, recordDefaultBytes).Positive(), "record-limit", "the largest size of the recording, at which it stops unless it has --record-latest")
	command.Flags().BoolVar(latest, "record-latest", false, "at --record-limit, overwrite the recording's oldest part, so that it keeps the latest traffic")
}
