package mqtt

import (
	"errors"
	"fmt"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

var (
	errDisconnected = errors.New("the client has disconnected")
	errTakenOver    = packet.Errorf(packet.TakenOver, "another connection has taken the session over")
	errSilent       = packet.Errorf(packet.KeepAliveTimeout, "the client has been silent for longer than its keep-alive allows")
)

// reasonFor returns the code for a failure.
func reasonFor(err error) packet.Reason {
	var fault *packet.Error
	switch {
	case errors.As(err, &fault):
		return fault.Reason
	case errors.Is(err, message.ErrDenied):
		return packet.NotAuthorized
	case errors.Is(err, message.ErrLimit), errors.Is(err, durable.ErrQueueFull), errors.Is(err, durable.ErrDiskFull), errors.Is(err, durable.ErrInUse):
		return packet.OverQuota
	case errors.Is(err, durable.ErrSchema):
		return packet.BadPayload
	case errors.Is(err, durable.ErrUnavailable), errors.Is(err, durable.ErrInDoubt):
		return packet.ShuttingDown
	}
	return packet.Unspecified
}

// classify makes a client's breach of the standard an error that the log shows as a warning.
func classify(err error) error {
	if fault := new(packet.Error); errors.As(err, &fault) {
		return fmt.Errorf("%w: %w", wire.ErrMalformed, err)
	}
	return err
}

// explain returns the Reason String for a failure, or nothing if a packet has no room for it.
func explain(err error, room int) packet.Properties {
	const textBytes, otherBytes = 512, 16
	text := err.Error()
	text = strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), textBytes)], "\x00", ""), "")
	if len(text)+otherBytes > room {
		return nil
	}
	return packet.Properties{}.AppendText(packet.ReasonString, text)
}
