//go:build !linux

package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func newLabCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:                "lab",
		Short:              "Report on measured latency (building networks needs Linux)",
		Example:            "  tandem lab report latency.csv",
		Args:               cobra.ArbitraryArgs,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(*cobra.Command, []string) error {
			return errors.New("the lab builds its networks on Linux only; `tandem sim` and `tandem lab report` work here")
		},
	}, newLabReportCommand())
}
