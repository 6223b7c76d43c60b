package main

import (
	"context"
	"fmt"
	"io"
	"path"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"example.com/tandem/props"
	"example.com/tandem/props/diagram"
	"example.com/tandem/props/discovery"
	"example.com/tandem/props/exhaustive"
	"example.com/tandem/props/explore"
)

// checkSearch is one exhaustive search in the result.
type checkSearch struct {
	Name   string `json:"name"`
	Bounds string `json:"bounds"`
	explore.Result
}

// targets returns what the flags ask to have explored.
func (o *checkOptions) targets(command *cobra.Command) ([]*explore.Target, error) {
	switch {
	case slices.Contains(discovery.Protocols, o.protocol):
		return discovery.Targets(o.protocol), nil
	case o.protocol != checkOwnProtocol:
		return nil, badInputf("no protocol is called %q; use naive, acked or tandem", o.protocol)
	case o.exhaustive || o.only != "":
		return o.pickTargets(exhaustive.Targets())
	case command.Flags().Changed("protocol"):
		return []*explore.Target{exhaustive.Race()}, nil
	default:
		return nil, nil
	}
}

func (o *checkOptions) pickTargets(all []*explore.Target) (picked []*explore.Target, err error) {
	var names []string
	for _, target := range all {
		names = append(names, target.Name)
		if matched, _ := path.Match(o.only, target.Name); matched || o.only == "" {
			picked = append(picked, target)
		}
	}
	if picked == nil {
		return nil, badInputf("--only %q matches none of %v", o.only, names)
	}
	return picked, nil
}

func (o *checkOptions) explore(ctx context.Context, command *cobra.Command, targets []*explore.Target, result *checkResult) {
	// A search keeps most of what it allocates.
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	progress := newProgress(command)
	defer progress.clear()
	for i, found := range explore.SearchAll(ctx, targets, func(states int) { progress.showf("%d states", states) }) {
		target := targets[i]
		result.Searches = append(result.Searches, checkSearch{target.Name, target.Bounds, found})
		result.States += found.States
		switch {
		case found.Violation != nil && result.failure == nil:
			shortest := explore.Path{Target: target.Name, Choices: found.Choices}
			result.picture = &diagram.Diagram{}
			outcome := props.Explorer.Run(shortest, result.picture)
			if outcome.Violation == nil {
				outcome.Violation = found.Violation
			}
			result.failure, result.label = props.Explorer.Failure(0, shortest, outcome), target.Name
		case found.Violation == nil && !found.Complete:
			result.unfinished = "the search of " + target.Name + " did not finish"
		}
	}
}

func (s *checkSearch) print(out io.Writer) {
	verdict := "not finished"
	if s.Violation != nil {
		verdict = "violates " + s.Violation.Guarantee
	} else if s.Complete {
		verdict = "all visited, no violation"
	}
	fmt.Fprintf(out, "%s: %d states, %d transitions, depth %d: %s\n  bounds: %s\n", s.Name, s.States, s.Transitions, s.Depth, verdict, s.Bounds)
}
