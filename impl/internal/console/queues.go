package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/impl/position"
	"example.com/tandem/impl/queuejson"
)

const (
	// usualPeeked and maxPeeked are how many messages a peek shows, and peekPayloadBytes how much of each.
	usualPeeked      = 20
	maxPeeked        = 200
	peekPayloadBytes = 64 << 10
)

// listQueues gives those whose names contain the search text, by name or by backlog.
func listQueues(r *request) (any, error) {
	limit, err := r.limit(usualRows)
	if err != nil {
		return nil, err
	}
	order := cmp.Or(r.query.Get("sort"), "name")
	if order != "name" && order != "backlog" {
		return nil, fmt.Errorf("%w sort: it must be name or backlog", client.ErrInvalid)
	}
	connected, err := r.connect()
	if err != nil {
		return nil, err
	}
	queues, err := connected.Queues(r.ctx)
	search := strings.ToLower(r.query.Get("search"))
	queues = slices.DeleteFunc(queues, func(q client.QueueInfo) bool { return !strings.Contains(strings.ToLower(q.Config.Name), search) })
	if order == "backlog" {
		slices.SortStableFunc(queues, func(x, y client.QueueInfo) int { return cmp.Compare(y.Messages, x.Messages) })
	}
	rows := []queuejson.Queue{}
	for _, q := range queues[:min(len(queues), limit)] {
		rows = append(rows, queuejson.Of(q))
	}
	return map[string]any{"queues": rows, "omitted": len(queues) - len(rows)}, err
}

func createQueue(r *request) (any, error) {
	settings := queuejson.Settings{Retention: new(0.0)}
	if err := r.decode(&settings); err != nil {
		return nil, err
	}
	config, err := settings.Config()
	if err != nil {
		return nil, err
	}
	if config.Exclusive {
		return nil, fmt.Errorf("%w queue: an exclusive one belongs to a connection, so it cannot be made over HTTP", client.ErrInvalid)
	}
	connected, err := r.connect()
	if err != nil {
		return nil, err
	}
	config, err = connected.CreateQueue(r.ctx, config)
	return queuejson.Of(client.QueueInfo{Config: config}).Settings, err
}

// onQueue returns the caller's client, and the name of the queue that a request is about.
func (r *request) onQueue() (*client.Client, string, error) {
	name := r.query.Get("name")
	if name == "" {
		return nil, "", fmt.Errorf("%w request: it needs ?name= and a queue's name", client.ErrInvalid)
	}
	connected, err := r.connect()
	return connected, name, err
}

func showQueue(r *request) (any, error) {
	connected, name, err := r.onQueue()
	if err != nil {
		return nil, err
	}
	info, err := connected.Queue(r.ctx, name)
	return queuejson.Of(info), err
}

// countOf serves an operation on a queue whose result is a number of messages.
func countOf(operate func(*client.Client, context.Context, string) (int64, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		connected, name, err := r.onQueue()
		if err != nil {
			return nil, err
		}
		count, err := operate(connected, r.ctx, name)
		return map[string]int64{"messages": count}, err
	}
}

func seekQueue(r *request) (any, error) {
	var given struct {
		To string `json:"to"`
	}
	if err := r.decode(&given); err != nil {
		return nil, err
	}
	to, _, err := position.Parse(given.To, time.Now().UTC())
	if err != nil {
		return nil, fmt.Errorf("%w position: %w", client.ErrInvalid, err)
	}
	return countOf(func(connected *client.Client, ctx context.Context, name string) (int64, error) {
		return connected.SeekQueue(ctx, name, to)
	})(r)
}

type peekedMessage struct {
	shownMessage
	Queued     time.Time   `json:"queued"`
	Attempt    int         `json:"attempt"`
	DeadLetter *deadLetter `json:"dead_letter,omitempty"`
}

type deadLetter struct {
	Reason   client.DeadLetterReason `json:"reason"`
	Queue    string                  `json:"queue"`
	Attempts int                     `json:"attempts"`
}

func peekQueue(r *request) (any, error) {
	limit, err := r.limit(usualPeeked)
	if err != nil {
		return nil, err
	}
	if limit > maxPeeked {
		return nil, fmt.Errorf("%w: a peek shows at most %d messages", client.ErrLimit, maxPeeked)
	}
	connected, name, err := r.onQueue()
	if err != nil {
		return nil, err
	}
	messages := []peekedMessage{}
	for m, err := range connected.PeekQueue(r.ctx, name) {
		if err != nil {
			return nil, err
		}
		shown := peekedMessage{shownMessage: show(&m.Message, peekPayloadBytes), Queued: m.Queued.UTC(), Attempt: m.Attempt}
		shown.PayloadBytes = m.PayloadBytes
		if dead := m.DeadLetter; dead != nil {
			shown.DeadLetter = &deadLetter{dead.Reason, dead.Queue, dead.Attempts}
		}
		messages = append(messages, shown)
		if len(messages) == limit {
			break
		}
	}
	return map[string]any{"messages": messages}, nil
}
