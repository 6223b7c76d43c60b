// Plant shows that the checks can fail. It builds tandem with each bug in
// ci/bugs in turn, and demands that `tandem check` catches it in time.
//
//	go run ./ci/plant [-every N] [-keep DIRECTORY] [PATTERN...]
//
// Run it at the root of the checkout. Patterns pick bugs by name.
package main

import (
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
	tried, caught := 0, 0
	for i := 0; i < len(bugs); i += *every {
		tried++
		if how, err := bugs[i].try(root); err != nil {
			fmt.Printf("MISSED  %-40s %v\n", bugs[i].name, err)
		} else {
			fmt.Printf("caught  %-40s %s\n", bugs[i].name, how)
			caught++
		}
	}
	fmt.Printf("%d of %d planted bugs were caught\n", caught, tried)
	if caught < tried {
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

// try plants the bug and says how the bug was caught, or why it was not.
func (b *bug) try(root string) (string, error) {
	scratch, err := os.MkdirTemp("", "tandem-plant")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	overlay, err := b.writeOverlay(root, scratch)
	if err != nil {
		return "", err
	}
	program := filepath.Join(scratch, "tandem.exe")
	if output, err := exec.Command("go", "build", "-overlay", overlay, "-ldflags=-s", "-o", program, "./cmd/tandem").CombinedOutput(); err != nil {
		return "", fmt.Errorf("it does not build: %w\n%s", err, output)
	}
	if *keep != "" {
		scratch = filepath.Join(*keep, b.name)
	}
	flags := []string{"check", "--json", "--for", limit.String(), "--seed", *seed, "--out", scratch}
	output, exit := exec.Command(program, append(flags, b.check...)...).Output()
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
	case exec.Command(program, "replay", result.Failure.File).Run() == nil:
		return "", errors.New("its failure file replays with no violation")
	}
	return fmt.Sprintf("%-22s %6d seeds %5.1fs", result.Failure.Guarantee, result.Seeds, result.Seconds), nil
}
