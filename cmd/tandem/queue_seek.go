package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/client"
	"example.com/tandem/impl/position"
	"example.com/tandem/model/durable"
)

func newQueueSeekCommand() *cobra.Command {
	var text string
	var to client.Position
	var at time.Time
	command := &cobra.Command{
		Use:   "seek NAME --to POSITION",
		Short: "Replay a queue's messages, or skip them",
		Long: `Make the messages before a position acknowledged, and those from there on
unacknowledged. Consumers carry on from there. Only a queue with --keep-acked can
go back; in any other, the messages that a seek skips are gone for good.

A time is when the broker queued a message. With no zone, it is local time.`,
		Example: `  tandem queue seek orders --to start
  tandem queue seek orders --to 10m
  tandem queue seek orders --to '2026-01-05 09:30'
  tandem queue seek orders --to broker-1099511627777
  tandem queue seek orders --to before-deploy`,
		Args: arguments(1, 1),
		PreRunE: func(command *cobra.Command, _ []string) (err error) {
			if !command.Flags().Changed("to") {
				return fmt.Errorf("give --to, with %s", position.Forms)
			}
			to, at, err = position.Parse(text, time.Now())
			if err != nil {
				return fmt.Errorf("--to: %w", err)
			}
			return nil
		},
	}
	command.Flags().StringVar(&text, "to", "", "the `position`: "+position.Forms)
	return withBrokerTask(command, func(ctx context.Context, c *client.Client, args []string, out io.Writer) error {
		if !at.IsZero() {
			notef(command, "seeking to %s", at.Format(time.RFC3339))
		}
		backlog, err := c.SeekQueue(ctx, args[0], to)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "messages unacknowledged: %d\n", backlog)
		if q, err := c.Queue(ctx, args[0]); err == nil && !q.Config.KeepAcked && to != client.AtEnd() {
			notef(command, "queue %s has no --keep-acked, so no acknowledged message comes back", args[0])
		}
		return nil
	})
}

func newQueueSnapshotCommand() *cobra.Command {
	create := withBrokerTask(&cobra.Command{
		Use:     "create QUEUE NAME",
		Short:   "Name the position of a queue's oldest unacknowledged message",
		Example: "  tandem queue snapshot create orders before-deploy",
		Args:    arguments(2, 2),
		PreRunE: func(_ *cobra.Command, args []string) error { return durable.CheckSnapshotName(args[1]) },
	}, func(ctx context.Context, c *client.Client, args []string, _ io.Writer) error {
		return c.CreateSnapshot(ctx, args[0], args[1])
	})
	remove := withBrokerTask(&cobra.Command{
		Use:     "delete QUEUE NAME",
		Short:   "Delete a snapshot, and no message",
		Example: "  tandem queue snapshot delete orders before-deploy",
		Args:    arguments(2, 2),
	}, func(ctx context.Context, c *client.Client, args []string, _ io.Writer) error {
		return c.DeleteSnapshot(ctx, args[0], args[1])
	})
	return group(&cobra.Command{
		Use:   "snapshot",
		Short: "Manage named positions in a queue",
		Long: `A snapshot names a position in a queue that has --keep-acked, for a later seek.
It does not keep messages past their retention.`,
		Example: `  tandem queue snapshot create orders before-deploy
  tandem queue seek orders --to before-deploy`,
	}, create, newSnapshotListCommand(), remove)
}

type snapshotJSON struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
}

func newSnapshotListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list QUEUE",
		Short:   "List a queue's snapshots",
		Example: "  tandem queue snapshot list orders\n  tandem queue snapshot list orders --json",
		Args:    arguments(1, 1),
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	return withBrokerTask(command, func(ctx context.Context, c *client.Client, args []string, out io.Writer) error {
		snapshots, err := c.Snapshots(ctx, args[0])
		if err != nil {
			return err
		}
		objects, rows := []snapshotJSON{}, [][]any{{"SNAPSHOT", "CREATED"}}
		for _, s := range snapshots {
			objects = append(objects, snapshotJSON{s.Name, s.Created.UTC()})
			rows = append(rows, []any{s.Name, s.Created.UTC().Format(time.RFC3339)})
		}
		return printList(out, *asJSON, "snapshots", objects, rows)
	})
}
