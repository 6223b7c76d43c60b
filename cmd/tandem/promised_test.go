package main

import (
	"flag"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var extendListing = flag.Bool("extend", false, "add new commands and flags to "+commandListing)

const commandListing = "testdata/commands.txt"

func listCommands(command *cobra.Command) []string {
	if command.Hidden {
		return nil
	}
	lines := []string{command.CommandPath()}
	command.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			lines = append(lines, command.CommandPath()+" --"+f.Name)
		}
	})
	for _, child := range command.Commands() {
		lines = append(lines, listCommands(child)...)
	}
	return lines
}

func TestCommandsAndFlagsAreAsListed(t *testing.T) {
	listing, err := os.ReadFile(commandListing)
	if err != nil {
		t.Fatal(err)
	}
	promised, now := strings.FieldsFunc(string(listing), func(r rune) bool { return r == '\n' || r == '\r' }), listCommands(newRootCommand())
	if *extendListing {
		promised = slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, now))))
		if err := os.WriteFile(commandListing, []byte(strings.Join(promised, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, line := range promised {
		if !slices.Contains(now, line) && (runtime.GOOS == "linux" || !strings.HasPrefix(line, "tandem lab")) {
			t.Errorf("gone, which breaks scripts: %s", line)
		}
	}
	for _, line := range now {
		if !slices.Contains(promised, line) {
			t.Errorf("new; if it can be supported for ever, run this test with -extend: %s", line)
		}
	}
}
