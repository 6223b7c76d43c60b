package client

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
)

// The content types that the helpers set.
const (
	textType = "text/plain; charset=utf-8"
	jsonType = "application/json"
	gobType  = "application/x-gob"
)

// PublishText publishes a string. Message.Text reads it.
func (c *Client) PublishText(ctx context.Context, topic, text string) error {
	return c.publishAs(ctx, topic, textType, []byte(text))
}

// PublishJSON publishes value as JSON. DecodeJSON reads it.
func (c *Client) PublishJSON(ctx context.Context, topic string, value any) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return c.publishAs(ctx, topic, jsonType, payload)
}

// PublishGob publishes a Go value, with its type's description, so that each
// message stands alone. DecodeGob reads it.
func (c *Client) PublishGob(ctx context.Context, topic string, value any) error {
	var payload bytes.Buffer
	if err := gob.NewEncoder(&payload).Encode(value); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return c.publishAs(ctx, topic, gobType, payload.Bytes())
}

func (c *Client) publishAs(ctx context.Context, topic, contentType string, payload []byte) error {
	_, err := c.publish(ctx, &Message{Topic: topic, ContentType: contentType, Payload: payload})
	return err
}

// DecodeJSON reads m's payload into the value that into points to.
func DecodeJSON(m Message, into any) error {
	return decodeError(m, "JSON", json.Unmarshal(m.Payload, into))
}

// DecodeGob reads m's payload into the value that into points to. As gob's own
// documentation warns, it is for publishers that are trusted.
func DecodeGob(m Message, into any) error {
	return decodeError(m, "gob", gob.NewDecoder(bytes.NewReader(m.Payload)).Decode(into))
}

func decodeError(m Message, format string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("decode message %s on %.80q, of content type %.80q, as %s: %w", m.ID, m.Topic, m.ContentType, format, err)
}
