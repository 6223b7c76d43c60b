package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/broker"
	core "example.com/tandem/model/broker"
)

func init() { addCommand(newBrokerCommand) }

func newBrokerCommand() *cobra.Command {
	var config broker.Config
	var log brokerLog
	command := &cobra.Command{
		Use:   "broker",
		Short: "Run a broker",
		Long: `Run a broker until SIGINT or SIGTERM. A line on stderr says when it serves.

In routing mode every message goes through the broker. In direct mode it only
introduces subscribers to publishers. In overlay mode it arranges clients in a
ring, where they relay for one another. Clients learn the mode, the timings and
the limits from the broker.

Every flag is also a variable, such as TANDEM_MAX_PAYLOAD, and a key of the
--config file, which can list users and their permissions too.`,
		Example: `  tandem broker
  tandem broker --data /var/lib/tandem
  tandem broker --mode direct --listen tcp://0.0.0.0:5555
  tandem broker --xsub 127.0.0.1:5556 --xpub 127.0.0.1:5557 --http 127.0.0.1:9555
  tandem broker --listen ipc:///tmp/tandem.sock --heartbeat 250ms --max-payload 64MiB
  tandem broker --config broker.yaml --tls-cert broker.pem --tls-key broker.key`,
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return runBroker(command, config, &log) },
	}
	var modes []string
	for mode := broker.Routing; mode.Valid(); mode++ {
		modes = append(modes, mode.String())
	}
	addChoiceFlag(command, &config.Mode, "mode", "how messages travel", modes...)
	command.Flags().StringVar(&config.Listen, "listen", broker.DefaultAddress,
		"the `address` for clients: tcp://host:port, host:port or ipc://path; port 0 is any free one")
	command.Flags().StringVar(&config.HTTP, "http", "", "the `address` at which to serve /metrics, /status and /healthz")
	log.addFlags(command)
	addBrokerStockFlags(command, &config.Stock)
	command.Flags().StringVar(&config.Data, "data", "", "the `directory` for durable subscriptions; without one, live messaging only")
	addBrokerTimingFlags(command, &config)
	addBrokerLimitFlags(command, &config.Limits)
	addBrokerCluster(command, &config)
	addBrokerSettings(command, &config)
	return command
}

func addBrokerTimingFlags(command *cobra.Command, config *broker.Config) {
	flags, defaults := command.Flags(), core.DefaultConfig()
	flags.Var(durationFlag(&config.Heartbeat, defaults.Terms.Heartbeat).positive(), "heartbeat",
		"the longest that a live peer stays quiet")
	flags.Var(durationFlag(&config.Lease, 0).positive(), "lease",
		"the silence after which a peer is dead (default: five heartbeats)")
	flags.Var(durationFlag(&config.Reach, defaults.Terms.Reach).positive(), "reach",
		"how long a registration waits for a peer before it goes on without it")
	flags.Var(durationFlag(&config.Resume, defaults.Terms.Resume).positive(), "resume",
		"how long messages are kept for a subscriber that is out of contact")
	flags.Var(durationFlag(&config.Grace, defaults.Grace), "grace",
		"how long to wait, before serving, for an earlier broker's clients")
}

func addBrokerLimitFlags(command *cobra.Command, limits *broker.Limits) {
	flags, defaults := command.Flags(), core.DefaultConfig()
	add := func(name string, value unitFlag[int], usage string) { flags.Var(value.positive(), name, usage) }
	add("max-payload", sizeFlag(&limits.PayloadBytes, defaults.Terms.PayloadBytes), "the largest payload")
	add("max-queue-size", sizeFlag(&limits.QueueBytes, defaults.Terms.QueueBytes), "the largest queue that a subscription may ask for")
	add("max-topic-bytes", sizeFlag(&limits.TopicBytes, defaults.Terms.TopicBytes), "the longest topic or filter")
	add("max-topic-levels", countFlag(&limits.TopicLevels, defaults.Terms.Levels), "the most levels in a topic or a filter")
	add("max-members", countFlag(&limits.MembersPerFilter, defaults.MembersPerFilter), "the most subscriptions with the same filter")
	add("max-clients", countFlag(&limits.Clients, defaults.Clients), "the most clients")
	add("max-topics", countFlag(&limits.Topics, defaults.Terms.Topics), "the most topics of one client")
	add("max-subscriptions", countFlag(&limits.Subscriptions, defaults.Terms.Subscriptions), "the most subscriptions of one client")
	add("max-filters", countFlag(&limits.Filters, defaults.Terms.Filters), "the most filters of one client")
}

func runBroker(command *cobra.Command, config broker.Config, log *brokerLog) error {
	ctx := command.Context()
	config.Logger = log.logger(command)
	config.Grace = cmp.Or(config.Grace, -1) // The flag's zero is none, not the default.
	running, err := broker.Start(ctx, config)
	switch {
	case errors.Is(err, context.Canceled):
		return nil
	case errors.Is(err, broker.ErrInvalid):
		return badInput(err)
	case err != nil:
		return explainListening(err)
	}
	log.sayReady(command, config.Mode, running)
	<-ctx.Done()
	// Close has a limit of its own, and a second signal overrules it.
	return running.Close(context.WithoutCancel(ctx))
}

// explainListening rewords the system's "already in use", in which a script
// that waits for the word "ready" would find it.
func explainListening(err error) error {
	if !errors.Is(err, syscall.EADDRINUSE) {
		return err
	}
	return fmt.Errorf("%s; stop its user or choose another address", strings.ReplaceAll(err.Error(), "already ", ""))
}
