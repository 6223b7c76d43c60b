package main

import (
	"errors"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/impl/broker"
	"example.com/tandem/model/gateway/zmq"
)

func addBrokerStockFlags(command *cobra.Command, settings *broker.Stock) {
	flags, defaults := command.Flags(), zmq.DefaultConfig()
	flags.StringVar(&settings.XSub, "xsub", "", "the `address` for ZeroMQ PUB sockets to connect to")
	flags.StringVar(&settings.XPub, "xpub", "", "the `address` for ZeroMQ SUB sockets to connect to")
	flags.StringVar(&settings.Pull, "pull", "", "the `address` for ZeroMQ PUSH sockets to connect to")
	flags.StringSliceVar(&settings.Taps, "tap", nil, "the `address` of a ZeroMQ PUB socket for the broker to dial; repeatable")
	addChoiceFlag(command, stockOverflow{&settings.XPubOverflow}, "xpub-overflow", "what happens when a SUB socket's queue is full", "block", "drop")
	flags.Var(flagvalue.Size(&settings.XPubQueueBytes, defaults.QueueBytes).Positive(), "xpub-queue-size", "the size of each SUB socket's queue")
	flags.Var(flagvalue.Duration(&settings.XPubStall, defaults.Stall).Positive(), "xpub-stall",
		"how long a SUB socket may take nothing and still hold publishers back")
	flags.BoolVar(&settings.Heartbeats, "stock-heartbeats", false,
		"keep ZeroMQ publishers alive while they are held back, for programs that set ZMQ_HEARTBEAT_IVL")
	flags.BoolVar(&settings.LeaderOnly, "stock-leader-only", false,
		"make followers hang up on ZeroMQ sockets, for programs that connect one socket to every member")
}

// stockOverflow is a policy other than latest.
type stockOverflow struct{ *broker.Overflow }

func (o stockOverflow) UnmarshalText(text []byte) error {
	if o.Overflow.UnmarshalText(text) != nil || (*o.Overflow != broker.Block && *o.Overflow != broker.Drop) {
		return errors.New("use block or drop")
	}
	return nil
}
