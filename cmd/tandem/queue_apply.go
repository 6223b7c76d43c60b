package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/queuefile"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/gatewaycall"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/gateway/rabbit/definitions"
)

const queueApplyHelp = `Make the broker's queues match a YAML file, or stdin if FILE is -, and print the
difference. Queues that the file does not name are left alone, and so are all
messages. The keys are the flags of tandem queue create:

  queues:
    - name: resize
      bind: ["images/#", {filter: "*.scan", dialect: amqp, attributes: {region: eu}}]
      max-attempts: 5

The file can also declare Google Pub/Sub's topics and subscriptions. With no
project, their names must be full ones, such as projects/shop/topics/orders:

  project: shop
  topics: [orders, {name: failed, retention: 7d}]
  subscriptions:
    - {name: billing, topic: orders, dead-letter: failed, max-attempts: 5}

A topic's other keys are labels, schema and encoding. A subscription's are labels,
filter, ack-deadline, retention, keep-acked, ordering, exactly-once, expiration
(which may be never), min-backoff, max-backoff, push, push-unwrapped and
push-metadata.

FILE may also be the JSON that rabbitmqctl export_definitions writes. Its virtual
hosts, exchanges, queues and bindings are then created. Whatever cannot be
carried over, such as a user or a policy, gets a line that begins with "skip".`

func newQueueApplyCommand() *cobra.Command {
	var file queuefile.File
	var export *queuefile.Export
	command := &cobra.Command{
		Use:   "apply FILE",
		Short: "Create or update the queues that a file declares",
		Long:  queueApplyHelp,
		Example: `  tandem queue apply queues.yaml --dry-run
  tandem queue apply queues.yaml
  tandem queue apply rabbitmq-definitions.json`,
		Args:              arguments(1, 1),
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	dryRun := command.Flags().Bool("dry-run", false, "print the difference, and change nothing")
	virtualHost := command.Flags().String("vhost", definitions.DefaultVirtualHost,
		"the virtual `host` for those of RabbitMQ's definitions that name none, as in the export of a single host")
	withBrokerTask(command, func(ctx context.Context, c *client.Client, _ []string, out io.Writer) (err error) {
		var changes int
		if export != nil {
			changes, err = applyExport(ctx, c, export, *dryRun, out)
		} else {
			changes, err = applyQueueFile(ctx, c, file, *dryRun, out)
		}
		if err == nil && changes == 0 {
			notef(command, "nothing to change")
		}
		return err
	})
	return readingFirst(command, func(args []string) error {
		data, err := readInput(command, args[0], queuefile.MaxBytes)
		switch {
		case err != nil:
		case queuefile.IsExport(data):
			export, err = queuefile.ParseExport(args[0], data, *virtualHost)
		case command.Flags().Changed("vhost"):
			err = fmt.Errorf("--vhost is for RabbitMQ's definitions, and %s is not such a file", args[0])
		default:
			file, err = queuefile.Parse(args[0], data)
		}
		return err
	})
}

// applyExport prints each change and each omission, and returns the number of changes.
func applyExport(ctx context.Context, c *client.Client, export *queuefile.Export, dryRun bool, out io.Writer) (int, error) {
	answer, err := callAMQP(ctx, c, definitions.Request{Operation: definitions.Import, DryRun: dryRun, Definitions: export.Definitions})
	if err != nil {
		return 0, err
	}
	for _, item := range answer.Changes {
		fmt.Fprintln(out, "create", escape(item.String()))
	}
	for _, omission := range slices.Concat(answer.Omissions, export.Omissions) {
		fmt.Fprintln(out, "skip", escape(omission.String()+": "+omission.Reason))
	}
	return len(answer.Changes), nil
}

// applyQueueFile prints each change, and returns their number. It checks all before it changes any.
func applyQueueFile(ctx context.Context, c *client.Client, file queuefile.File, dryRun bool, out io.Writer) (count int, err error) {
	if len(file.PubSub.Topics)+len(file.PubSub.Subscriptions) > 0 {
		if _, err := c.DiffQueues(ctx, file.Queues); err != nil {
			return 0, err
		}
		file.PubSub.DryRun = dryRun
		count, err = applyPubSub(ctx, c, file.PubSub, out)
		if err != nil {
			return count, err
		}
	}
	apply := c.ApplyQueues
	if dryRun {
		apply = c.DiffQueues
	}
	changes, err := apply(ctx, file.Queues)
	for _, change := range changes {
		printQueueChange(out, change)
	}
	return count + len(changes), err
}

func applyPubSub(ctx context.Context, c *client.Client, declared api.Declaration, out io.Writer) (count int, err error) {
	changes, err := gatewaycall.Call[[]api.Change](ctx, c, "pubsub", declared)
	for _, change := range changes {
		if change.Action == "unchanged" {
			continue
		}
		count++
		fmt.Fprintln(out, escape(change.Action+" "+change.Name))
		for _, field := range change.Fields {
			fmt.Fprintln(out, "  ~", escape(field))
		}
	}
	return count, err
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
