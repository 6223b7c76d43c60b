package bridge

import (
	"context"
	"errors"
	"fmt"

	"example.com/tandem/impl/client"
)

// PartialError is the error of a publish that took some of its messages.
type PartialError struct {
	Published int
	Err       error
}

func (e *PartialError) Error() string {
	return fmt.Sprintf("after %d messages: %v", e.Published, e.Err)
}

func (e *PartialError) Unwrap() error { return e.Err }

// TryPublish is Publish for one message and a timeout of zero.
func TryPublish(h Handle, m *client.Message) error {
	c, err := find[*connection](h)
	if err == nil {
		c.spinner.published(len(m.Payload))
		_, err = c.client.TryPublishMessage(*m)
	}
	return err
}

// Publish publishes the messages in order. With a timeout of zero it is the client's TryPublish.
func Publish(h Handle, messages []client.Message, timeout Seconds) error {
	c, err := find[*connection](h)
	if err != nil {
		return err
	}
	if err := timeout.check(); err != nil {
		return err
	}
	// Most publishes do not wait, and so are spared the cost of a timer.
	published, err := c.publishAtOnce(messages)
	if err != nil && timeout != 0 {
		ctx, cancel, _ := timeout.context()
		defer cancel()
		var more int
		more, err = c.client.PublishBatch(ctx, messages[published:])
		published += more
	}
	return partial(published, err)
}

func (c *connection) publishAtOnce(messages []client.Message) (published int, err error) {
	for i := range messages {
		c.spinner.published(len(messages[i].Payload))
		if _, err := c.client.TryPublishMessage(messages[i]); err != nil {
			return i, err
		}
	}
	return len(messages), nil
}

func partial(published int, err error) error {
	if err != nil && published > 0 {
		return &PartialError{published, err}
	}
	return err
}

// messageID is a client.MessageID in JSON.
type messageID struct {
	Publisher uint64 `json:"publisher"`
	Sequence  uint64 `json:"sequence"`
}

func idOf(id client.MessageID) messageID { return messageID{uint64(id.Publisher), id.Sequence} }

// publish gives the last message's ID.
func (c *connection) publish(ctx context.Context, a carried) (Result, error) {
	if len(a.messages) == 0 {
		return Result{}, nil
	}
	last := len(a.messages) - 1
	c.spinner.published(len(a.messages[last].Payload))
	var id client.MessageID
	var published int
	var err error
	if mayWait(ctx) {
		published, err = c.client.PublishBatch(ctx, a.messages[:last])
		if err == nil {
			id, err = c.client.PublishMessage(ctx, a.messages[last])
		}
	} else {
		published, err = c.publishAtOnce(a.messages[:last])
		if err == nil {
			id, err = c.client.TryPublishMessage(a.messages[last])
		}
	}
	return valued(idOf(id), partial(published, err))
}

type confirmArguments struct {
	carried
	Mandatory        bool   `json:"mandatory"`
	Immediate        bool   `json:"immediate"`
	DeduplicationKey string `json:"deduplication_key"`
}

func (a *confirmArguments) options() []client.PublishOption {
	options := []client.PublishOption{client.WithDeduplicationKey(a.DeduplicationKey)}
	if a.Mandatory {
		options = append(options, client.Mandatory())
	}
	if a.Immediate {
		options = append(options, client.Immediate())
	}
	return options
}

func (c *connection) publishConfirmed(ctx context.Context, a confirmArguments) (Result, error) {
	if err := a.expect(1); err != nil {
		return Result{}, err
	}
	id, err := c.client.PublishConfirmed(ctx, a.messages[0], a.options()...)
	return valued(idOf(id), err)
}

type confirmation struct{ *client.Confirmation }

func (c *connection) publishAsync(ctx context.Context, a confirmArguments) (Result, error) {
	if err := errors.Join(a.expect(1), handles.checkRoom()); err != nil {
		return Result{}, err
	}
	pending, err := c.client.PublishAsync(ctx, a.messages[0], a.options()...)
	if err != nil {
		return Result{}, err
	}
	return Result{Handle: handles.add(&confirmation{pending})}, nil
}

func (c *confirmation) wait(ctx context.Context, _ none) (Result, error) {
	id, err := c.Wait(ctx)
	return valued(idOf(id), err)
}

// close lets the publish go on.
func (*confirmation) close(context.Context) error { return nil }

func (c *connection) request(ctx context.Context, a carried) (Result, error) {
	if err := a.expect(1); err != nil {
		return Result{}, err
	}
	reply, err := c.client.RequestMessage(ctx, a.messages[0])
	if err != nil {
		return Result{}, err
	}
	return Result{Messages: []client.Message{reply}}, nil
}

// reply takes the request and then the reply.
func (c *connection) reply(ctx context.Context, a carried) (Result, error) {
	if err := a.expect(2); err != nil {
		return Result{}, err
	}
	c.spinner.published(len(a.messages[1].Payload))
	return Result{}, c.client.ReplyMessage(ctx, a.messages[0], a.messages[1])
}

func (c *connection) flush(ctx context.Context, _ none) (Result, error) {
	return Result{}, c.client.Flush(ctx)
}

type topicsArguments struct {
	Topics []string `json:"topics"`
}

func (c *connection) register(ctx context.Context, a topicsArguments) (Result, error) {
	return Result{}, c.client.Register(ctx, a.Topics...)
}

func (c *connection) unregister(ctx context.Context, a topicsArguments) (Result, error) {
	return Result{}, c.client.Unregister(ctx, a.Topics...)
}

func (c *connection) describe(context.Context, none) (Result, error) {
	return valued(map[string]any{"id": uint64(c.client.ID()), "mode": c.client.Mode().String(), "max_payload": c.client.MaxPayload()}, nil)
}

type lookupArguments struct {
	filter
	Limit int `json:"limit"`
}

func (c *connection) lookup(ctx context.Context, a lookupArguments) (Result, error) {
	found, more, err := c.client.Lookup(ctx, a.native(), a.Limit)
	registrations := make([]map[string]any, len(found))
	for i, r := range found {
		registrations[i] = map[string]any{"topic": r.Topic, "publisher": uint64(r.Publisher), "address": r.Address}
	}
	return valued(map[string]any{"registrations": registrations, "more": more}, err)
}
