package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/query"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/status"
)

// whyCommand holds the flags of tandem why.
type whyCommand struct {
	*connector
	dialect client.Dialect
	json    bool
}

func newWhyCommand() *cobra.Command {
	var w whyCommand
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
			filter := client.Filter{Dialect: w.dialect, Pattern: args[0]}
			return w.withClient(func(ctx context.Context, c *client.Client) error { return w.run(ctx, c, filter) })
		},
	}
	w.connector = newConnector(command)
	w.completeTopics(1)
	addDialectFlag(command, &w.dialect)
	command.Flags().BoolVar(&w.json, "json", false, "print one JSON object")
	return command
}

func (w *whyCommand) run(ctx context.Context, connected *client.Client, filter client.Filter) error {
	diagnosis, err := query.Why(ctx, connected, filter)
	if err != nil {
		return err
	}
	obstacle := slices.IndexFunc(diagnosis.Findings, func(f status.Finding) bool { return f.Reason != status.Quiet })
	err = w.print(diagnosis, obstacle >= 0)
	switch {
	case err != nil || obstacle < 0:
		return err
	case diagnosis.Findings[obstacle].Reason == status.Invalid:
		return exitWith(statusBadInput)
	}
	return exitWith(statusFailed)
}

func (w *whyCommand) print(diagnosis client.Diagnosis, obstructed bool) error {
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
