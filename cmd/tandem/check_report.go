package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/props/diagram"
	"example.com/tandem/props/suite"
)

// checkResult is what `tandem check --json` prints.
type checkResult struct {
	// Verdict is pass, fail or inconclusive.
	Verdict  string  `json:"verdict"`
	Seconds  float64 `json:"seconds"`
	Protocol string  `json:"protocol"`
	*checkSweep
	// States is the sum over Searches.
	States   int           `json:"states,omitempty"`
	Searches []checkSearch `json:"searches,omitempty"`
	Failure  *checkFailure `json:"failure,omitempty"`

	failure    *suite.Failure
	label      string           // for the failure's file name
	picture    *diagram.Diagram // of a shortest failure
	unfinished string           // why, if so
}

type checkSweep struct {
	FirstSeed uint64 `json:"first_seed"`
	// Seeds is how many every suite ran.
	Seeds    uint64            `json:"seeds"`
	Suites   map[string]uint64 `json:"suites"`
	Repeated uint64            `json:"repeated"`
	Events   uint64            `json:"events"`
	Reached  map[string]int    `json:"reached"`
}

type checkFailure struct {
	Guarantee     string `json:"guarantee"`
	Text          string `json:"text"`
	Suite         string `json:"suite"`
	Seed          uint64 `json:"seed"`
	File          string `json:"file,omitempty"`
	Visualization string `json:"visualization,omitempty"`
	Replay        string `json:"replay,omitempty"`
}

func newCheckSweep(sweep suite.Sweep, report *suite.Report) *checkSweep {
	s := &checkSweep{
		FirstSeed: sweep.First, Seeds: math.MaxUint64, Suites: report.Runs,
		Repeated: report.Repeated, Events: report.Events, Reached: report.Reached,
	}
	for _, each := range sweep.Suites {
		s.Seeds = min(s.Seeds, report.Runs[each.Name])
	}
	return s
}

// conclude saves the failure, if any, prints the result and picks the status.
func (o *checkOptions) conclude(command *cobra.Command, result *checkResult) error {
	var status error
	switch f := result.failure; {
	case f != nil && !f.Violation.Inconclusive:
		result.Verdict, status = "fail", exitWith(statusFailed)
	case f != nil || result.unfinished != "":
		result.Verdict, status = "inconclusive", exitWith(statusInconclusive)
	default:
		result.Verdict = "pass"
	}
	if f := result.failure; f != nil {
		result.Failure = &checkFailure{Guarantee: f.Violation.Guarantee, Text: f.Violation.Text, Suite: f.Suite, Seed: f.Seed}
		if err := result.Failure.save(o.out, result.label, f); err != nil {
			notef(command, "cannot save the failure: %v", err)
		}
	}
	if o.asJSON {
		if err := printJSON(command.OutOrStdout(), result); err != nil {
			return err
		}
	} else {
		result.print(command.OutOrStdout())
	}
	return status
}

func (c *checkFailure) save(directory, label string, f *suite.Failure) error {
	f.Build = currentBuild().Version
	data, err := f.Encode()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return err
	}
	stem := filepath.Join(directory, "tandem-failure-"+label)
	if err := os.WriteFile(stem+".json", data, 0o666); err != nil {
		return err
	}
	c.File, c.Replay = stem+".json", "tandem replay "+checkShellWord(stem+".json")
	if f.Violation.Page == nil {
		return nil
	}
	c.Visualization = stem + ".html"
	return os.WriteFile(c.Visualization, f.Violation.Page, 0o666)
}

func checkShellWord(word string) string {
	if regexp.MustCompile(`^[\w./][\w./-]*$`).MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func (r *checkResult) print(out io.Writer) {
	for _, search := range r.Searches {
		search.print(out)
	}
	if r.picture != nil {
		fmt.Fprintln(out)
		_ = r.picture.WriteText(out, replayInColour(out)) // like the prints around it
		fmt.Fprintln(out)
	}
	if s := r.checkSweep; s != nil {
		fmt.Fprintf(out, "%d seeds from %d in %s: %d events, %d rare branches reached, %.1fs\n",
			s.Seeds, s.FirstSeed, strings.Join(slices.Sorted(maps.Keys(s.Suites)), ", "), s.Events, len(s.Reached), r.Seconds)
	}
	f := r.Failure
	switch {
	case f != nil:
		fmt.Fprintf(out, "%s %s: %s\n", strings.ToUpper(r.Verdict), f.Guarantee, escape(f.Text))
	case r.unfinished != "":
		fmt.Fprintf(out, "INCONCLUSIVE: %s, with no violation so far\n", r.unfinished)
	default:
		fmt.Fprintln(out, "PASS: no violation found")
	}
	if f != nil && f.Visualization != "" {
		fmt.Fprintf(out, "The checker's own picture is in %s\n", escape(f.Visualization))
	}
	if f != nil && f.Replay != "" {
		fmt.Fprintf(out, "To see it again:\n  %s\n", escape(f.Replay))
	}
}
