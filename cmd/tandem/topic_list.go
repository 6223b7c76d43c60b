package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/query"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/inspect"
)

// topicListCommand holds the flags of tandem topic list.
type topicListCommand struct {
	*connector
	json  bool
	limit int
}

func newTopicListCommand() *cobra.Command {
	var l topicListCommand
	command := &cobra.Command{
		Use:   "list [flags] [PREFIX]",
		Short: "List the topics that have publishers or are declared, as a tree",
		Long: `List the topics that have publishers or are declared, and begin with PREFIX, as
a tree. Only those that you have a permission for are shown.`,
		Example: `  tandem topic list
  tandem topic list prices/e
  tandem topic list --json --limit 0 | jq -r '.topics[].name'`,
		Args:                  arguments(0, 1),
		DisableFlagsInUseLine: true,
		RunE: func(_ *cobra.Command, args []string) error {
			return l.withClient(func(ctx context.Context, c *client.Client) error { return l.run(ctx, c, strings.Join(args, "")) })
		},
	}
	l.connector = newConnector(command)
	l.completeTopics(1)
	command.Flags().BoolVar(&l.json, "json", false, "print one JSON object")
	command.Flags().Var(flagvalue.Count(&l.limit, inspect.MaxLimit), "limit", "the most topics to list; 0 is no limit")
	return command
}

func (l *topicListCommand) run(ctx context.Context, connected *client.Client, prefix string) error {
	list, err := query.AllTopics(ctx, connected, prefix, cmp.Or(l.limit, math.MaxInt))
	switch {
	case err != nil:
		return err
	case list.More:
		notef(l.command, "there are more than %d; give a longer prefix or a higher --limit", l.limit)
	case len(list.Topics) == 0 && prefix == "":
		notef(l.command, "no topic has a publisher")
	case len(list.Topics) == 0:
		notef(l.command, "no topic that has a publisher begins with %q", prefix)
	}
	if l.json {
		return printJSON(l.command.OutOrStdout(), list)
	}
	return writeTopicTree(l.command.OutOrStdout(), list.Topics)
}

// topicBranch is a topic, or a prefix that several topics share.
type topicBranch struct {
	path     string
	topic    *query.Topic
	children []*topicBranch
	byPath   map[string]*topicBranch
}

// levelEnds are the separators of both the dialects that have levels.
const levelEnds = "/."

// topicTreeDepth is where the tree stops branching.
const topicTreeDepth = 16

func (b *topicBranch) add(topic *query.Topic) {
	name := string(topic.Name)
	for depth, end := 1, 0; depth == 1 || end < len(name); depth++ {
		if next := strings.IndexAny(name[min(end+1, len(name)):], levelEnds); next >= 0 && depth < topicTreeDepth {
			end += 1 + next
		} else {
			end = len(name)
		}
		child := b.byPath[name[:end]]
		if child == nil {
			child = &topicBranch{path: name[:end], byPath: map[string]*topicBranch{}}
			b.children, b.byPath[child.path] = append(b.children, child), child
		}
		b = child
	}
	b.topic = topic
}

// writeTopicTree gives every topic its whole name, to be copied or searched for.
func writeTopicTree(out io.Writer, topics []query.Topic) error {
	root := &topicBranch{byPath: map[string]*topicBranch{}}
	for i := range topics {
		root.add(&topics[i])
	}
	var page bytes.Buffer
	table := tabwriter.NewWriter(&page, 0, 0, 2, ' ', 0)
	for _, branch := range root.children {
		branch.write(table, "", "")
	}
	_ = table.Flush() // A buffer takes every write.
	for line := range strings.Lines(page.String()) {
		if _, err := fmt.Fprintln(out, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

func (b *topicBranch) write(out io.Writer, lead, indent string) {
	for b.topic == nil && len(b.children) == 1 {
		b = b.children[0]
	}
	if t := b.topic; t != nil {
		fmt.Fprintf(out, "%s%s\t%s, %s%s\n", lead, escape(b.path),
			plural(t.Publishers, "publisher"), plural(t.Subscriptions, "subscription"), describeDeclaration(t))
	} else {
		fmt.Fprintf(out, "%s%s\t\n", lead, escape(b.children[0].path[:len(b.path)+1]))
	}
	for i, child := range b.children {
		if i < len(b.children)-1 {
			child.write(out, indent+"├── ", indent+"│   ")
		} else {
			child.write(out, indent+"└── ", indent+"    ")
		}
	}
}

func describeDeclaration(t *query.Topic) string {
	switch {
	case t.Schema != "":
		return ", schema " + escape(t.Schema)
	case t.Declared:
		return ", declared"
	}
	return ""
}
