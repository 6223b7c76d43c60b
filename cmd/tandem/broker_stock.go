package main

import (
	"errors"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/broker"
	"example.com/tandem/model/message"
	"example.com/tandem/model/stock"
)

func addBrokerStockFlags(command *cobra.Command, settings *broker.Stock) {
	flags, defaults := command.Flags(), stock.DefaultConfig()
	flags.StringVar(&settings.XSub, "xsub", "", "the `address` for ZeroMQ PUB sockets to connect to")
	flags.StringVar(&settings.XPub, "xpub", "", "the `address` for ZeroMQ SUB sockets to connect to")
	flags.StringVar(&settings.Pull, "pull", "", "the `address` for ZeroMQ PUSH sockets to connect to")
	flags.StringSliceVar(&settings.Taps, "tap", nil, "the `address` of a ZeroMQ PUB socket for the broker to dial; repeatable")
	addChoiceFlag(command, (*stockOverflow)(&settings.Drop), "xpub-overflow", "what happens when a SUB socket's queue is full", "block", "drop")
	flags.Var(sizeFlag(&settings.QueueBytes, defaults.QueueBytes).positive(), "xpub-queue", "the size of each SUB socket's queue")
	flags.Var(durationFlag(&settings.Stall, defaults.Stall).positive(), "xpub-stall",
		"how long a SUB socket may take nothing and still hold publishers back")
}

// stockOverflow is true for drop.
type stockOverflow bool

func (o *stockOverflow) String() string {
	if *o {
		return message.Drop.String()
	}
	return message.Block.String()
}

func (o *stockOverflow) UnmarshalText(text []byte) error {
	var policy message.Overflow
	if policy.UnmarshalText(text) != nil || policy == message.Latest {
		return errors.New("use block or drop")
	}
	*o = policy == message.Drop
	return nil
}
