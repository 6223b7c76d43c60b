package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"example.com/tandem/impl/client"
)

// Operation is something to be done to the object of a handle.
type Operation struct {
	Target Handle
	Name   string
	// Arguments is a JSON object, or empty.
	Arguments string
	Messages  []client.Message
}

// Result is what an operation or a receive gives back. It is zero after an error.
type Result struct {
	Handle   Handle
	JSON     string
	Event    client.Event
	Messages []client.Message
	// Queued has an entry for each message, if they are from a queue.
	Queued []Queued
}

// Queued is what a queue adds to a message.
type Queued struct {
	// Delivery is zero if the message takes no answer.
	Delivery    Handle
	Attempt     int
	Redelivered bool
	DeadLetter  client.DeadLetter
}

// Discard closes the handles in a result that nobody will read.
func (r *Result) Discard() {
	// A handle of zero fails, and nobody is left to hear of any other failure.
	_ = Close(r.Handle, 0)
	for _, queued := range r.Queued {
		_ = Close(queued.Delivery, 0)
	}
}

// operations is the table in docs/guides/c.md.
var operations = map[string]func(context.Context, *Operation) (Result, error){
	"connect":  onLibrary(connect),
	"notifier": onLibrary(openNotifier),
	"close":    on(closeObject),

	"describe":          on((*connection).describe),
	"register":          on((*connection).register),
	"unregister":        on((*connection).unregister),
	"lookup":            on((*connection).lookup),
	"flush":             on((*connection).flush),
	"publish":           on((*connection).publish),
	"publish_confirmed": on((*connection).publishConfirmed),
	"publish_async":     on((*connection).publishAsync),
	"confirm":           on((*confirmation).wait),
	"request":           on((*connection).request),
	"reply":             on((*connection).reply),

	"subscribe":      on((*connection).subscribe),
	"add_filters":    on((*subscription).addFilters),
	"remove_filters": on((*subscription).removeFilters),
	"wait":           on(waitForSource),

	"consume":      on((*connection).consume),
	"take":         on((*connection).take),
	"answer":       on((*delivery).answer),
	"ack_async":    on((*delivery).ackAsync),
	"ack_many":     on((*consumer).ackMany),
	"lend":         on((*delivery).lend),
	"answer_loans": on((*connection).answerLoans),
	"extend_loans": on((*connection).extendLoans),
	"commit":       on((*connection).commit),

	"create_queue":    on((*connection).createQueue),
	"update_queue":    on((*connection).updateQueue),
	"queue":           on((*connection).queue),
	"queues":          on((*connection).queues),
	"purge_queue":     on(counting((*client.Client).PurgeQueue)),
	"redrive_queue":   on(counting((*client.Client).RedriveQueue)),
	"delete_queue":    on(counting((*client.Client).DeleteQueue)),
	"peek_queue":      on((*connection).peekQueue),
	"seek_queue":      on((*connection).seekQueue),
	"create_snapshot": on((*connection).createSnapshot),
	"delete_snapshot": on((*connection).deleteSnapshot),
	"snapshots":       on((*connection).snapshots),
}

// none is the arguments of an operation that has none.
type none struct{}

// carried is embedded in the arguments of an operation that takes messages.
type carried struct{ messages []client.Message }

func (c *carried) carry(messages []client.Message) { c.messages = messages }

func (c *carried) expect(count int) error {
	if len(c.messages) != count {
		return fmt.Errorf("%w: the operation takes %d messages, and was given %d", client.ErrInvalid, count, len(c.messages))
	}
	return nil
}

// on makes an operation of a method, whose receiver is the target.
func on[T, A any](method func(T, context.Context, A) (Result, error)) func(context.Context, *Operation) (Result, error) {
	return func(ctx context.Context, o *Operation) (Result, error) {
		target, err := find[T](o.Target)
		if err != nil {
			return Result{}, err
		}
		arguments, err := argumentsOf[A](o)
		if err != nil {
			return Result{}, err
		}
		return method(target, ctx, arguments)
	}
}

// onLibrary makes an operation of a function, which has no target.
func onLibrary[A any](function func(context.Context, A) (Result, error)) func(context.Context, *Operation) (Result, error) {
	return func(ctx context.Context, o *Operation) (Result, error) {
		if o.Target != 0 {
			return Result{}, fmt.Errorf("%w: the target of %s must be 0", ErrBadHandle, o.Name)
		}
		arguments, err := argumentsOf[A](o)
		if err != nil {
			return Result{}, err
		}
		return function(ctx, arguments)
	}
}

func argumentsOf[A any](o *Operation) (arguments A, err error) {
	if carrier, ok := any(&arguments).(interface{ carry([]client.Message) }); ok {
		carrier.carry(o.Messages)
	} else if len(o.Messages) > 0 {
		return arguments, fmt.Errorf("%w: %s takes no messages", client.ErrInvalid, o.Name)
	}
	err = decode(o.Arguments, &arguments)
	return arguments, err
}

// decode refuses what Go's decoder would quietly ignore or replace.
func decode(text string, into any) error {
	if text == "" {
		return nil
	}
	if !utf8.ValidString(text) {
		return fmt.Errorf("%w: the arguments are not UTF-8", client.ErrInvalid)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return fmt.Errorf("%w: the arguments must be a JSON object", client.ErrInvalid)
		}
		return fmt.Errorf("%w: %s cannot take this %s", client.ErrInvalid, mismatch.Field, mismatch.Value)
	}
	if errors.Is(err, client.ErrInvalid) {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w: the arguments: %w", client.ErrInvalid, err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: the arguments go on after their JSON object", client.ErrInvalid)
	}
	return nil
}

// WithArgument returns arguments that have one more string.
func WithArgument(arguments, key, value string) (string, error) {
	var fields map[string]json.RawMessage
	if err := decode(arguments, &fields); err != nil {
		return "", err
	}
	if !utf8.ValidString(value) {
		return "", fmt.Errorf("%w: the %s is not UTF-8", client.ErrInvalid, key)
	}
	all := map[string]any{}
	for name, field := range fields {
		all[name] = field
	}
	all[key] = value
	encoded, err := json.Marshal(all)
	return string(encoded), err
}

// valued returns the result of an operation that gives a value, unless it has failed.
func valued(value any, err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	encoded, err := json.Marshal(value)
	return Result{JSON: string(encoded)}, err
}

// closeObject leaves the handle open, for a caller whose other threads may still use it.
func closeObject(o object, ctx context.Context, _ none) (Result, error) {
	return Result{}, o.close(ctx)
}

// Do carries out an operation.
func Do(o Operation, timeout Seconds) (Result, error) {
	ctx, cancel, err := timeout.context()
	if err != nil {
		return Result{}, err
	}
	defer cancel()
	return o.run(ctx)
}

func (o *Operation) run(ctx context.Context) (Result, error) {
	run := operations[o.Name]
	if run == nil {
		return Result{}, fmt.Errorf("%w: there is no operation %.80q", client.ErrInvalid, o.Name)
	}
	return run(ctx, o)
}
