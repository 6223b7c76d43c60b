package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/tools/cover"
)

// The least shares of statements that a sweep must execute, in percent.
const (
	leastOfModel   = 95
	leastOfPackage = 85
)

type share struct{ executed, statements int }

func (s *share) add(p *cover.Profile) {
	for _, block := range p.Blocks {
		s.statements += block.NumStmt
		if block.Count > 0 {
			s.executed += block.NumStmt
		}
	}
}

// judge prints each package's share and the model's, and says which are too low.
func judge(w io.Writer, packages []string, profiles []*cover.Profile) error {
	var faults []error
	row := func(name string, s share, least int) {
		if s.statements == 0 {
			faults = append(faults, fmt.Errorf("tandem contains no statement of %s", name))
			return
		}
		// The share is rounded down, so that one which prints as enough is enough.
		percent := float64(1000*s.executed/s.statements) / 10
		fmt.Fprintf(w, "%-26s %5.1f%%  %5d of %5d\n", name, percent, s.executed, s.statements)
		if percent < float64(least) {
			faults = append(faults, fmt.Errorf("%s is below %d%%", name, least))
		}
	}
	var whole share
	for _, name := range packages {
		var own share
		for _, p := range profiles {
			if path.Dir(p.FileName) == name {
				own.add(p)
				whole.add(p)
			}
		}
		row(name, own, leastOfPackage)
	}
	row("model", whole, leastOfModel)
	return errors.Join(faults...)
}

// listUnexecuted prints where each unexecuted block is, and how it begins.
func listUnexecuted(w io.Writer, profiles []*cover.Profile, prefixes []string) error {
	for _, p := range profiles {
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(p.FileName, prefix) }) {
			continue
		}
		source, err := os.ReadFile(p.FileName)
		if err != nil {
			return err
		}
		lines := strings.Split(string(source), "\n")
		for _, block := range p.Blocks {
			if block.Count == 0 && block.NumStmt > 0 && block.StartLine <= len(lines) {
				fmt.Fprintf(w, "%s:%d-%d: %s\n", p.FileName, block.StartLine, block.EndLine, strings.TrimSpace(lines[block.StartLine-1]))
			}
		}
	}
	return nil
}
