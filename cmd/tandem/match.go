package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/tandem/model/topic"
)

func newMatchCommand() *cobra.Command {
	var dialect topic.Dialect
	command := &cobra.Command{
		Use:   "match [flags] [--] FILTER TOPIC",
		Short: "Tell whether a filter matches a topic",
		Long: `Tell whether a filter matches a topic, with no broker.

The exit status is 0 for a match, 1 for no match, and 2 if either is invalid.

  mqtt     levels split at /   + is one level, a last # is the rest
  amqp     words split at .    * is one word, # is zero or more words
  prefix   any bytes           the topic begins with the filter`,
		Example: `  tandem match 'prices/+/bid' prices/eur/bid
  tandem match --dialect amqp 'logs.#.error' logs.error
  tandem match --dialect prefix -- -tx -tx_raw`,
		Args:                  arguments(2, 2),
		ValidArgsFunction:     cobra.NoFileCompletions,
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			return runMatch(command, topic.Filter{Dialect: dialect, Pattern: args[0]}, args[1])
		},
	}
	addDialectFlag(command, &dialect)
	return command
}

func runMatch(command *cobra.Command, filter topic.Filter, name string) error {
	matched, err := topic.DefaultLimits().Evaluate(filter, name)
	if err != nil {
		return badInput(err)
	}
	if !matched {
		fmt.Fprintln(command.OutOrStdout(), "no match")
		return exitWith(statusFailed)
	}
	fmt.Fprintln(command.OutOrStdout(), "match")
	if !filter.Matches(name) {
		notef(command, "note: only a stock socket can send an empty topic, and only prefix filters receive it")
	}
	return nil
}
