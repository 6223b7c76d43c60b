package main

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/query"
	"example.com/tandem/model/inspect"
)

// completionTime is how long a press of Tab may wait for the broker.
const completionTime = time.Second

var completeYAMLFiles = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)

// completeTopics has the shell offer the broker's topics for the command's first
// count arguments, or for all if count is negative.
func (c *connector) completeTopics(count int) {
	c.command.ValidArgsFunction = func(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		directive := cobra.ShellCompDirectiveNoFileComp
		if count >= 0 && len(args) >= count {
			return nil, directive
		}
		offers := nextLevels(c.topicsFrom(typed), typed)
		if slices.ContainsFunc(offers, func(offer string) bool { return strings.HasSuffix(offer, "/") }) {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return offers, directive
	}
}

// topicsFrom returns nothing on an error, because a shell has nowhere to show one.
func (c *connector) topicsFrom(prefix string) (names []string) {
	ctx, cancel := context.WithTimeout(context.Background(), completionTime)
	defer cancel()
	c.command.SetContext(ctx)
	c.command.SetErr(io.Discard)
	connected, err := c.connect()
	if err != nil {
		return nil
	}
	defer connected.Close(ctx) // Nothing was published, so it cannot fail.
	list, _ := query.TopicsInUse(ctx, connected, prefix, inspect.MaxLimit)
	for _, topic := range list.Topics {
		// The completion scripts hand what they are offered to the shell's eval.
		if name := string(topic.Name); name != "" && escape(name) == name && !strings.ContainsAny(name, "$`\\\"'!;&|<>(){}[]*?~# ") {
			names = append(names, name)
		}
	}
	return names
}

// nextLevels offers a few topics whole, and many by their next level.
func nextLevels(names []string, typed string) []string {
	const few = 50
	if len(names) <= few {
		return names
	}
	for i, name := range names {
		if end := strings.IndexByte(name[len(typed):], '/'); end >= 0 {
			names[i] = name[:len(typed)+end+1]
		}
	}
	return slices.Compact(names)
}
