package netem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"example.com/tandem/netem/internal/report"
	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/sim/scenario"
)

// Series is the outcome of many scenarios.
type Series struct {
	Version int       `json:"version"`
	Results []*Result `json:"results"`
}

var unsafeInFileName = regexp.MustCompile(`[^\pL\pN_-]+`)

// RunAll runs scenarios in turn. Each one's files go to a folder of its own in
// the directory, unless that is empty. On an error it also returns the results so far.
func (l *Lab) RunAll(ctx context.Context, scenarios []*scenario.Scenario, directory string) (*Series, error) {
	series := &Series{Version: resultVersion}
	for i, s := range scenarios {
		result, err := l.Run(ctx, s)
		if err == nil && directory != "" {
			err = result.Save(filepath.Join(directory, fmt.Sprintf("%02d-%.80s", i+1, unsafeInFileName.ReplaceAllString(s.Name, "-"))))
		}
		if err != nil {
			return series, fmt.Errorf("%s: %w", s.Name, err)
		}
		result.dropSamples()
		series.Results = append(series.Results, result)
	}
	return series, nil
}

// ChecksPassed reports whether every check passed in every scenario.
func (s *Series) ChecksPassed() bool {
	return !slices.ContainsFunc(s.Results, func(r *Result) bool { return !r.ChecksPassed() })
}

// ObjectivesMet reports whether no scenario missed an objective.
func (s *Series) ObjectivesMet() bool {
	return !slices.ContainsFunc(s.Results, func(r *Result) bool { return !r.ObjectivesMet })
}

// Count returns how many scenarios had the verdict.
func (s *Series) Count(v verdict.Verdict) int {
	count := 0
	for _, r := range s.Results {
		if r.Verdict == v {
			count++
		}
	}
	return count
}

// save writes a series' tables, data and plot to three files with one stem.
func (s *Series) save(stem, tables string, plot func(io.Writer) error) error {
	return errors.Join(
		os.WriteFile(stem+".md", []byte(tables), 0o666),
		report.WriteJSON(stem+".json", s),
		report.WriteFile(stem+".svg", plot))
}
