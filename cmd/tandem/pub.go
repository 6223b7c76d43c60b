package main

import (
	"bufio"
	"cmp"
	"errors"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/publish"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
)

// pubCommand holds the flags of tandem pub.
type pubCommand struct {
	*connector
	job        publish.Job
	size       int
	confirm    bool
	conditions publish.Conditions

	// typed is set if a person types the lines, whom a progress line would disturb.
	typed   bool
	skipped atomic.Int64
}

func newPubCommand() *cobra.Command {
	var p pubCommand
	command := &cobra.Command{
		Use:   "pub [flags] TOPIC [MESSAGE]",
		Short: "Publish messages",
		Long: `Publish MESSAGE, a made-up payload of --size bytes, or else each line of stdin.

The exit status is 0 only if the next hop confirmed every message: the broker
in routing mode, and otherwise each subscriber that is still registered. A
message with no subscriber is dropped, which is not a failure. At the end pub
waits for confirmations until none has come for --timeout.

With --confirm it is 0 only if every matching queue has every message on disk,
and stdout has the ID of each that was confirmed.`,
		Example: `  tandem pub prices/eur 1.0842
  tail -f app.log | tandem pub logs/app
  tandem pub load/test --size 1KiB --count 10000 --rate 500/s
  tandem pub --confirm orders/new '{"id": 7}' --ordering-key customer-12
  tandem pub --confirm --delay 10m reminders/new 'call back'
  tandem pub --retain robot/config '{"speed": 2}'
  tandem pub -- readings/outside -3.5`,
		Args:                  arguments(1, 2),
		DisableFlagsInUseLine: true,
		RunE:                  func(_ *cobra.Command, args []string) error { return p.run(args) },
	}
	p.connector = newConnector(command)
	p.completeTopics(1)
	p.addPeerFlags()
	flags := command.Flags()
	flags.Var(flagvalue.Count(&p.job.Count, 0), "count", "how many messages; 0 is no limit (default: 1, or every line of stdin)")
	flags.Var(flagvalue.Rate(&p.job.Rate), "rate", "the pace, such as 200/s or 30/min (default: flat out)")
	flags.Var(flagvalue.Size(&p.size, 0), "size", "make up payloads of this size, such as 64 or 1KiB")
	addChoiceFlag(command, &p.job.Message.Framing, "framing", "how ZeroMQ SUB sockets see the topic and the payload", "multipart", "spaced", "joined")
	flags.Var(flagvalue.Duration(&p.job.Message.Expiry, 0), "expiry", "after this long, subscribers get a gap in a message's place, and queues dead-letter it")
	flags.BoolVar(&p.neverWait, "never-wait", false, "let no subscriber slow the publishing; a slow one gets gaps")
	flags.BoolVar(&p.job.Message.Retain, "retain", false, "keep the message as the topic's value, for later subscribers; an empty one clears it")
	p.addWillFlags()
	p.addUrgencyFlag()
	p.addDurableFlags(flags)
	return command
}

func (p *pubCommand) addDurableFlags(flags *pflag.FlagSet) {
	m := &p.job.Message
	flags.BoolVar(&p.confirm, "confirm", false, "wait until each message is on the broker's disk, and print its ID")
	flags.BoolVar(&p.conditions.Mandatory, "mandatory", false, "confirm, and fail if no queue takes the message")
	flags.BoolVar(&p.conditions.Immediate, "immediate", false, "confirm, and fail if no consumer is ready for the message")
	flags.StringVar(&p.conditions.Key, "deduplication-key", "", "confirm, and store nothing twice if run again with this `key` within ten minutes")
	addHeaderFlags(flags, m)
	flags.StringVar(&m.OrderingKey, "ordering-key", "", "in a queue, messages with one `key` are handled in order, one at a time")
	flags.Uint8Var(&m.Priority, "priority", 0, "in a queue, a higher `number` goes first: 0 to 9")
	flags.Var(flagvalue.Duration(&m.Delay, 0), "delay", "confirm, and have the message enter its queues only after this long")
	flags.BoolVar(&m.Transient, "transient", false, "in a queue, keep the payload off the disk")
}

func addHeaderFlags(flags *pflag.FlagSet, m *client.Message) {
	flags.Var((*flagvalue.Attributes)(&m.Attributes), "attribute", "an attribute of every message; repeat for more")
	flags.StringVar(&m.ContentType, "content-type", "", "the payload's media `type`")
}

func (p *pubCommand) run(args []string) (err error) {
	if len(args) > 1 && p.command.Flags().Changed("size") {
		return badInputf("give MESSAGE or --size, not both")
	}
	if p.job.Message.Priority > durable.MaxPriority {
		return badInputf("--priority must be from 0 to %d", durable.MaxPriority)
	}
	p.job.Message.Topic = args[0]
	if err := cmp.Or(durable.CheckMessage(&p.job.Message), widestLimits.CheckTopic(p.job.Message.Topic)); err != nil {
		return badInput(err)
	}
	p.job.Timeout, p.job.Grace, p.job.Warn = p.timeout, closeTimeout, noter(p.command)
	p.job.Client, err = p.connect(p.marks(p.job.Message.Topic)...)
	if err != nil {
		return err
	}
	p.job.Payloads, err = p.source(args)
	switch {
	case err != nil:
		return errors.Join(err, p.close(p.job.Client))
	case p.confirm || p.job.Message.Delay > 0 || p.conditions != publish.Conditions{}:
		out := bufio.NewWriter(p.command.OutOrStdout())
		sendErr, confirmErr := p.job.Confirmed(p.command.Context(), p.conditions, out)
		err = cmp.Or(errors.Join(p.explain(sendErr), p.explain(confirmErr), out.Flush()), p.close(p.job.Client))
	default:
		err = p.publishLive()
	}
	if skipped := p.skipped.Load(); err == nil && skipped > 0 {
		return badInputf("lines not published: %d", skipped)
	}
	return err
}

func (p *pubCommand) source(args []string) (publish.Source, error) {
	flags, limit, input := p.command.Flags(), p.job.Client.MaxPayload(), p.command.InOrStdin()
	if len(args) == 1 && !flags.Changed("size") {
		p.typed = isTerminal(input)
		if p.typed {
			notef(p.command, "each line that you type is a message; end with Ctrl-D")
		}
		return publish.Lines(input, limit, func(number int) {
			p.skipped.Add(1)
			notef(p.command, "line %d is over the broker's payload limit of %s and was not published", number, flagvalue.FormatSize(limit))
		}), nil
	}
	if !flags.Changed("count") {
		p.job.Count = 1
	}
	if len(args) > 1 {
		return publish.Repeated([]byte(args[1]), 0), nil
	}
	if p.size > limit {
		return nil, badInputf("--size %s is over the broker's payload limit of %s", flagvalue.FormatSize(p.size), flagvalue.FormatSize(limit))
	}
	return publish.Numbered(p.size), nil
}

func (p *pubCommand) publishLive() error {
	progress := newProgress(p.command)
	err := p.explain(p.job.Live(p.command.Context(), &p.brokerAway, func(published int64) {
		if !p.typed {
			progress.showf("published %d", published)
		}
	}))
	progress.clear()
	closed, closeErr := p.job.Drain(p.command.Context())
	if closed {
		return errors.Join(err, p.explain(closeErr))
	}
	return errors.Join(err, p.close(p.job.Client))
}
