// Plant shows that the checks can fail. It runs tandem with each bug in
// ci/bugs in turn, and demands that `tandem check` catches it in time.
//
//	go run ./ci/plant [-every N] [-keep DIRECTORY] [PATTERN...]
//
// Run it at the root of the checkout. Patterns pick bugs by name.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"time"
)

var (
	limit = flag.Duration("limit", time.Minute, "how long tandem check may take to catch a bug")
	seed  = flag.String("seed", "1", "the first seed of each hunt")
	every = flag.Int("every", 1, "try only every N'th bug")
	keep  = flag.String("keep", "", "keep the failure files in this directory")
)

func main() {
	flag.Parse()
	if err := run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "plant:", err)
		os.Exit(1)
	}
}

func run(patterns []string) error {
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	bugs, err := loadBugs(root)
	if err != nil {
		return err
	}
	bugs = slices.DeleteFunc(bugs, func(b *bug) bool { return !b.picked(patterns) })
	if len(bugs) == 0 || *every < 1 {
		return errors.New("no bug in ci/bugs is picked")
	}
	var sample []*bug
	for group := range slices.Chunk(bugs, *every) {
		sample = append(sample, group[0])
	}
	return hunt(root, sample)
}

func hunt(root string, bugs []*bug) error {
	scratch, err := os.MkdirTemp("", "tandem-plant")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	programs, err := newBuilder(root, scratch, bugs)
	if err != nil {
		return err
	}
	caught := 0
	for _, b := range bugs {
		if how, err := b.try(programs, filepath.Join(cmp.Or(*keep, scratch), b.name)); err != nil {
			fmt.Printf("MISSED  %-40s %v\n", b.name, err)
		} else {
			fmt.Printf("caught  %-40s %s\n", b.name, how)
			caught++
		}
	}
	fmt.Printf("%d of %d planted bugs were caught\n", caught, len(bugs))
	if caught < len(bugs) {
		return errors.New("not all were")
	}
	return nil
}

func (b *bug) picked(patterns []string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, b.name)
		return matched
	})
}

// try plants the bug and says how the bug was caught, or why it was not. The failure's files go to out.
func (b *bug) try(programs *builder, out string) (string, error) {
	program, err := programs.programFor(b)
	if err != nil {
		return "", err
	}
	tandem := func(args ...string) *exec.Cmd {
		command := exec.Command(program, args...)
		command.Env = append(os.Environ(), bugVariable+"="+b.name)
		return command
	}
	flags := []string{"check", "--json", "--for", limit.String(), "--seed", *seed, "--out", out}
	output, exit := tandem(append(flags, b.check...)...).Output()
	var result struct {
		Verdict string
		Seconds float64
		Seeds   uint64
		Failure struct{ Guarantee, Text, File string }
	}
	err = json.Unmarshal(output, &result)
	switch {
	case err != nil:
		return "", fmt.Errorf("tandem check gave no result: %w", errors.Join(exit, err))
	case result.Verdict != "fail" || exit == nil:
		return "", fmt.Errorf("the verdict on %d seeds was %q", result.Seeds, result.Verdict)
	case result.Seconds > limit.Seconds():
		return "", fmt.Errorf("it took %.0f s to catch and shrink", result.Seconds)
	case !slices.Contains(b.breaks, result.Failure.Guarantee):
		return "", fmt.Errorf("it should break %v, but was caught by %s: %s", b.breaks, result.Failure.Guarantee, result.Failure.Text)
	case tandem("replay", result.Failure.File).Run() == nil:
		return "", errors.New("its failure file replays with no violation")
	}
	return fmt.Sprintf("%-22s %6d seeds %5.1fs", result.Failure.Guarantee, result.Seeds, result.Seconds), nil
}
