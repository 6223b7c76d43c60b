// Package queuejson is the form of a queue in JSON, for the command line and for the HTTP API.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package queuejson

import (
	"fmt"
	"math"
	"time"

	"example.com/tandem/impl/client"
)

// Queue is a queue's state and its settings.
type Queue struct {
	Settings
	Messages  int64  `json:"messages"`
	Bytes     int64  `json:"bytes"`
	InFlight  int64  `json:"in_flight"`
	Consumers int64  `json:"consumers"`
	Delayed   int64  `json:"delayed"`
	Retained  int64  `json:"retained"`
	Totals    Totals `json:"totals"`
}

// Totals is a client.QueueTotals.
type Totals struct {
	Queued       int64 `json:"queued"`
	Acked        int64 `json:"acked"`
	Retried      int64 `json:"retried"`
	DeadLettered int64 `json:"dead_lettered"`
	Dropped      int64 `json:"dropped"`
	Refused      int64 `json:"refused"`
}

// Settings is a client.QueueConfig.
type Settings struct {
	Name        string    `json:"name"`
	Bindings    []Binding `json:"bindings"`
	CatchAll    bool      `json:"catch_all"`
	AckDeadline float64   `json:"ack_deadline_seconds"`
	MaxAttempts int       `json:"max_attempts"`
	MinBackoff  float64   `json:"min_backoff_seconds"`
	MaxBackoff  float64   `json:"max_backoff_seconds"`
	DeadLetter  string    `json:"dead_letter"`
	ExactlyOnce bool      `json:"exactly_once"`
	Retention   *float64  `json:"retention_seconds"` // null is forever
	MaxMessages int64     `json:"max_messages"`
	MaxBytes    int64     `json:"max_bytes"`
	Overflow    string    `json:"overflow"`
	Push        string    `json:"push,omitempty"`
	Exclusive   bool      `json:"exclusive"`

	KeepAcked    bool    `json:"keep_acked"`
	KeyBatches   bool    `json:"key_batches"`
	AutoDelete   bool    `json:"auto_delete"`
	DeleteUnused float64 `json:"delete_unused_seconds"` // 0 is never
	Where        string  `json:"where,omitempty"`
}

// Binding is a client.Binding.
type Binding struct {
	Filter     string            `json:"filter"`
	Dialect    client.Dialect    `json:"dialect"`
	Attributes map[string]string `json:"attributes,omitempty"`
	Match      string            `json:"match"`
}

// choice is a setting that has one of two words, the first for false.
type choice struct{ name, off, on string }

var (
	overflow = choice{"overflow", "reject", "drop-oldest"}
	match    = choice{"match", "all", "any"}
)

func (c choice) word(on bool) string {
	if on {
		return c.on
	}
	return c.off
}

func (c choice) check(word string) error {
	if word != "" && word != c.off && word != c.on {
		return fmt.Errorf("%w %s %.40q: it must be %s or %s", client.ErrInvalid, c.name, word, c.off, c.on)
	}
	return nil
}

// Of returns a queue's form.
func Of(q client.QueueInfo) Queue {
	c := &q.Config
	s := Settings{
		Name: c.Name, Bindings: []Binding{}, CatchAll: c.CatchAll, AckDeadline: c.AckDeadline.Seconds(), MaxAttempts: c.MaxAttempts,
		MinBackoff: c.MinBackoff.Seconds(), MaxBackoff: c.MaxBackoff.Seconds(), DeadLetter: c.DeadLetter, ExactlyOnce: c.ExactlyOnce,
		MaxMessages: c.MaxMessages, MaxBytes: c.MaxBytes, Overflow: overflow.word(c.DropOldest), Push: c.PushEndpoint, Exclusive: c.Exclusive,
		KeepAcked: c.KeepAcked, KeyBatches: c.KeyBatches, AutoDelete: c.AutoDelete, DeleteUnused: c.DeleteUnused.Seconds(), Where: c.Where,
	}
	if c.Retention != client.Forever {
		s.Retention = new(c.Retention.Seconds())
	}
	for _, b := range c.Bindings {
		s.Bindings = append(s.Bindings, Binding{b.Filter.Pattern, b.Filter.Dialect, b.Attributes, match.word(b.MatchAny)})
	}
	return Queue{
		Settings: s, Messages: q.Messages, Bytes: q.Bytes, InFlight: q.InFlight, Consumers: q.Consumers,
		Delayed: q.Delayed, Retained: q.Retained, Totals: Totals(q.Totals),
	}
}

// Config returns the settings as a client takes them. A zero stands for the default.
func (s Settings) Config() (config client.QueueConfig, err error) {
	err = overflow.check(s.Overflow)
	duration := func(name string, seconds float64) time.Duration {
		if seconds < 0 || seconds*float64(time.Second) >= math.MaxInt64 {
			err = fmt.Errorf("%w %s_seconds: %v is negative or too long", client.ErrInvalid, name, seconds)
		}
		return time.Duration(math.Round(seconds * float64(time.Second)))
	}
	config = client.QueueConfig{
		Name: s.Name, CatchAll: s.CatchAll, AckDeadline: duration("ack_deadline", s.AckDeadline), MaxAttempts: s.MaxAttempts,
		MinBackoff: duration("min_backoff", s.MinBackoff), MaxBackoff: duration("max_backoff", s.MaxBackoff), DeadLetter: s.DeadLetter,
		ExactlyOnce: s.ExactlyOnce, Retention: client.Forever, MaxMessages: s.MaxMessages, MaxBytes: s.MaxBytes, DropOldest: s.Overflow == overflow.on,
		PushEndpoint: s.Push, Exclusive: s.Exclusive, KeepAcked: s.KeepAcked, KeyBatches: s.KeyBatches, AutoDelete: s.AutoDelete,
		DeleteUnused: duration("delete_unused", s.DeleteUnused), Where: s.Where,
	}
	if s.Retention != nil {
		config.Retention = duration("retention", *s.Retention)
	}
	for _, b := range s.Bindings {
		if err := match.check(b.Match); err != nil {
			return config, err
		}
		filter := client.Filter{Pattern: b.Filter, Dialect: b.Dialect}
		config.Bindings = append(config.Bindings, client.Binding{Filter: filter, Attributes: b.Attributes, MatchAny: b.Match == match.on})
	}
	return config, err
}
