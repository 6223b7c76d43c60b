package main

import (
	"github.com/spf13/cobra"

	"example.com/tandem/netem"
)

func init() {
	addSubcommand("lab", newLabCleanCommand)
	addSubcommand("lab", newLabChildCommand)
}

func newLabCleanCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "clean",
		Short:   "Remove what a killed lab left behind; labs that still run are left alone",
		Example: "  sudo tandem lab clean",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			removed, err := netem.Clean(command.Context())
			if err == nil || removed != (netem.Leftovers{}) {
				notef(command, "removed: processes %d, containers %d, images %d", removed.Processes, removed.Containers, removed.Images)
			}
			return err
		},
	}
}

func newLabChildCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "child host|shaper|watch",
		Short:  "Be one of the processes that the lab starts",
		Hidden: true,
		Args:   arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			return netem.Child(args[0], command.InOrStdin(), command.OutOrStdout())
		},
	}
}
