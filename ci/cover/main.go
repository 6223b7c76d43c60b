// Cover measures how much of the model a sweep of `tandem check` executes. It
// fails below 95% of all the statements, or 85% of any package's.
//
//	go run ./ci/cover [-for 3m] [-seed N] [-suite NAMES] [-list PREFIXES]
//
// Run it at the root of the checkout.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/tools/cover"
)

const module = "example.com/tandem/"

// testSupport runs the transcripts. Only tests may import it, so no build of
// tandem contains it.
const testSupport = "model/internal/transcript"

var (
	duration = flag.Duration("for", 3*time.Minute, "how long to sweep")
	seed     = flag.String("seed", "", "the first seed, in place of a random one")
	suites   = flag.String("suite", "", "sweep only these suites, separated by commas")
	list     = flag.String("list", "", "list the unexecuted blocks of the files whose paths have these prefixes, separated by commas; \"model\" lists all")
	out      = flag.String("out", ".", "write a failure's files to this directory")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "cover:", err)
		os.Exit(1)
	}
}

func run() error {
	scratch, err := os.MkdirTemp("", "tandem-cover")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	packages, err := modelPackages()
	if err != nil {
		return err
	}
	// The main package is instrumented only because it writes the counters at exit.
	program := filepath.Join(scratch, "tandem.exe")
	if err := command("go", "build", "-cover", "-coverpkg=./model/...,./cmd/tandem", "-ldflags=-s", "-o", program, "./cmd/tandem").Run(); err != nil {
		return fmt.Errorf("tandem does not build: %w", err)
	}
	// A sweep that fails has still executed something, so its figures are printed too.
	sweepErr := sweep(program, scratch)
	profiles, err := readProfiles(scratch)
	if err != nil {
		return errors.Join(sweepErr, err)
	}
	if *list != "" {
		if err := listUnexecuted(os.Stdout, profiles, strings.Split(*list, ",")); err != nil {
			return err
		}
	}
	return errors.Join(sweepErr, judge(os.Stdout, packages, profiles))
}

// command returns a command whose output is not this program's result.
func command(name string, args ...string) *exec.Cmd {
	c := exec.Command(name, args...)
	c.Stdout, c.Stderr = os.Stderr, os.Stderr
	return c
}

// modelPackages lists the source's packages, so that one which tandem does not
// link is missed in the profile.
func modelPackages() ([]string, error) {
	output, err := exec.Command("go", "list", "./model/...").Output()
	if err != nil {
		return nil, fmt.Errorf("cannot list the model's packages; run this at the root of the checkout: %w", err)
	}
	packages := strings.Fields(strings.ReplaceAll(string(output), module, ""))
	return slices.DeleteFunc(packages, func(name string) bool { return name == testSupport }), nil
}

func sweep(program, counters string) error {
	check := command(program, "check", "--for", duration.String(), "--out", *out)
	if *seed != "" {
		check.Args = append(check.Args, "--seed", *seed)
	}
	if *suites != "" {
		check.Args = append(check.Args, "--suite", *suites)
	}
	check.Env = append(os.Environ(), "GOCOVERDIR="+counters)
	if err := check.Run(); err != nil {
		return fmt.Errorf("the sweep did not pass: %w", err)
	}
	return nil
}

// readProfiles returns a profile for each file, named by its path in the checkout.
func readProfiles(counters string) ([]*cover.Profile, error) {
	text := filepath.Join(counters, "profile.txt")
	if err := command("go", "tool", "covdata", "textfmt", "-i", counters, "-o", text).Run(); err != nil {
		return nil, fmt.Errorf("cannot read the counters: %w", err)
	}
	profiles, err := cover.ParseProfiles(text)
	for _, p := range profiles {
		p.FileName = strings.TrimPrefix(p.FileName, module)
	}
	return profiles, err
}
