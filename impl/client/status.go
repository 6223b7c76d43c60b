package client

import (
	"context"
	"encoding/json"
	"fmt"

	core "example.com/tandem/model/client"
	"example.com/tandem/model/status"
	"example.com/tandem/model/wire"
)

type (
	// Status is a broker and its clients at one moment: see [status.Status].
	Status = status.Status
	// StatusTotals is its figures for the whole deployment: see [status.Totals].
	StatusTotals = status.Totals
	// PeerStatus is a native client or a stock socket: see [status.Peer].
	PeerStatus = status.Peer
	// TopicStatus is a topic that has publishers: see [status.Topic].
	TopicStatus = status.Topic
	// SubscriptionStatus is one live subscription: see [status.Subscription].
	SubscriptionStatus = status.Subscription
	// LinkStatus is a direct publisher's queue for one subscription: see [status.Link].
	LinkStatus = status.Link
	// StatusSection is what one of the broker's services adds: see [status.Section].
	StatusSection = status.Section
	// StatusFigure is a number in a section, and also a metric: see [status.Figure].
	StatusFigure = status.Figure
	// StatusText is a string from a peer, which may hold any bytes.
	StatusText = status.Text

	// TopicPage is part of the list of topics, in byte order: see [status.TopicPage].
	TopicPage = status.TopicPage
	// Diagnosis says why a filter brings nothing: see [status.Diagnosis].
	Diagnosis = status.Diagnosis
	// Finding is one Reason in a Diagnosis, such as "spelling", and its Detail.
	Finding = status.Finding
)

// Status has the broker survey its clients, which takes a second or two, and
// returns what this client may see. Each list has at most limit rows, from 1 to
// 10,000, with trouble first.
func (c *Client) Status(ctx context.Context, limit int) (Status, error) {
	return ask[Status](ctx, c, wire.Question{About: wire.AboutStatus, Limit: limit})
}

// Topics returns up to limit of the topics that have publishers and that filter
// matches, none of them less than from. The first page is from "", and while
// a page has More, the next is from its Next.
func (c *Client) Topics(ctx context.Context, filter Filter, from string, limit int) (TopicPage, error) {
	return ask[TopicPage](ctx, c, wire.Question{About: wire.AboutTopics, Filter: filter, From: from, Limit: limit})
}

// Why returns what the broker knows that would keep messages from a
// subscription to filter by this client.
func (c *Client) Why(ctx context.Context, filter Filter) (Diagnosis, error) {
	return ask[Diagnosis](ctx, c, wire.Question{About: wire.AboutFilter, Filter: filter})
}

func ask[T any](ctx context.Context, c *Client, question wire.Question) (answer T, err error) {
	text, err := c.askForJSON(ctx, question)
	if err == nil {
		err = json.Unmarshal([]byte(text), &answer)
	}
	if err != nil {
		return answer, fmt.Errorf("ask the broker: %w", err)
	}
	return answer, nil
}

func (c *Client) askForJSON(ctx context.Context, question wire.Question) (string, error) {
	result, err := c.call(ctx, core.Call{Op: core.OpAsk, Question: question})
	return result.JSON, err
}
