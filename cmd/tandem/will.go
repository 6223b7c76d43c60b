package main

import (
	"github.com/spf13/pflag"

	"example.com/tandem/impl/client"
)

// willFlags is the message that the broker publishes if the command dies.
type willFlags struct {
	topic, text string
	retain      bool
}

func (c *connector) addWillFlags() {
	flags, w := c.command.Flags(), &c.will
	flags.StringVar(&w.topic, "will-topic", "", "have the broker publish on this `topic` if the command goes without a farewell")
	flags.StringVar(&w.text, "will-message", "", "the `payload` of that message")
	flags.BoolVar(&w.retain, "will-retain", false, "keep that message as the topic's value; an empty one clears it")
}

func (w *willFlags) options(flags *pflag.FlagSet) ([]client.Option, error) {
	switch {
	case flags.Changed("will-topic"):
		return []client.Option{client.WithWill(client.Message{Topic: w.topic, Payload: []byte(w.text), Retain: w.retain})}, nil
	case flags.Changed("will-message") || flags.Changed("will-retain"):
		return nil, badInputf("--will-message and --will-retain need --will-topic")
	}
	return nil, nil
}
