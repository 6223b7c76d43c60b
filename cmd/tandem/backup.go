package main

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func newBackupCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "backup FILE", Short: "Copy a broker's or a cluster's durable state to a file", Args: arguments(1, 1),
		Long: `Copy the queues, with their messages and acks, and the topics and schemas, as they
stand at one moment. Service goes on meanwhile. FILE appears only once it is
whole; - is stdout.`,
		Example: "  tandem backup monday.backup\n  tandem backup - | gzip > monday.backup.gz\n  tandem backup --data /var/lib/tandem rescued.backup",
	}
	c := newAdminConnector(command)
	dir := command.Flags().String("data", "", "read this `directory` of a stopped broker instead")
	command.MarkFlagsMutuallyExclusive("data", "broker")
	command.RunE = func(command *cobra.Command, args []string) error {
		if args[0] != "-" {
			return backupToFile(c, *dir, args[0])
		}
		if isTerminal(command.OutOrStdout()) {
			return badInputf("a backup is not text; give a file, or redirect stdout")
		}
		return backupFrom(c, *dir, command.OutOrStdout())
	}
	return command
}

// backupToFile leaves an earlier backup at path alone until the new one is safe.
func backupToFile(c *connector, dir, path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return badInputf("%s is not a regular file; use - to write to stdout", path)
	}
	draft, err := localfile.NewDraft(path)
	if err != nil {
		return badInput(err)
	}
	if err := draft.Finish(backupFrom(c, dir, draft)); err != nil {
		return err
	}
	notef(c.command, "wrote %s", path)
	return nil
}

// backupFrom applies --timeout to the wait for the first page alone.
func backupFrom(c *connector, dir string, out io.Writer) error {
	if dir != "" {
		return c.explain(broker.Backup(c.command.Context(), dir, out))
	}
	login, err := c.login()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(c.command.Context())
	defer cancel(nil)
	if c.timeout > 0 {
		out = backupWriter{out, time.AfterFunc(c.timeout, func() { cancel(context.DeadlineExceeded) })}
	}
	return c.explain(client.Backup(ctx, c.broker, out, login...))
}

// backupWriter stops the timeout at the first write.
type backupWriter struct {
	io.Writer
	timeout *time.Timer
}

func (w backupWriter) Write(data []byte) (int, error) {
	w.timeout.Stop()
	return w.Writer.Write(data)
}
