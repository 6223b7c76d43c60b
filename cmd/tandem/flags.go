package main

import (
	"cmp"
	"encoding"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/model/topic"
)

const defaultBroker = "tcp://127.0.0.1:5555"

func addBrokerFlag(command *cobra.Command, address *string) {
	command.Flags().StringVar(address, "broker", cmp.Or(os.Getenv("TANDEM_BROKER"), defaultBroker),
		"the broker's `address`: tcp://host:port, host:port or ipc://path; also $TANDEM_BROKER")
}

func addDialectFlag(command *cobra.Command, dialect *topic.Dialect) {
	addChoiceFlag(command, dialect, "dialect", "the syntax of filters", "mqtt", "amqp", "prefix")
}

// choice is a value with a few names, which parses them itself.
type choice interface {
	encoding.TextUnmarshaler
	fmt.Stringer
}

type choiceFlag struct{ choice }

func (f choiceFlag) Set(text string) error { return f.UnmarshalText([]byte(text)) }
func (f choiceFlag) String() string        { return strings.ToLower(f.choice.String()) }
func (choiceFlag) Type() string            { return "name" }

// addChoiceFlag adds a flag whose help and shell completion list its names.
func addChoiceFlag(command *cobra.Command, value choice, name, usage string, names ...string) {
	command.Flags().Var(choiceFlag{value}, name, usage+": "+strings.Join(names, ", "))
	// This fails only for a flag that is missing or has a completion already.
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}
