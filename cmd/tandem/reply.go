package main

import (
	"cmp"
	"context"
	"errors"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/supervise"
	"example.com/tandem/impl/client"
)

// replyCommand holds the flags of tandem reply.
type replyCommand struct {
	*connector
	message client.Message
	// echoes says that each reply has its request's payload.
	echoes  bool
	dialect client.Dialect
	group   string
	count   int
	json    bool
}

func newReplyCommand() *cobra.Command {
	var r replyCommand
	command := &cobra.Command{
		Use:   "reply [flags] FILTER [MESSAGE]",
		Short: "Answer requests",
		Long: `Print each request that matches FILTER, as sub does, and answer it with MESSAGE,
or else with its own payload. A line on stderr says when requests will be answered.

Every responder gets every request, unless they share a --group.`,
		Example: `  tandem reply robot/move done
  tandem reply --group workers 'jobs/#'`,
		Args:                  arguments(1, 2),
		DisableFlagsInUseLine: true,
		RunE:                  func(_ *cobra.Command, args []string) error { return unlessStopped(r.run(args)) },
	}
	r.connector = newConnector(command)
	r.completeTopics(1)
	r.addPeerFlags()
	r.addUrgencyFlag()
	addDialectFlag(command, &r.dialect)
	flags := command.Flags()
	addGroupFlag(flags, &r.group)
	flags.Var(flagvalue.Count(&r.count, 0), "count", "exit after this many requests; 0 is no limit")
	flags.BoolVar(&r.json, "json", false, "print one JSON object for each request")
	addHeaderFlags(flags, &r.message)
	return command
}

func (r *replyCommand) run(args []string) error {
	if err := widestLimits.CheckFilter(client.Filter{Dialect: r.dialect, Pattern: args[0]}); err != nil {
		return badInput(err)
	}
	r.echoes = len(args) == 1
	if !r.echoes {
		r.message.Payload = []byte(args[1])
	}
	signal.Ignore(syscall.SIGPIPE) // If a closed pipe killed the process, its group would wait out its lease.
	connected, err := r.connect(r.marks("$reply/+")...)
	if err != nil {
		return err
	}
	return errors.Join(r.serve(connected, args[0]), r.close(connected))
}

func (r *replyCommand) serve(connected *client.Client, filter string) error {
	subscribing, cancel := r.bounded()
	defer cancel()
	requests, err := connected.Subscribe(subscribing, filter, client.WithDialect(r.dialect), client.WithGroup(r.group),
		client.OnEvent(func(event client.Event) { notef(r.command, "%s", event) }))
	if err != nil {
		return r.explain(err)
	}
	notef(r.command, "ready: answering in %s mode", connected.Mode())
	return supervise.Abandonable(r.command.Context(), drainTime, func() error { return r.answerEach(connected, requests) })
}

func (r *replyCommand) answerEach(connected *client.Client, requests *client.Subscription) error {
	printer := newMessagePrinter(r.command.OutOrStdout(), r.json)
	for answered := 0; r.count == 0 || answered < r.count; {
		request, err := requests.Receive(r.command.Context())
		if err != nil {
			return err
		}
		if err := cmp.Or(printer.print(&request), printer.flush()); err != nil {
			return err
		}
		// One requester's bad reply topic must not end the service of the others.
		if err := r.answer(connected, &request); err == nil {
			answered++
		} else if !errors.Is(err, context.Canceled) {
			notef(r.command, "not answered: %v", err)
		}
	}
	return nil
}

func (r *replyCommand) answer(connected *client.Client, request *client.Message) error {
	reply := r.message
	if r.echoes {
		reply.Payload = request.Payload
	}
	ctx, cancel := r.bounded()
	defer cancel()
	return connected.ReplyMessage(ctx, *request, reply)
}
