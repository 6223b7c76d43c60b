// Package process starts the lab's child processes, talks to them, and finds
// the ones that a killed run left behind.
//
// A child reads its orders on standard input, answers on standard output, and
// exits when its input ends. So it does not outlive the lab, however that dies.
package process

import (
	"encoding/gob"
	"io"
)

// Channel carries values between the lab and one child. Both ends are the same
// binary, so the encoding needs no version.
type Channel struct {
	encoder *gob.Encoder
	decoder *gob.Decoder
}

// Ready is a child's answer that it has done what it was told.
type Ready struct{ Note string }

// NewChannel returns one end of a channel.
func NewChannel(from io.Reader, to io.Writer) *Channel {
	return &Channel{encoder: gob.NewEncoder(to), decoder: gob.NewDecoder(from)}
}

// Send writes a value to the other end.
func (c *Channel) Send(value any) error { return c.encoder.Encode(value) }

// Receive waits for the next value, and returns io.EOF if there will be none.
func (c *Channel) Receive(value any) error { return c.decoder.Decode(value) }

// Ask sends a value and waits for the answer.
func (c *Channel) Ask(question, answer any) error {
	if err := c.Send(question); err != nil {
		return err
	}
	return c.Receive(answer)
}
