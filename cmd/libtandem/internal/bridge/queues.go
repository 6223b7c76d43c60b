package bridge

import (
	"context"

	"example.com/tandem/impl/client"
)

// queueConfig is a client.QueueConfig in JSON.
type queueConfig struct {
	Name         string    `json:"name"`
	Bindings     []binding `json:"bindings"`
	CatchAll     bool      `json:"catch_all"`
	AckDeadline  Seconds   `json:"ack_deadline"`
	MinBackoff   Seconds   `json:"min_backoff"`
	MaxBackoff   Seconds   `json:"max_backoff"`
	MaxAttempts  int       `json:"max_attempts"`
	DeadLetter   string    `json:"dead_letter"`
	ExactlyOnce  bool      `json:"exactly_once"`
	Retention    Seconds   `json:"retention"`
	MaxMessages  int64     `json:"max_messages"`
	MaxBytes     int64     `json:"max_bytes"`
	DropOldest   bool      `json:"drop_oldest"`
	PushEndpoint string    `json:"push_endpoint"`
	Exclusive    bool      `json:"exclusive"`
	KeepAcked    bool      `json:"keep_acked"`
	KeyBatches   bool      `json:"key_batches"`
	AutoDelete   bool      `json:"auto_delete"`
	DeleteUnused Seconds   `json:"delete_unused"`
	Where        string    `json:"where"`
}

type binding struct {
	filter
	Attributes map[string]string `json:"attributes,omitempty"`
	MatchAny   bool              `json:"match_any"`
}

func (q *queueConfig) native() client.QueueConfig {
	config := client.QueueConfig{
		Name: q.Name, CatchAll: q.CatchAll, AckDeadline: q.AckDeadline.Duration(),
		MinBackoff: q.MinBackoff.Duration(), MaxBackoff: q.MaxBackoff.Duration(), MaxAttempts: q.MaxAttempts,
		DeadLetter: q.DeadLetter, ExactlyOnce: q.ExactlyOnce, Retention: q.Retention.Duration(),
		MaxMessages: q.MaxMessages, MaxBytes: q.MaxBytes, DropOldest: q.DropOldest,
		PushEndpoint: q.PushEndpoint, Exclusive: q.Exclusive, KeepAcked: q.KeepAcked, KeyBatches: q.KeyBatches,
		AutoDelete: q.AutoDelete, DeleteUnused: q.DeleteUnused.Duration(), Where: q.Where,
	}
	for _, b := range q.Bindings {
		config.Bindings = append(config.Bindings, client.Binding{Filter: b.native(), Attributes: b.Attributes, MatchAny: b.MatchAny})
	}
	return config
}

func queueConfigOf(q *client.QueueConfig) queueConfig {
	config := queueConfig{
		Name: q.Name, Bindings: []binding{}, CatchAll: q.CatchAll, AckDeadline: secondsOf(q.AckDeadline),
		MinBackoff: secondsOf(q.MinBackoff), MaxBackoff: secondsOf(q.MaxBackoff), MaxAttempts: q.MaxAttempts,
		DeadLetter: q.DeadLetter, ExactlyOnce: q.ExactlyOnce, Retention: secondsOf(q.Retention),
		MaxMessages: q.MaxMessages, MaxBytes: q.MaxBytes, DropOldest: q.DropOldest,
		PushEndpoint: q.PushEndpoint, Exclusive: q.Exclusive, KeepAcked: q.KeepAcked, KeyBatches: q.KeyBatches,
		AutoDelete: q.AutoDelete, DeleteUnused: secondsOf(q.DeleteUnused), Where: q.Where,
	}
	for _, b := range q.Bindings {
		config.Bindings = append(config.Bindings, binding{filter{b.Filter.Pattern, b.Filter.Dialect}, b.Attributes, b.MatchAny})
	}
	return config
}

func queueInfoOf(q *client.QueueInfo) map[string]any {
	return map[string]any{
		"config": queueConfigOf(&q.Config), "messages": q.Messages, "bytes": q.Bytes, "in_flight": q.InFlight,
		"consumers": q.Consumers, "delayed": q.Delayed, "retained": q.Retained,
		"totals": map[string]int64{
			"queued": q.Totals.Queued, "acked": q.Totals.Acked, "retried": q.Totals.Retried,
			"dead_lettered": q.Totals.DeadLettered, "dropped": q.Totals.Dropped, "refused": q.Totals.Refused,
		},
	}
}

func (c *connection) createQueue(ctx context.Context, a queueConfig) (Result, error) {
	created, err := c.client.CreateQueue(ctx, a.native())
	return valued(queueConfigOf(&created), err)
}

func (c *connection) updateQueue(ctx context.Context, a queueConfig) (Result, error) {
	return Result{}, c.client.UpdateQueue(ctx, a.native())
}

type queueArguments struct {
	Queue string `json:"queue"`
}

func (c *connection) queue(ctx context.Context, a queueArguments) (Result, error) {
	info, err := c.client.Queue(ctx, a.Queue)
	return valued(queueInfoOf(&info), err)
}

func (c *connection) queues(ctx context.Context, _ none) (Result, error) {
	found, err := c.client.Queues(ctx)
	infos := make([]map[string]any, len(found))
	for i := range found {
		infos[i] = queueInfoOf(&found[i])
	}
	return valued(infos, err)
}

// counting adapts a method of the client that acts on a queue and returns a count of messages.
func counting(method func(*client.Client, context.Context, string) (int64, error)) func(*connection, context.Context, queueArguments) (Result, error) {
	return func(c *connection, ctx context.Context, a queueArguments) (Result, error) {
		return valued(method(c.client, ctx, a.Queue))
	}
}
