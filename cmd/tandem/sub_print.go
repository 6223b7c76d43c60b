package main

import (
	"bufio"
	"encoding/json"
	"io"
	"time"
	"unicode/utf8"

	"example.com/tandem/impl/client"
)

// printBufferBytes is one page, the step in which a pipe's reader makes room.
// With more, a slow reader would look like one that has stalled.
const printBufferBytes = 4 << 10

// messagePrinter writes a line for each message. After an error it writes
// nothing, and every call returns that error.
type messagePrinter struct {
	out      *bufio.Writer
	json     *json.Encoder // Nil for TOPIC<tab>PAYLOAD.
	terminal bool
}

func newMessagePrinter(out io.Writer, asJSON bool) *messagePrinter {
	p := &messagePrinter{out: bufio.NewWriterSize(out, printBufferBytes), terminal: isTerminal(out)}
	if asJSON {
		p.json = newJSONEncoder(p.out, p.terminal)
	}
	return p
}

func (p *messagePrinter) flush() error { return p.out.Flush() }

func (p *messagePrinter) print(m *client.Message) error {
	if p.json != nil {
		return p.json.Encode(newMessageJSON(m))
	}
	line := appendField(p.out.AvailableBuffer(), m.Topic, p.terminal)
	line = appendField(append(line, '\t'), m.Payload, p.terminal)
	for _, frame := range m.Extra {
		line = appendField(append(line, '\t'), frame, p.terminal)
	}
	_, err := p.out.Write(append(line, '\n'))
	return err
}

// printPayload is print for a message whose topic says nothing, such as a reply.
func (p *messagePrinter) printPayload(m *client.Message) error {
	if p.json != nil {
		return p.print(m)
	}
	_, err := p.out.Write(append(appendField(p.out.AvailableBuffer(), m.Payload, p.terminal), '\n'))
	return err
}

func appendField[T string | []byte](line []byte, field T, terminal bool) []byte {
	if terminal {
		return appendEscaped(line, string(field))
	}
	return append(line, field...)
}

// messageJSON has the topic and the payload as text where they are UTF-8, and
// otherwise in base64, since a JSON string cannot hold other bytes.
type messageJSON struct {
	Topic           *string           `json:"topic,omitempty"`
	TopicBase64     []byte            `json:"topic_base64,omitempty"`
	Payload         *string           `json:"payload,omitempty"`
	PayloadBase64   []byte            `json:"payload_base64,omitempty"`
	ExtraBase64     [][]byte          `json:"extra_base64,omitempty"`
	Framing         client.Framing    `json:"framing,omitzero"`
	ID              string            `json:"id"`
	Time            time.Time         `json:"time"`
	Sender          string            `json:"sender,omitempty"`
	Retained        bool              `json:"retained,omitempty"`
	ContentType     string            `json:"content_type,omitempty"`
	ContentEncoding string            `json:"content_encoding,omitempty"`
	Attributes      map[string]string `json:"attributes,omitempty"`
	ReplyTo         string            `json:"reply_to,omitempty"`
	CorrelationID   string            `json:"correlation_id,omitempty"`
}

func newMessageJSON(m *client.Message) messageJSON {
	j := messageJSON{
		ID: m.ID.String(), Time: m.Time.UTC(), Sender: m.Sender, Retained: m.Retained,
		ContentType: m.ContentType, ContentEncoding: m.ContentEncoding, Attributes: m.Attributes,
		ExtraBase64: m.Extra, Framing: m.Framing, ReplyTo: m.ReplyTo, CorrelationID: m.CorrelationID,
	}
	j.Topic, j.TopicBase64 = textOrBytes(m.Topic)
	j.Payload, j.PayloadBase64 = textOrBytes(m.Text())
	return j
}

func textOrBytes(text string) (*string, []byte) {
	if utf8.ValidString(text) {
		return &text, nil
	}
	return nil, []byte(text)
}

type deliveryJSON struct {
	messageJSON
	Attempt     int             `json:"attempt"`
	Redelivered bool            `json:"redelivered,omitempty"`
	OrderingKey string          `json:"ordering_key,omitempty"`
	Priority    uint8           `json:"priority,omitempty"`
	DeadLetter  *deadLetterJSON `json:"dead_letter,omitempty"`
}

type deadLetterJSON struct {
	Reason   client.DeadLetterReason `json:"reason"`
	Queue    string                  `json:"queue"`
	Attempts int                     `json:"attempts"`
}

func (p *messagePrinter) printDelivery(d *client.Delivery) error {
	if p.json == nil {
		return p.print(&d.Message)
	}
	return p.json.Encode(newDeliveryJSON(d))
}

func newDeliveryJSON(d *client.Delivery) deliveryJSON {
	return deliveryJSON{
		messageJSON: newMessageJSON(&d.Message), Attempt: d.Attempt, Redelivered: d.Redelivered,
		OrderingKey: d.OrderingKey, Priority: d.Priority, DeadLetter: (*deadLetterJSON)(d.DeadLetter),
	}
}

type peekedJSON struct {
	deliveryJSON
	Queued       time.Time `json:"queued"`
	PayloadBytes int       `json:"payload_bytes"`
}

func (p *messagePrinter) printPeeked(m *client.PeekedMessage) error {
	if p.json == nil {
		return p.print(&m.Message)
	}
	delivery := newDeliveryJSON(&client.Delivery{Message: m.Message, Attempt: m.Attempt, DeadLetter: m.DeadLetter})
	return p.json.Encode(peekedJSON{deliveryJSON: delivery, Queued: m.Queued.UTC(), PayloadBytes: m.PayloadBytes})
}
