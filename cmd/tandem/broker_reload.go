package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/settings"
	"example.com/tandem/impl/broker"
)

// authorityPollTime is how often the files of TLS authorities are looked at.
const authorityPollTime = time.Second

// reloader keeps a running broker's settings in step with their files.
type reloader struct {
	hangups chan os.Signal
	// started is the flags that the broker starts with, and commandLine those of them that no file can override.
	started     *pflag.FlagSet
	commandLine settings.Values

	// config and more are the last settings that the broker took.
	config *broker.Config
	more   *settings.Broker
}

// newReloader precedes the first reading of the settings. From then on SIGHUP does not
// end the process, and one that comes during the start is acted on after it.
func newReloader(flags *pflag.FlagSet, config *broker.Config, more *settings.Broker) *reloader {
	r := &reloader{hangups: make(chan os.Signal, 1), started: flags, commandLine: settings.CommandLine(flags), config: config, more: more}
	signal.Notify(r.hangups, syscall.SIGHUP)
	return r
}

// run has a goroutine of its own, so that a file which cannot be read holds up no shutdown.
func (r *reloader) run(ctx context.Context, running *broker.Broker, logger *slog.Logger) {
	poll := time.NewTicker(authorityPollTime)
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.hangups:
			if err := r.reload(running, logger); err != nil {
				logger.Error("cannot reload; the old settings stay in force", "cause", err.Error())
			}
		case <-poll.C:
			if err := r.renewAuthorities(running, logger); err != nil {
				logger.Warn("keeping the old TLS authorities", "cause", err.Error())
			}
		}
	}
}

// reload reads every setting as a start would, into flags that have their defaults.
func (r *reloader) reload(running *broker.Broker, logger *slog.Logger) error {
	command, config, more := defineBrokerCommand()
	if err := r.commandLine.Apply(command.Flags()); err != nil {
		return err
	}
	warn := func(format string, args ...any) { logger.Warn(fmt.Sprintf(format, args...)) }
	if err := completeBrokerSettings(command, config, more, warn); err != nil {
		return err
	}
	fields, err := running.Reload(*config)
	if err != nil {
		return more.Locate(err)
	}
	r.config, r.more = config, more
	if names := settings.NeedRestart(r.started, command.Flags(), fields); len(names) > 0 {
		logger.Warn("some changed settings need a restart, and keep their old values until then", "settings", strings.Join(names, ", "))
	}
	logger.Info("settings reloaded")
	return nil
}

func (r *reloader) renewAuthorities(running *broker.Broker, logger *slog.Logger) error {
	renewed, err := r.more.RenewAuthorities(r.config)
	if !renewed {
		return err
	}
	if _, err := running.Reload(*r.config); err != nil {
		return err
	}
	logger.Info("TLS authorities reloaded")
	return nil
}
