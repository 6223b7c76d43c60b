package main

import "github.com/spf13/cobra"

func init() { addCommand(newTopicCommand) }

func newTopicCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "topic",
		Short: "List and manage topics",
		Example: `  tandem topic list
  tandem topic list prices/`,
	}
}
