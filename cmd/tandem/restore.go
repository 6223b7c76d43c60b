package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/broker"
)

// restoreNoteBytes is how much is restored between two notes, where stderr is not a terminal.
const restoreNoteBytes = 64 << 20

func newRestoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "restore FILE --data DIRECTORY", Short: "Make a data directory from a backup", Args: arguments(1, 1),
		Long: `Make a new data directory from a backup; - is stdin. Start a single broker on it,
or give it to one founder of a new cluster, which copies it to the others.

A file that is larger than the free space is refused beforehand. The directory is
compressed, so it may fit all the same: to try, send the file through a pipe.`,
		Example: "  tandem restore monday.backup --data /var/lib/tandem\n  gunzip < monday.backup.gz | tandem restore - --data /var/lib/tandem",
	}
	dir := command.Flags().String("data", "", "the `directory` to make; it must be new or empty")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *dir == "" {
			return badInputf("give --data, the directory to make")
		}
		in := &restoreReader{source: command.InOrStdin(), command: command, progress: newProgress(command)}
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return badInput(err)
			}
			defer func() { _ = file.Close() }() // It was only read.
			in.source = file
		}
		err := broker.Restore(command.Context(), *dir, in)
		in.progress.clear()
		if errors.Is(err, broker.ErrInvalid) {
			return badInput(err)
		} else if err == nil {
			notef(command, "restored into %s", *dir)
		}
		return err
	}
	return command
}

// restoreReader shows how much of a backup has been read.
type restoreReader struct {
	source   io.Reader
	command  *cobra.Command
	progress *progress
	// pipe carries the source's bytes, from the first Read on.
	pipe *io.PipeReader
	// size is zero unless it is known.
	position, size int64
}

func (r *restoreReader) Read(buffer []byte) (int, error) {
	if r.pipe == nil {
		r.pipe = interruptible(r.command.Context(), r.source)
	}
	count, err := r.pipe.Read(buffer)
	before := r.position
	r.position += int64(count)
	if before>>20 == r.position>>20 {
		return count, err
	}
	text := fmt.Sprint("restoring: ", r.position>>20)
	if r.size > 0 {
		text += fmt.Sprint(" of ", r.size>>20)
	}
	r.progress.showf("%s MiB", text)
	if r.progress.out == nil && before/restoreNoteBytes != r.position/restoreNoteBytes {
		notef(r.command, "%s MiB", text)
	}
	return count, err
}

// interruptible returns source's bytes, and ctx's error as soon as that ends. A restore can then
// clear up after a signal, though a read of stdin cannot be interrupted.
func interruptible(ctx context.Context, source io.Reader) *io.PipeReader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(writer, source)
		writer.CloseWithError(err)
	}()
	return reader
}

// Seek lets broker.Restore find the size of a file, which the progress then shows too.
func (r *restoreReader) Seek(offset int64, whence int) (int64, error) {
	file, ok := r.source.(io.Seeker)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	position, err := file.Seek(offset, whence)
	if err == nil {
		r.position, r.size = position, max(r.size, position)
	}
	return position, err
}
