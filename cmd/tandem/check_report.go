package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"example.com/tandem/cmd/tandem/internal/check"
)

func printCheckResult(out io.Writer, r *check.Result) {
	for _, search := range r.Searches {
		printSearch(out, &search)
	}
	if r.Diagram != nil {
		fmt.Fprintln(out)
		_ = r.Diagram.WriteText(out, replayInColour(out)) // The prints around it ignore a failed write too.
		fmt.Fprintln(out)
	}
	if s := r.Sweep; s != nil {
		fmt.Fprintf(out, "%d seeds from %d in %s: %d events, %d rare branches reached, %.1fs\n",
			s.Seeds, s.FirstSeed, strings.Join(slices.Sorted(maps.Keys(s.Suites)), ", "), s.Events, len(s.Reached), r.Seconds)
	}
	f := r.Failure
	switch {
	case f != nil:
		fmt.Fprintf(out, "%s %s: %s\n", strings.ToUpper(r.Verdict), f.Guarantee, escape(f.Text))
	case r.Unfinished != "":
		fmt.Fprintf(out, "INCONCLUSIVE: %s, with no violation so far\n", r.Unfinished)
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

func printSearch(out io.Writer, s *check.Search) {
	verdict := "not finished"
	if s.Violation != nil {
		verdict = "violates " + s.Violation.Guarantee
	} else if s.Complete {
		verdict = "all visited, no violation"
	}
	fmt.Fprintf(out, "%s: %d states, %d transitions, depth %d: %s\n  bounds: %s\n", s.Name, s.States, s.Transitions, s.Depth, verdict, s.Bounds)
}
