// Package query asks a broker the questions that take more than one call.
package query

import (
	"context"
	"errors"
	"slices"
	"strings"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/inspect"
)

// TopicList is the output of `tandem topic list --json`.
type TopicList struct {
	Topics []Topic `json:"topics"`
	More   bool    `json:"more"`
}

// Topic has publishers, or is declared, or both.
type Topic struct {
	client.TopicStatus
	Declared bool   `json:"declared,omitempty"`
	Schema   string `json:"schema,omitempty"`
}

// TopicsInUse returns up to limit topics that begin with prefix and have publishers.
func TopicsInUse(ctx context.Context, connected *client.Client, prefix string, limit int) (TopicList, error) {
	list, from := TopicList{Topics: []Topic{}}, ""
	for {
		page, err := connected.Topics(ctx, client.Filter{Dialect: client.Prefix, Pattern: prefix}, from, min(limit-len(list.Topics), inspect.MaxLimit))
		for _, topic := range page.Topics {
			list.Topics = append(list.Topics, Topic{TopicStatus: topic})
		}
		list.More = page.More
		if err != nil || !page.More || len(page.Topics) == 0 || len(list.Topics) >= limit {
			return list, err
		}
		from = page.Next()
	}
}

// AllTopics is TopicsInUse with the declared topics merged in.
func AllTopics(ctx context.Context, c *client.Client, prefix string, limit int) (TopicList, error) {
	list, err := TopicsInUse(ctx, c, prefix, limit)
	if err != nil {
		return list, err
	}
	declared, err := c.DeclaredTopics(ctx)
	if errors.Is(err, client.ErrUnavailable) {
		return list, nil // A broker with no data directory has no declared topics.
	}
	byName := func(a, b Topic) int { return strings.Compare(string(a.Name), string(b.Name)) }
	inUse := len(list.Topics)
	for _, config := range declared {
		if !strings.HasPrefix(config.Name, prefix) {
			continue
		}
		topic := Topic{TopicStatus: client.TopicStatus{Name: client.StatusText(config.Name)}}
		at, found := slices.BinarySearchFunc(list.Topics[:inUse], topic, byName)
		if !found {
			at, list.Topics = len(list.Topics), append(list.Topics, topic)
		}
		list.Topics[at].Declared, list.Topics[at].Schema = true, config.Schema
	}
	slices.SortFunc(list.Topics, byName)
	if len(list.Topics) > limit {
		list.Topics, list.More = list.Topics[:limit], true
	}
	return list, err
}
