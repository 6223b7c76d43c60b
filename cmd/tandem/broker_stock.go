package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/settings"
	"example.com/tandem/impl/broker"
	"example.com/tandem/model/gateway/zmq"
)

func addBrokerStockFlags(command *cobra.Command, stock *broker.Stock) {
	flags, defaults := command.Flags(), zmq.DefaultConfig()
	flags.StringVar(&stock.XSub, "xsub", "", "the `address` for ZeroMQ PUB sockets to connect to")
	flags.StringVar(&stock.XPub, "xpub", "", "the `address` for ZeroMQ SUB sockets to connect to")
	flags.StringVar(&stock.Pull, "pull", "", "the `address` for ZeroMQ PUSH sockets to connect to")
	flags.StringSliceVar(&stock.Taps, "tap", nil, "the `address` of a ZeroMQ PUB socket for the broker to dial; repeatable")
	addChoiceFlag(command, stockOverflow{&stock.XPubOverflow}, "xpub-overflow", "what happens when the queue of a SUB socket or an MQTT connection is full", "block", "drop")
	flags.Var(flagvalue.Size(&stock.XPubQueueBytes, defaults.QueueBytes).Positive(), "xpub-queue-size", "the size of the queue of each SUB socket and MQTT connection")
	flags.Var(flagvalue.Duration(&stock.XPubStall, defaults.Stall).Positive(), "xpub-stall",
		"how long a SUB socket or an MQTT client may take nothing and still hold publishers back")
	flags.BoolVar(&stock.Heartbeats, "stock-heartbeats", false,
		"keep ZeroMQ publishers alive while they are held back, for programs that set ZMQ_HEARTBEAT_IVL")
	flags.BoolVar(&stock.LeaderOnly, "stock-leader-only", false,
		"make followers hang up on ZeroMQ sockets, for programs that connect one socket to every member")
	flags.BoolVar(&stock.ForwardSubscriptions, "forward-subscriptions", false,
		"pass each subscription on to ZeroMQ publishers and taps, as a proxy does, in place of asking them for everything")
}

func addBrokerStockLoginFlags(flags *pflag.FlagSet, files *settings.Broker, stock *broker.Stock) {
	flags.StringVar(&files.CurveKeyFile, "curve-key-file", "",
		"a `file` with the broker's secret CURVE key, as from \"tandem keygen\"; ZeroMQ sockets must then use CURVE")
	flags.StringSliceVar(&stock.Mechanisms, "stock-mechanisms", nil,
		"the `mechanisms` that ZeroMQ sockets may use, of null, plain and curve (default: curve with a key; else null, and plain with users and no TLS)")
	flags.StringArrayVar(&files.TapKeyFiles, "tap-curve-key-file", nil,
		"the public key of every tap or of one, which is then dialled with CURVE, as `"+settings.TapPlaceholder+"`; repeatable")
	flags.StringArrayVar(&files.TapPasswordFiles, "tap-password-file", nil,
		"the line NAME=PASSWORD for every tap or for one, which is then dialled with PLAIN, as `"+settings.TapPlaceholder+"`; repeatable")
}

// stockOverflow is a policy other than latest.
type stockOverflow struct{ *broker.Overflow }

func (o stockOverflow) UnmarshalText(text []byte) error {
	if o.Overflow.UnmarshalText(text) != nil || (*o.Overflow != broker.Block && *o.Overflow != broker.Drop) {
		return errors.New("use block or drop")
	}
	return nil
}
