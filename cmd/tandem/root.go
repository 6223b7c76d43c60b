package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tandem/model/yamlfile"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tandem",
		Short: "Publish and subscribe, with live messages and durable queues",
		Long: `Tandem is a publish/subscribe system with live messages and durable queues. Its
broker serves its own clients, and unmodified programs for ZeroMQ, MQTT, AMQP
0-9-1, STOMP and Google Pub/Sub.

Data goes to stdout and everything else to stderr. The exit status is 0 for
success, 1 if the job or the check failed, 2 for bad usage or input, and 3 for
an inconclusive result.`,
		Example: `  tandem demo                      # see it work, with nothing to set up

  tandem broker                    # in one terminal
  tandem sub 'prices/#'            # in a second
  tandem pub prices/eur 1.0842     # in a third`,
		Version:       currentBuild().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(
		newBrokerCommand(), newPubCommand(), newSubCommand(), newRequestCommand(), newReplyCommand(), newNodeCommand(), newDemoCommand(),
		newStatusCommand(), newWhyCommand(), newMatchCommand(), newKeygenCommand(), newVersionCommand(),
		newQueueCommand(), newTopicCommand(), newSchemaCommand(), newExchangeCommand(), newVirtualHostCommand(),
		newBackupCommand(), newRestoreCommand(),
		newClusterCommand(), newOverlayCommand(),
		newSimCommand(), newCheckCommand(), newReplayCommand(), newBenchCommand(), newLabCommand(),
	)
	return root
}

// group returns parent with its subcommands added.
func group(parent *cobra.Command, children ...*cobra.Command) *cobra.Command {
	parent.AddCommand(children...)
	return parent
}

// execute runs the command line, reports an error, and returns the exit status.
func execute(ctx context.Context, root *cobra.Command) int {
	root.InitDefaultCompletionCmd()
	started := false
	prepare(root, &started)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if message := strings.TrimSpace(err.Error()); message != "" {
		fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", command.CommandPath(), escapeLines(message))
	}
	if !started {
		// Cobra itself refused a flag, an argument or a command's name.
		fmt.Fprintf(root.ErrOrStderr(), "Run '%s --help' for usage.\n", command.CommandPath())
		return statusBadInput
	}
	return exitStatus(err)
}

// prepare makes every command in the tree set started when its own code begins,
// and makes every group refuse an unknown subcommand, which cobra would accept.
func prepare(command *cobra.Command, started *bool) {
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			*started = true
			return run(command, args)
		}
	} else if !command.Runnable() && command.HasParent() {
		command.Args = refuseUnknownCommand
		command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	}
	for _, child := range command.Commands() {
		prepare(child, started)
	}
}

func refuseUnknownCommand(parent *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, child := range parent.Commands() {
		if child.IsAvailableCommand() {
			names = append(names, child.Name())
		}
	}
	return fmt.Errorf("unknown command %q; %s", args[0], yamlfile.Suggest(args[0], names))
}

// explainFlagError helps with an argument such as -3.5, which looks like flags.
func explainFlagError(_ *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		return fmt.Errorf("%w; flags begin with two dashes, and an argument that begins with one goes after --", err)
	}
	return err
}

// arguments accepts from least to most arguments, or any number from least up
// if most is negative. Its error shows what the command takes.
func arguments(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("missing an argument; usage: %s", command.UseLine())
		case most >= 0 && len(args) > most:
			return fmt.Errorf("unexpected argument %q; usage: %s", args[most], command.UseLine())
		}
		return nil
	}
}
