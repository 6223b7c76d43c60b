package mqtt

import (
	"cmp"
	"errors"

	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/message"
)

var errNotConnect = packet.Errorf(packet.Malformed, "the first packet is not MQTT's CONNECT")

// Opening implements gateway.Opener.
func Opening(received []byte) gateway.Opening {
	var connect packet.Connect
	size, err := readConnect(received, &connect)
	opening := gateway.Opening{Err: classify(err), Refuse: func(reason error) []byte {
		if errors.Is(reason, message.ErrDenied) && connect.Password != nil {
			reason = packet.Errorf(packet.BadLogin, "%v", reason)
		}
		return refusal(&connect, reason)
	}}
	if size > 0 && err == nil {
		opening.Complete, opening.Name, opening.Secret = true, string(connect.User), connect.Password
	}
	return opening
}

// readConnect decodes a connection's first packet, and returns its size, or zero if it is incomplete.
func readConnect(received []byte, connect *packet.Connect) (size int, err error) {
	if len(received) > 0 && packet.Type(received[0]>>4) != packet.CONNECT {
		return 0, errNotConnect
	}
	frame, size, err := packet.Split(received, gateway.MaxOpeningBytes)
	if size == 0 {
		return 0, err
	}
	return size, connect.Decode(frame)
}

// refusal returns the CONNACK that turns a client away, if its version has one for the cause.
func refusal(connect *packet.Connect, cause error) []byte {
	connack := packet.Connack{Reason: reasonFor(cause)}
	switch connack.Reason {
	case packet.Malformed, packet.ProtocolError, packet.BadTopic, packet.TooLarge:
		if connect.Version != packet.V5 {
			return nil
		}
	case packet.ShuttingDown, packet.TakenOver, packet.KeepAliveTimeout: // Only a DISCONNECT may have these.
		connack.Reason = packet.Unavailable
	}
	connack.Properties = explain(cause, int(connect.Properties.Number(packet.MaximumPacketSize, packet.MaxBytes)))
	return connack.Append(nil, cmp.Or(connect.Version, packet.V311))
}
