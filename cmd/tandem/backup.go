package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func init() {
	addCommand(newBackupCommand)
	addCommand(newRestoreCommand)
}

func newBackupCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "backup FILE", Short: "Copy a broker's or a cluster's durable state to a file", Args: arguments(1, 1),
		Long: `Copy the queues, with their messages and acks, and the topics and schemas, as they
stand at one moment. Service goes on meanwhile. FILE appears only once it is
whole; - is stdout.`,
		Example: "  tandem backup monday.backup\n  tandem backup - | gzip > monday.backup.gz\n  tandem backup --data /var/lib/tandem rescued.backup",
	}
	c := newErrand(command)
	dir := command.Flags().String("data", "", "read this `directory` of a stopped broker instead")
	command.MarkFlagsMutuallyExclusive("data", "broker")
	command.RunE = func(command *cobra.Command, args []string) error {
		fill := func(out io.Writer) error { return backupFrom(c, *dir, out) }
		if args[0] != "-" {
			if err := writeBackupFile(args[0], fill); err != nil {
				return err
			}
			notef(command, "wrote %s", args[0])
			return nil
		}
		if isTerminal(command.OutOrStdout()) {
			return badInputf("a backup is not text; give a file, or redirect stdout")
		}
		return fill(command.OutOrStdout())
	}
	return command
}

// backupFrom applies --timeout to the wait for the first page alone.
func backupFrom(c *connector, dir string, out io.Writer) error {
	if dir != "" {
		return c.explain(broker.Backup(c.command.Context(), dir, out))
	}
	login, err := c.credentials.options(c.command)
	if err != nil {
		return badInput(err)
	}
	ctx, cancel := context.WithCancelCause(c.command.Context())
	defer cancel(nil)
	if c.timeout > 0 {
		out = backupWriter{out, time.AfterFunc(c.timeout, func() { cancel(context.DeadlineExceeded) })}
	}
	return c.explain(client.Backup(ctx, c.broker, out, login...))
}

type backupWriter struct {
	io.Writer
	timeout *time.Timer
}

func (w backupWriter) Write(data []byte) (int, error) {
	w.timeout.Stop()
	return w.Writer.Write(data)
}

// writeBackupFile leaves an earlier backup at path alone until the new one is safe.
func writeBackupFile(path string, fill func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return badInputf("%s is not a regular file; use - to write to stdout", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".part-*")
	if err != nil {
		return badInput(fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err)))
	}
	if err = cmp.Or(fill(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // The first error is the one to report.
	}
	return err
}

func newRestoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "restore FILE --data DIRECTORY", Short: "Make a data directory from a backup", Args: arguments(1, 1),
		Long: `Make a new data directory from a backup; - is stdin. Start a single broker on it,
or give it to one founder of a new cluster, which copies it to the others.`,
		Example: "  tandem restore monday.backup --data /var/lib/tandem",
	}
	dir := command.Flags().String("data", "", "the `directory` to make; it must be new or empty")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *dir == "" {
			return badInputf("give --data, the directory to make")
		}
		in := command.InOrStdin()
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return badInput(err)
			}
			defer func() { _ = file.Close() }() // It was only read.
			in = file
		}
		ctx := command.Context()
		err := abandonable(ctx, time.Second, func() error { return broker.Restore(ctx, *dir, in) })
		if errors.Is(err, broker.ErrInvalid) {
			return badInput(err)
		} else if err == nil {
			notef(command, "restored into %s", *dir)
		}
		return err
	}
	return command
}
