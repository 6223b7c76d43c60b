package main

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/inspect"
)

func init() { addSubcommand("topic", newTopicListCommand) }

// topicListRun is one run of tandem topic list.
type topicListRun struct {
	*connector
	json  bool
	limit int
}

// topicList is the output of --json.
type topicList struct {
	Topics []listedTopic `json:"topics"`
	More   bool          `json:"more"`
}

// listedTopic has publishers, or is declared, or both.
type listedTopic struct {
	client.TopicStatus
	Declared bool   `json:"declared,omitempty"`
	Schema   string `json:"schema,omitempty"`
}

func newTopicListCommand() *cobra.Command {
	var l topicListRun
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
		RunE:                  func(_ *cobra.Command, args []string) error { return l.run(strings.Join(args, "")) },
	}
	l.connector = newConnector(command)
	l.completeTopics(1)
	command.Flags().BoolVar(&l.json, "json", false, "print one JSON object")
	command.Flags().Var(countFlag(&l.limit, inspect.MaxLimit), "limit", "the most topics to list; 0 is no limit")
	return command
}

func (l *topicListRun) run(prefix string) error {
	connected, err := l.connect()
	if err != nil {
		return err
	}
	defer l.close(connected) // Nothing was published, so it cannot fail.
	ctx, cancel := l.bounded()
	defer cancel()
	if l.limit == 0 {
		l.limit = math.MaxInt
	}
	list, err := listTopics(ctx, connected, prefix, l.limit)
	if err == nil {
		err = addDeclaredTopics(ctx, connected, &list, prefix, l.limit)
	}
	switch {
	case err != nil:
		return l.explain(err)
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

// listTopics joins pages until it has limit topics, or all.
func listTopics(ctx context.Context, connected *client.Client, prefix string, limit int) (topicList, error) {
	list, from := topicList{Topics: []listedTopic{}}, ""
	for {
		page, err := connected.Topics(ctx, client.Filter{Dialect: client.Prefix, Pattern: prefix}, from, min(limit-len(list.Topics), inspect.MaxLimit))
		for _, topic := range page.Topics {
			list.Topics = append(list.Topics, listedTopic{TopicStatus: topic})
		}
		list.More = page.More
		if err != nil || !page.More || len(page.Topics) == 0 || len(list.Topics) >= limit {
			return list, err
		}
		from = page.Next()
	}
}

// addDeclaredTopics merges the declared topics into a list of those in use.
func addDeclaredTopics(ctx context.Context, c *client.Client, list *topicList, prefix string, limit int) error {
	declared, err := c.DeclaredTopics(ctx)
	if errors.Is(err, client.ErrUnavailable) {
		return nil // A broker with no data directory has none.
	}
	byName := func(a, b listedTopic) int { return strings.Compare(string(a.Name), string(b.Name)) }
	inUse := len(list.Topics)
	for _, config := range declared {
		if !strings.HasPrefix(config.Name, prefix) {
			continue
		}
		topic := listedTopic{TopicStatus: client.TopicStatus{Name: client.StatusText(config.Name)}}
		at, found := slices.BinarySearchFunc(list.Topics[:inUse], topic, byName)
		if !found {
			at, list.Topics = len(list.Topics), append(list.Topics, topic)
		}
		list.Topics[at].Declared, list.Topics[at].Schema = true, config.Schema
	}
	if slices.SortFunc(list.Topics, byName); len(list.Topics) > limit {
		list.Topics, list.More = list.Topics[:limit], true
	}
	return err
}
