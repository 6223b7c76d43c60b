// Branches fails unless a fixed sweep takes every rare branch that the model
// names. The sweep starts at seed 1, and each suite stops once it has nothing
// left to reach. Run it at the root of the checkout.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	_ "example.com/tandem/props" // registers the suites
	"example.com/tandem/props/suite"
)

const seedsPerRound = 250

var maxSeeds = flag.Uint64("seeds", 20_000, "the most seeds for one suite")

func main() {
	flag.Parse()
	debug.SetGCPercent(1600)
	debug.SetMemoryLimit(1 << 30)
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "branches:", err)
		os.Exit(1)
	}
}

func run() error {
	missing, err := namedBranches("model")
	if err != nil {
		return err
	}
	named := len(missing)
	// All suites go on together, since any of them may reach another's branch.
	suites, areas := suite.All(), map[*suite.Suite][]string{}
	for first := uint64(1); first <= *maxSeeds && len(suites) > 0; first += seedsPerRound {
		for _, s := range suites {
			report := suite.Sweep{Suites: []*suite.Suite{s}, First: first, Seeds: seedsPerRound}.Run(context.Background())
			if f := report.Failure; f != nil {
				return fmt.Errorf("%w\nTo shrink it: tandem check --suite %s --seed %d", f.Violation, f.Suite, f.Seed)
			}
			for name := range report.Covered {
				delete(missing, name)
				areas[s] = append(areas[s], area(name))
			}
		}
		suites = slices.DeleteFunc(suites, func(s *suite.Suite) bool {
			return !slices.ContainsFunc(slices.Collect(maps.Keys(missing)), func(name string) bool { return slices.Contains(areas[s], area(name)) })
		})
	}
	fmt.Printf("%d of %d rare branches were reached\n", named-len(missing), named)
	if len(missing) > 0 {
		return errors.New("not reached: " + strings.Join(slices.Sorted(maps.Keys(missing)), " "))
	}
	return nil
}

func area(name string) string {
	before, _, _ := strings.Cut(name, ".")
	return before
}

var coverCall = regexp.MustCompile(`\bCover\("([^"]+)"\)`)

func namedBranches(dir string) (map[string]bool, error) {
	names := map[string]bool{}
	err := filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return err
		}
		source, err := os.ReadFile(file)
		for _, match := range coverCall.FindAllSubmatch(source, -1) {
			names[string(match[1])] = true
		}
		return err
	})
	return names, err
}
