package main

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/publish"
	"example.com/tandem/cmd/tandem/internal/supervise"
	"example.com/tandem/impl/client"
)

// requestCommand holds the flags of tandem request.
type requestCommand struct {
	*connector
	message client.Message
	count   int
	json    bool
}

func newRequestCommand() *cobra.Command {
	var r requestCommand
	command := &cobra.Command{
		Use:   "request [flags] TOPIC [MESSAGE]",
		Short: "Send a request and print its reply",
		Long: `Send MESSAGE, or else each line of stdin in turn, and print each reply's payload.

A request expires after --timeout, and no responder is handed it after that. The
error then says whether it may have been received. The exit status is 1 if a
request has no responder or no reply in time.`,
		Example: `  tandem request robot/move 'forward 2' --timeout 500ms
  tandem request --json time/now ''`,
		Args:                  arguments(1, 2),
		DisableFlagsInUseLine: true,
		RunE:                  func(_ *cobra.Command, args []string) error { return r.run(args) },
	}
	r.connector = newConnector(command)
	r.completeTopics(1)
	r.addPeerFlags()
	r.addUrgencyFlag()
	flags := command.Flags()
	flags.Lookup("timeout").Usage = "how long to wait for the broker, and for each reply; 0 is no limit"
	flags.Var(flagvalue.Count(&r.count, 1).Positive(), "count", "how many times to send MESSAGE")
	flags.BoolVar(&r.json, "json", false, "print one JSON object for each reply")
	addHeaderFlags(flags, &r.message)
	return command
}

func (r *requestCommand) run(args []string) error {
	r.message.Topic = args[0]
	if err := widestLimits.CheckTopic(r.message.Topic); err != nil {
		return badInput(err)
	}
	if len(args) < 2 && r.command.Flags().Changed("count") {
		return badInputf("--count needs a MESSAGE; each line of stdin is sent once")
	}
	connected, err := r.connect(r.marks(r.message.Topic)...)
	if err != nil {
		return err
	}
	skipped := 0
	payloads := publish.Lines(r.command.InOrStdin(), connected.MaxPayload(), func(number int) {
		skipped++
		notef(r.command, "line %d is over the broker's payload limit and was not sent", number)
	})
	if len(args) > 1 {
		payloads = publish.Repeated([]byte(args[1]), r.count)
	}
	err = supervise.Abandonable(r.command.Context(), time.Second, func() error { return r.askEach(connected, payloads) })
	if err == nil && skipped > 0 {
		err = badInputf("lines not sent: %d", skipped)
	}
	// A request that has failed is withdrawn, so its confirmation is of no interest.
	return cmp.Or(err, r.close(connected))
}

func (r *requestCommand) askEach(connected *client.Client, payloads publish.Source) (err error) {
	printer := newMessagePrinter(r.command.OutOrStdout(), r.json)
	for err == nil {
		r.message.Payload, err = payloads()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = r.ask(connected, printer)
		}
	}
	return err
}

func (r *requestCommand) ask(connected *client.Client, printer *messagePrinter) error {
	ctx, cancel := r.bounded()
	defer cancel()
	reply, err := connected.RequestMessage(ctx, r.message)
	if err != nil {
		return r.explain(err)
	}
	return cmp.Or(printer.printPayload(&reply), printer.flush())
}
