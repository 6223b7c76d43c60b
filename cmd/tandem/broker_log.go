package main

import (
	"fmt"
	"log/slog"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/logqueue"
)

// brokerLog is how a broker writes to stderr.
type brokerLog struct {
	format string
	level  slog.Level
	// logger is set by open.
	logger *slog.Logger
}

func (l *brokerLog) addFlags(command *cobra.Command) {
	l.format = "text"
	formats := []string{"text", "json"}
	addChoiceFlag(command, flagvalue.OneOf{Value: &l.format, Names: formats}, "log-format", "the form of log lines", formats...)
	addChoiceFlag(command, &l.level, "log-level", "the least severe lines to log", "debug", "info", "warn", "error")
}

// open puts a queue in front of all that the command writes to stderr from now on,
// so that a reader which stops or leaves cannot stop the broker.
func (l *brokerLog) open(command *cobra.Command) {
	signal.Ignore(syscall.SIGPIPE)
	stderr, options := command.ErrOrStderr(), &slog.HandlerOptions{Level: l.level}
	var handler slog.Handler = slog.NewTextHandler(stderr, options)
	if l.format == "json" {
		handler = slog.NewJSONHandler(stderr, options)
	}
	queue := logqueue.For(slog.New(handler))
	l.logger = queue.Logger()
	command.Root().SetErr(queue.Writer(stderr))
}

// logReady writes the line that scripts wait for, whatever the level. The other
// ports come before it, so that a script which has read it knows every address.
func (l *brokerLog) logReady(command *cobra.Command, mode broker.Mode, running *broker.Broker) {
	record := slog.NewRecord(time.Now(), slog.LevelInfo, "ready", 0)
	record.Add("mode", mode.String(), "address", running.Address())
	var others []string
	add := func(name string, addresses ...string) {
		if joined := strings.Join(addresses, ","); joined != "" {
			record.Add(name, joined)
			for _, address := range addresses {
				others = append(others, fmt.Sprintf("%s at %s", name, address))
			}
		}
	}
	stock, gateways := running.Stock(), running.Gateways()
	add("xsub", stock.XSub)
	add("xpub", stock.XPub)
	add("pull", stock.Pull)
	add("mqtt", gateways.MQTT...)
	add("amqp", gateways.AMQP...)
	add("stomp", gateways.STOMP...)
	add("websocket", gateways.WebSocket...)
	add("pubsub", gateways.PubSub...)
	add("http", running.HTTPAddress())
	if l.format == "json" {
		_ = slog.NewJSONHandler(command.ErrOrStderr(), nil).Handle(command.Context(), record) // A failure of stderr cannot be reported.
		return
	}
	if len(others) > 0 {
		notef(command, "listening: %s", strings.Join(others, ", "))
	}
	notef(command, "ready: %s mode at %s", mode, running.Address())
}
