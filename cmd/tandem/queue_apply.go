package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/yamlfile"
)

const (
	queueFileVersion  = 1
	maxQueueFileBytes = 16 << 20
	maxQueueFileItems = 1 << 14
)

var queueFileFormat = yamlfile.Format{
	MaxBytes: maxQueueFileBytes,
	TooLarge: "split it, and apply each part",
	Empty:    "begin it with queues:",
	Hints: map[string]yamlfile.Hint{
		"bindings": {Key: "bind"}, "filter": {Key: "bind"}, "filters": {Key: "bind"},
		"token": SecretHint, "tokens": SecretHint, "password": SecretHint, "secret": SecretHint,
	},
}

func init() { addSubcommand("queue", newQueueApplyCommand) }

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
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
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
	return readingFirst(command, func(args []string) (err error) {
		declared, err = readQueueFile(command, args[0])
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
	printMissing := func(sign string, these, from []queueSetting) {
		for _, setting := range these {
			if setting.value != "" && !slices.Contains(from, setting) {
				fmt.Fprintf(out, "  %s %s: %s\n", sign, setting.name, escape(setting.value))
			}
		}
	}
	before, after := describeQueue(*old), describeQueue(change.New)
	if change.Old != nil {
		printMissing("-", before, after)
	}
	printMissing("+", after, before)
}

func readQueueFile(command *cobra.Command, path string) (declared []client.QueueConfig, err error) {
	data, err := readInput(command, path, maxQueueFileBytes)
	if err != nil {
		return nil, err
	}
	file, err := queueFileFormat.Read(path, data)
	if err != nil {
		return nil, err
	}
	file.CheckVersion(queueFileVersion)
	seen := map[string]bool{}
	for _, v := range file.Fields("queues", "version")["queues"].Required("queues: [{name: jobs, bind: jobs/#}]").List(maxQueueFileItems) {
		config := readQueue(v)
		if seen[config.Name] {
			v.Fail("queue %q is declared twice", config.Name)
		}
		seen[config.Name], declared = true, append(declared, config)
	}
	return declared, file.Err()
}

func readQueue(v yamlfile.Value) (config client.QueueConfig) {
	settings, keys := queueSettings(&config), []string{"name", "bind"}
	settings.VisitAll(func(flag *pflag.Flag) { keys = append(keys, flag.Name) })
	fields := v.Fields(keys...)
	config.Name = fields["name"].Required("name: jobs").Text("")
	if bind := fields["bind"]; bind.IsNull() {
		bind.Text("") // It says that a bare # is a comment.
	}
	for _, binding := range fields["bind"].List(maxQueueFileItems) {
		config.Bindings = append(config.Bindings, readBinding(binding))
	}
	settings.VisitAll(func(flag *pflag.Flag) {
		value := fields[flag.Name]
		if !value.Present() {
			return
		}
		text := value.Text("")
		if flag.Value.Type() == "bool" {
			text = strconv.FormatBool(slices.Contains([]string{"true", "yes", "on"}, value.Choice("false", "true", "no", "yes", "off", "on")))
		}
		if err := flag.Value.Set(text); err != nil {
			value.Fail("%v", err)
		}
	})
	if err := checkQueueConfig(config); err != nil {
		v.Fail("%v", err)
	}
	return config
}

func readBinding(v yamlfile.Value) (binding client.Binding) {
	if !v.IsMapping() {
		binding.Filter.Pattern = v.Text("")
		return binding
	}
	fields := v.Fields("filter", "dialect", "attributes", "match")
	binding.Filter.Pattern = fields["filter"].Required("filter: jobs/#").Text("")
	binding.Attributes, binding.MatchAny = fields["attributes"].Pairs(), fields["match"].Choice("all", "any") == "any"
	if err := binding.Filter.Dialect.UnmarshalText([]byte(fields["dialect"].Word("mqtt"))); err != nil {
		fields["dialect"].Fail("%v", err)
	}
	return binding
}
