package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/status"
)

func init() { addCommand(newWhyCommand) }

// whyRun is one run of tandem why.
type whyRun struct {
	*connector
	dialect client.Dialect
	json    bool
}

func newWhyCommand() *cobra.Command {
	var w whyRun
	command := &cobra.Command{
		Use:   "why [flags] FILTER",
		Short: "Say why nothing arrives on a filter",
		Long: `Say why nothing arrives on a filter: no publisher, a near miss in spelling or
dialect, an address that cannot be dialled, a missing permission, or a peer that
is frozen or slow. Run it where the subscriber runs, with the same credentials.

The exit status is 0 if nothing stands in the way, 1 if something does, and 2
if the filter is invalid.`,
		Example: `  tandem why 'prices/#'
  tandem why --dialect amqp 'logs.*.error' --json`,
		Args:                  arguments(1, 1),
		DisableFlagsInUseLine: true,
		RunE: func(_ *cobra.Command, args []string) error {
			return w.run(client.Filter{Dialect: w.dialect, Pattern: args[0]})
		},
	}
	w.connector = newConnector(command)
	w.completeTopics(1)
	addDialectFlag(command, &w.dialect)
	command.Flags().BoolVar(&w.json, "json", false, "print one JSON object")
	return command
}

func (w *whyRun) run(filter client.Filter) error {
	connected, err := w.connect()
	if err != nil {
		return err
	}
	defer w.close(connected) // Nothing was published, so it cannot fail.
	ctx, cancel := w.bounded()
	defer cancel()
	diagnosis, err := connected.Why(ctx, filter)
	if err == nil && diagnosis.Matching > 0 && connected.Mode() != client.Routing {
		var findings []status.Finding
		findings, err = tryDialling(ctx, connected, filter)
		diagnosis.Findings = append(findings, diagnosis.Findings...)
	}
	if err != nil {
		return w.explain(err)
	}
	obstacle := slices.IndexFunc(diagnosis.Findings, func(f status.Finding) bool { return f.Reason != status.Quiet })
	switch err := w.print(diagnosis, obstacle >= 0); {
	case err != nil || obstacle < 0:
		return err
	case diagnosis.Findings[obstacle].Reason == status.Invalid:
		return exitWith(statusBadInput)
	}
	return exitWith(statusFailed)
}

// tryDialling subscribes for a moment, since only a dial from here can tell
// whether the publishers can be reached from here. It holds nobody back.
func tryDialling(ctx context.Context, connected *client.Client, filter client.Filter) (findings []status.Finding, err error) {
	const shown = 3
	note := client.OnEvent(func(event client.Event) {
		if event.Kind == client.Interrupted && event.Peer != 0 && len(findings) < shown {
			findings = append(findings, status.Finding{Reason: status.Undialable, Detail: status.Text(fmt.Sprintf(
				"publisher %s cannot be dialled from here at %q: %q; the publisher's --advertise sets that address",
				event.Peer, event.Address, event.Cause))})
		}
	})
	sub, err := connected.Subscribe(ctx, filter.Pattern, client.WithDialect(filter.Dialect), client.WithOverflow(client.Drop), note)
	if err != nil {
		return nil, err
	}
	sub.TryReceive() // Interruptions come ahead of any message.
	err = sub.Unsubscribe(ctx)
	return findings, err
}

func (w *whyRun) print(diagnosis client.Diagnosis, obstructed bool) error {
	if w.json {
		return printJSON(w.command.OutOrStdout(), diagnosis)
	}
	var page strings.Builder
	if diagnosis.Matching > 0 {
		fmt.Fprintf(&page, "%q matches %s", diagnosis.Filter, plural(diagnosis.Matching, "topic"))
		if !obstructed {
			page.WriteString(", and nothing stands in the way")
		}
		page.WriteString("\n")
	}
	for _, finding := range diagnosis.Findings {
		fmt.Fprintln(&page, escape(fmt.Sprintf("%s: %s", finding.Reason, finding.Detail)))
	}
	_, err := fmt.Fprint(w.command.OutOrStdout(), page.String())
	return err
}
