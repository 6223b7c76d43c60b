package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestBadUsageExitsWithTwo(t *testing.T) {
	for line, cause := range map[string]string{
		"mtach":                     `(?s)unknown command.*\bmatch`,
		"bench --rate 30/min":       "whole number of messages a second",
		"queue lst":                 `unknown command "lst"; did you mean "list"`,
		"match a -3.5":              "goes after --",
		"--nonsense":                "unknown flag",
		"match --dialect regex a a": "mqtt, amqp or prefix",
		"match a":                   "missing an argument.*FILTER TOPIC",
		"version extra":             `unexpected argument "extra"`,
		"completion nosuchshell":    "unknown command",
	} {
		p := runTandem(t, statusBadInput, strings.Fields(line)...)
		p.awaitStderr(cause)
		if p.stdout.String() != "" {
			p.fatal("wrote to stdout")
		}
	}
}

func TestErrorsBecomeExitStatuses(t *testing.T) {
	for _, c := range []struct {
		err    error
		status int
		stderr string
	}{
		{nil, 0, ""},
		{errors.New("broke \x1b[2J"), 1, "tandem try: broke \\x1b[2J\n"},
		{fmt.Errorf("file: %w", badInputf("line %d", 3)), 2, "tandem try: file: line 3\n"},
		{exitWith(statusInconclusive), 3, ""},
	} {
		var stderr strings.Builder
		root := newRootCommand()
		root.AddCommand(&cobra.Command{Use: "try", RunE: func(*cobra.Command, []string) error { return c.err }})
		root.SetArgs([]string{"try"})
		root.SetErr(&stderr)
		if status := execute(t.Context(), root); status != c.status || stderr.String() != c.stderr {
			t.Errorf("%v gave status %d and %q", c.err, status, &stderr)
		}
	}
}

func TestEveryCommandHasASummaryAndAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		if !command.Hidden && (command.Short == "" || command.Runnable() && command.Example == "") {
			t.Errorf("the help of %q lacks a summary or an example", command.CommandPath())
		}
		for _, child := range command.Commands() {
			check(child)
		}
	}
	check(newRootCommand())
}

func TestShellCompletion(t *testing.T) {
	runTandem(t, 0, "completion", "bash").awaitStdout("complete .* tandem")
	runTandem(t, 0, "__complete", "match", "--dialect", "").awaitStdout("^mqtt\namqp\nprefix\n")
}

func TestVersion(t *testing.T) {
	runTandem(t, 0, "version").awaitStdout(`^tandem \S+ go1`)
	runTandem(t, 0, "version", "--json").awaitStdout(`"version": "\S+"`)
}

func TestMatch(t *testing.T) {
	runTandem(t, 0, "match", "a/#", "a").awaitStdout("^match\n$")
	runTandem(t, 1, "match", "tx", "tx_raw").awaitStdout("^no match\n$")
	runTandem(t, 2, "match", "a/#/b", "a").awaitStderr("last level")
	runTandem(t, 2, "match", "#", "a/+").awaitStderr("invalid topic")
	runTandem(t, 0, "match", "--dialect", "prefix", "--", "-", "-\xff#")
	runTandem(t, 0, "match", "--dialect", "amqp", "#", "").awaitStderr("only prefix filters")
}

func TestFlagsOfOneNameReadTheSameUnits(t *testing.T) {
	for _, c := range []struct{ command, flag, typed, want string }{
		{"pub", "rate", "2k/s", "2000/s"},
		{"bench", "rate", "2k/s", "2000/s"},
		{"bench", "rate", "120/min", "2/s"},
		{"bench", "for", "10 min", "10m0s"},
		{"check", "for", "10 min", "10m0s"},
		{"check", "seeds", "10k", "10000"},
	} {
		command, _, err := newRootCommand().Find([]string{c.command})
		if err != nil {
			t.Fatal(err)
		}
		value := command.Flags().Lookup(c.flag).Value
		if err := value.Set(c.typed); err != nil || value.String() != c.want {
			t.Errorf("%s --%s %q gave %s, %v; want %s", c.command, c.flag, c.typed, value, err, c.want)
		}
	}
}
