package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readingFirst has command read its input, whose faults are bad input, before
// it waits for a broker.
func readingFirst(command *cobra.Command, read func(args []string) error) *cobra.Command {
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := read(args); err != nil {
			return badInput(err)
		}
		return run(command, args)
	}
	return command
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// readInput returns a file, or stdin for "-", cut one byte past a limit.
func readInput(command *cobra.Command, path string, limit int64) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(io.LimitReader(command.InOrStdin(), limit+1))
	}
	return readAtMost(path, limit+1)
}

// byteOrderMarkDecoder undoes the mark that editors on Windows save, and the
// UTF-16 that PowerShell does. Text with no mark passes unchanged.
func byteOrderMarkDecoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }
