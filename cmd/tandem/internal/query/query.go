// Package query asks a broker the questions that take more than one call.
package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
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

// Why returns the broker's diagnosis of a filter, and adds any publishers that
// cannot be dialled from this machine.
func Why(ctx context.Context, connected *client.Client, filter client.Filter) (client.Diagnosis, error) {
	diagnosis, err := connected.Why(ctx, filter)
	if err != nil || diagnosis.Matching == 0 || connected.Mode() == client.Routing {
		return diagnosis, err
	}
	findings, err := tryDialling(ctx, connected, filter)
	diagnosis.Findings = append(findings, diagnosis.Findings...)
	return diagnosis, err
}

// tryDialling subscribes for a moment, since only a dial from here can tell
// whether the publishers can be reached from here. The subscription drops
// what it cannot take, so it slows no publisher.
func tryDialling(ctx context.Context, connected *client.Client, filter client.Filter) (findings []status.Finding, err error) {
	const shown = 3
	note := client.OnEvent(func(event client.Event) {
		if event.Kind == client.Interrupted && event.Peer != 0 && len(findings) < shown {
			findings = append(findings, status.Finding{Reason: status.Undialable, Detail: status.Text(fmt.Sprintf(
				"publisher %s cannot be dialled from here at %q: %q; the publisher's --advertise sets that address",
				message.NamedPeer(event.Peer, event.Name), event.Address, event.Cause))})
		}
	})
	sub, err := connected.Subscribe(ctx, filter.Pattern, client.WithDialect(filter.Dialect), client.WithOverflow(client.Drop), note)
	if err != nil {
		return nil, err
	}
	sub.TryReceive() // Interruptions come ahead of any message.
	err = sub.Unsubscribe(ctx)
	return findings, err
}
