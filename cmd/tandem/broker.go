package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/settings"
	"example.com/tandem/impl/broker"
)

func newBrokerCommand() *cobra.Command {
	command, _, _ := defineBrokerCommand()
	return command
}

// defineBrokerCommand also returns what the command's flags are bound to.
func defineBrokerCommand() (*cobra.Command, *broker.Config, *settings.Broker) {
	var config broker.Config
	var log brokerLog
	var more settings.Broker
	command := &cobra.Command{
		Use:   "broker",
		Short: "Run a broker",
		Long: `Run a broker until SIGINT or SIGTERM. A line on stderr says when it serves.

In routing mode every message goes through the broker. In direct mode it only
introduces subscribers to publishers. In overlay mode it arranges clients in a
ring, where they relay for one another. Clients learn the mode, the timings and
the limits from the broker.

Every flag is also a variable, such as TANDEM_MAX_PAYLOAD, and a key of the
--config file, which can list users and their permissions too. SIGHUP reloads
users, permissions, tokens, keys, and the limits on users and connections.`,
		Example: `  tandem broker
  tandem broker --data /var/lib/tandem
  tandem broker --in-memory --mqtt 127.0.0.1:1883 --amqp 127.0.0.1:5672 --pubsub 127.0.0.1:8085
  tandem broker --mode direct --listen tcp://0.0.0.0:5555
  tandem broker --xsub 127.0.0.1:5556 --xpub 127.0.0.1:5557 --http 127.0.0.1:9555
  tandem broker --listen ipc:///tmp/tandem.sock --heartbeat 250ms --max-payload 64MiB
  tandem broker --config broker.yaml --tls-cert broker.pem --tls-key broker.key`,
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return runBroker(command, &config, &more, &log) },
	}
	var modes []string
	for mode := broker.Routing; mode.Valid(); mode++ {
		modes = append(modes, mode.String())
	}
	addChoiceFlag(command, &config.Mode, "mode", "how messages travel", modes...)
	command.Flags().StringVar(&config.Listen, "listen", broker.DefaultAddress,
		"the `address` for clients: tcp://host:port, host:port or ipc://path; port 0 is any free one")
	addBrokerHTTPFlags(command.Flags(), &config)
	addCongestionFlag(command, &config.Congestion)
	log.addFlags(command)
	addBrokerStockFlags(command, &config.Stock)
	addBrokerStockLoginFlags(command.Flags(), &more, &config.Stock)
	command.Flags().StringVar(&config.Data, "data", "", "the `directory` for durable subscriptions; without one, live messaging only")
	addBrokerGatewayFlags(command.Flags(), &config)
	addBrokerTimingFlags(command.Flags(), &config)
	addBrokerLimitFlags(command.Flags(), &config.Limits)
	addBrokerClusterFlags(command.Flags(), &more)
	addBrokerSecurityFlags(command.Flags(), &more, &config)
	addRecordFlags(command, &config.Record, &config.RecordBytes, &config.RecordLatest)
	return command, &config, &more
}

func runBroker(command *cobra.Command, config *broker.Config, more *settings.Broker, log *brokerLog) error {
	reloads := newReloader(command.Flags(), config, more)
	if err := completeBrokerSettings(command, config, more, noter(command)); err != nil {
		return badInput(err)
	}
	ctx := command.Context()
	log.open(command)
	config.Logger = log.logger
	paceCollector()
	go releaseWhenQuiet(ctx)
	running, err := broker.Start(ctx, *config)
	switch {
	case errors.Is(err, context.Canceled):
		return nil
	case errors.Is(err, broker.ErrInvalid):
		return badInput(more.Locate(err))
	case err != nil:
		return explainListening(err)
	}
	log.logReady(command, config.Mode, running)
	go reloads.run(ctx, running, config.Logger)
	<-ctx.Done()
	// Close has its own time limit, and a second signal ends the process at once.
	return running.Close(context.WithoutCancel(ctx))
}

func completeBrokerSettings(command *cobra.Command, config *broker.Config, more *settings.Broker, warn settings.Warn) error {
	err := more.Complete(command.Flags(), config, warn)
	config.Grace = cmp.Or(config.Grace, -1) // On the command line, zero means no grace period.
	config.MetricsQueues = cmp.Or(config.MetricsQueues, -1)
	return err
}

// explainListening rewords the system's "already in use", in which a script
// that waits for the word "ready" would find it.
func explainListening(err error) error {
	if !errors.Is(err, syscall.EADDRINUSE) {
		return err
	}
	return fmt.Errorf("%s; stop its user or choose another address", strings.ReplaceAll(err.Error(), "already ", ""))
}
