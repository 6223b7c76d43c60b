package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set for a release, with -ldflags "-X main.version=v1.2.3".
var version string

type buildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  tandem version --json",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			build := currentBuild()
			if asJSON {
				return printJSON(command.OutOrStdout(), build)
			}
			_, err := fmt.Fprintln(command.OutOrStdout(), "tandem", build.Version, build.Go, build.Platform)
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

func currentBuild() buildInfo {
	var stamped string
	if info, ok := debug.ReadBuildInfo(); ok {
		stamped = info.Main.Version
	}
	return buildInfo{
		Version:  cmp.Or(version, stamped, "(devel)"),
		Go:       runtime.Version(),
		Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
}
