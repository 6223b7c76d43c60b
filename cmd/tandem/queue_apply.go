package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/queuefile"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
)

func newQueueApplyCommand() *cobra.Command {
	var declared []client.QueueConfig
	command := &cobra.Command{
		Use:   "apply FILE",
		Short: "Create or update the queues that a file declares",
		Long: `Make the broker's queues match a YAML file, or stdin if FILE is -, and print the
difference. Queues that the file does not name are left alone, and so are all
messages. The keys are the flags of tandem queue create:

  queues:
    - name: resize
      bind: ["images/#", {filter: "*.scan", dialect: amqp, attributes: {region: eu}}]
      max-attempts: 5`,
		Example: `  tandem queue apply queues.yaml --dry-run
  tandem queue apply queues.yaml`,
		Args:              arguments(1, 1),
		ValidArgsFunction: completeYAMLFiles,
	}
	dryRun := command.Flags().Bool("dry-run", false, "print the difference, and change nothing")
	withBrokerTask(command, func(ctx context.Context, c *client.Client, _ []string, out io.Writer) error {
		apply := c.ApplyQueues
		if *dryRun {
			apply = c.DiffQueues
		}
		changes, err := apply(ctx, declared)
		for _, change := range changes {
			printQueueChange(out, change)
		}
		if err == nil && len(changes) == 0 {
			notef(command, "nothing to change")
		}
		return err
	})
	return readingFirst(command, func(args []string) error {
		data, err := readInput(command, args[0], queuefile.MaxBytes)
		if err == nil {
			declared, err = queuefile.Parse(args[0], data)
		}
		return err
	})
}

func printQueueChange(out io.Writer, change client.QueueChange) {
	verb, old := "update", change.Old
	if old == nil {
		// Against the defaults, so that only what the file says is shown.
		verb, old = "create", new(durable.WithDefaults(client.QueueConfig{Name: change.New.Name}))
	}
	fmt.Fprintln(out, verb, escape(change.New.Name))
	printMissing := func(sign string, these, from []queuefile.Setting) {
		for _, setting := range these {
			if setting.Value != "" && !slices.Contains(from, setting) {
				fmt.Fprintf(out, "  %s %s: %s\n", sign, setting.Name, escape(setting.Value))
			}
		}
	}
	before, after := queuefile.Describe(*old), queuefile.Describe(change.New)
	if change.Old != nil {
		printMissing("-", before, after)
	}
	printMissing("+", after, before)
}
