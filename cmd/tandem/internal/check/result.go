package check

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"example.com/tandem/props/diagram"
	"example.com/tandem/props/explore"
	"example.com/tandem/props/suite"
)

// Result is what `tandem check --json` prints.
type Result struct {
	// Verdict is pass, fail or inconclusive.
	Verdict  string  `json:"verdict"`
	Seconds  float64 `json:"seconds"`
	Protocol string  `json:"protocol"`
	*Sweep
	// States is the sum over Searches.
	States   int      `json:"states,omitempty"`
	Searches []Search `json:"searches,omitempty"`
	Failure  *Failure `json:"failure,omitempty"`

	// Diagram draws a shortest failure that a search found.
	Diagram *diagram.Diagram `json:"-"`
	// Unfinished says why the check stopped early, if it did.
	Unfinished string `json:"-"`

	failure *suite.Failure
	label   string // for the failure's file name
}

// Sweep is the totals of the seeds that ran.
type Sweep struct {
	FirstSeed uint64 `json:"first_seed"`
	// Seeds is how many every suite ran.
	Seeds    uint64            `json:"seeds"`
	Suites   map[string]uint64 `json:"suites"`
	Repeated uint64            `json:"repeated"`
	Events   uint64            `json:"events"`
	Reached  map[string]int    `json:"reached"`
}

// Failure is a violation, and the files that Save wrote about it.
type Failure struct {
	Guarantee     string `json:"guarantee"`
	Text          string `json:"text"`
	Suite         string `json:"suite"`
	Seed          uint64 `json:"seed"`
	File          string `json:"file,omitempty"`
	Visualization string `json:"visualization,omitempty"`
	Replay        string `json:"replay,omitempty"`
}

// Search is one exhaustive search in the result.
type Search struct {
	Name   string `json:"name"`
	Bounds string `json:"bounds"`
	explore.Result
}

// Save writes the files of the failure, if there is one, and marks them with the build.
func (r *Result) Save(directory, build string) error {
	c, f := r.Failure, r.failure
	if f == nil {
		return nil
	}
	f.Build = build
	data, err := f.Encode()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return err
	}
	stem := filepath.Join(directory, "tandem-failure-"+r.label)
	if err := os.WriteFile(stem+".json", data, 0o666); err != nil {
		return err
	}
	c.File, c.Replay = stem+".json", "tandem replay "+shellWord(stem+".json")
	if f.Violation.Page == nil {
		return nil
	}
	c.Visualization = stem + ".html"
	return os.WriteFile(c.Visualization, f.Violation.Page, 0o666)
}

func shellWord(word string) string {
	if regexp.MustCompile(`^[\w./][\w./-]*$`).MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
