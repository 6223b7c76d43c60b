package console

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"example.com/tandem/impl/client"
)

// content is what a publisher gives a message. The payload is text if it can be.
type content struct {
	Topic         client.StatusText `json:"topic"`
	Payload       *string           `json:"payload,omitempty"`
	PayloadBase64 []byte            `json:"payload_base64,omitempty"`
	ContentType   string            `json:"content_type,omitempty"`
	Attributes    map[string]string `json:"attributes,omitempty"`
	ReplyTo       string            `json:"reply_to,omitempty"`
	CorrelationID string            `json:"correlation_id,omitempty"`
	OrderingKey   string            `json:"ordering_key,omitempty"`
	Priority      uint8             `json:"priority,omitempty"`
}

// shownMessage is a message in a tail or a queue. PayloadBytes is the length of the whole payload.
type shownMessage struct {
	content
	PayloadBytes int       `json:"payload_bytes"`
	ID           string    `json:"id"`
	Time         time.Time `json:"time"`
	Sender       string    `json:"sender,omitempty"`
}

// show keeps at most that many bytes of the payload.
func show(m *client.Message, most int) shownMessage {
	shown := shownMessage{PayloadBytes: len(m.Payload), ID: m.ID.String(), Time: m.Time.UTC(), Sender: m.Sender, content: content{
		Topic: client.StatusText(m.Topic), ContentType: m.ContentType, Attributes: m.Attributes, ReplyTo: m.ReplyTo,
		CorrelationID: m.CorrelationID, OrderingKey: m.OrderingKey, Priority: m.Priority,
	}}
	end := min(len(m.Payload), most)
	for end < len(m.Payload) && end > most-utf8.UTFMax && !utf8.RuneStart(m.Payload[end]) {
		end-- // Half a character would make text look like binary data.
	}
	if start := m.Payload[:end]; utf8.Valid(start) {
		shown.Payload = new(string(start))
	} else {
		shown.PayloadBase64 = append([]byte(nil), start...)
	}
	return shown
}

// publish answers once the message is as safe as the broker can make it.
func publish(r *request) (any, error) {
	var given struct {
		content
		Retain bool `json:"retain"`
	}
	if err := r.decode(&given); err != nil {
		return nil, err
	}
	m := client.Message{
		Topic: string(given.Topic), Payload: given.PayloadBase64, ContentType: given.ContentType, Attributes: given.Attributes, Retain: given.Retain,
		ReplyTo: given.ReplyTo, CorrelationID: given.CorrelationID, OrderingKey: given.OrderingKey, Priority: given.Priority,
	}
	if given.Payload != nil {
		if given.PayloadBase64 != nil {
			return nil, fmt.Errorf("%w message: it has both payload and payload_base64", client.ErrInvalid)
		}
		m.Payload = []byte(*given.Payload)
	}
	connected, err := r.connect()
	if err != nil {
		return nil, err
	}
	id, err := connected.PublishConfirmed(r.ctx, m)
	confirmed := err == nil
	if errors.Is(err, client.ErrUnavailable) && !r.console.broker.HasQueues() && !m.Retain {
		id, err = connected.PublishMessage(r.ctx, m)
		if err == nil {
			err = connected.Flush(r.ctx)
		}
	}
	return map[string]any{"id": id.String(), "confirmed": confirmed}, err
}
