package amqp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// olderHeader is that of AMQP 0-9. Some clients send it and then speak 0-9-1, and RabbitMQ lets them.
const olderHeader = "AMQP\x01\x01\x00\x09"

// The capabilities that a client can have too.
const (
	capabilityBlocked = "connection.blocked"
	capabilityCancel  = "consumer_cancel_notify"
)

var errHeader = fmt.Errorf("%w: the client does not speak AMQP 0-9-1", wire.ErrMalformed)

// greeting names the release of RabbitMQ whose behaviour the gateway has. Clients choose by the
// product and the version what basic.qos means, and which extensions to use.
func greeting() []byte {
	var capabilities codec.Table
	for _, name := range [...]string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", capabilityCancel, capabilityBlocked,
		"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
	} {
		capabilities = append(capabilities, codec.Field{Name: name, Value: true})
	}
	return codec.AppendMethod(nil, 0, &codec.ConnectionStart{
		VersionMinor: 9, Mechanisms: "PLAIN AMQPLAIN EXTERNAL", Locales: "en_US",
		ServerProperties: codec.Table{
			{Name: "capabilities", Value: capabilities}, {Name: "cluster_name", Value: "tandem"},
			{Name: "information", Value: "This is Tandem, which speaks the protocol of this product and version."},
			{Name: "platform", Value: "Tandem"}, {Name: "product", Value: "RabbitMQ"}, {Name: "version", Value: "3.10.8"},
		},
	})
}

// checkHeader returns an error as soon as the first bytes cannot be a protocol header.
func checkHeader(received []byte) error {
	start := string(received[:min(len(received), len(codec.ProtocolHeader))])
	if !strings.HasPrefix(codec.ProtocolHeader, start) && !strings.HasPrefix(olderHeader, start) {
		return errHeader
	}
	return nil
}

// Opening is a gateway.Opener.
func Opening(received []byte) gateway.Opening {
	if err := checkHeader(received); err != nil || len(received) < len(codec.ProtocolHeader) {
		return gateway.Opening{Err: err, Refuse: func(error) []byte { return []byte(codec.ProtocolHeader) }}
	}
	o := gateway.Opening{Greeting: greeting(), Refuse: refusal}
	frame, size, err := codec.ReadFrame(received[len(codec.ProtocolHeader):], maxFrameBytes)
	if size == 0 {
		o.Err = err
		return o
	}
	var client identity
	client, o.Secret, o.Err = readLogin(frame)
	o.Complete, o.Name = o.Err == nil, client.login
	o.Default = o.Name == "guest" && string(o.Secret) == "guest"
	return o
}

func refusal(reason error) []byte {
	switch {
	case errors.Is(reason, message.ErrDenied):
		reason = rabbit.Errorf(codec.AccessRefused, "Login was refused: %v", reason)
	case errors.Is(reason, message.ErrLimit):
		reason = rabbit.Errorf(codec.NotAllowed, "%v", reason)
	}
	return codec.AppendMethod(nil, 0, connectionClose(rabbit.AsError(reason), codec.MethodID{}))
}

// identity is what a client says of itself.
type identity struct {
	login, name string
	// hearsBlocked and hearsCancel say which notices it understands.
	hearsBlocked, hearsCancel bool
}

// readLogin reads a client's first frame. The secret points into it.
func readLogin(frame codec.Frame) (client identity, secret []byte, err error) {
	method, err := codec.DecodeMethod(frame.Payload)
	start, ok := method.(*codec.ConnectionStartOk)
	switch {
	case errors.Is(err, codec.ErrSyntax):
		return client, nil, err
	case !ok || frame.Type != codec.FrameMethod || frame.Channel != 0:
		return client, nil, rabbit.Errorf(codec.CommandInvalid, "expected 'connection.start_ok'")
	}
	end := len(frame.Payload) - 1 - len(start.Locale)
	client.login, secret, err = readResponse(start.Mechanism, frame.Payload[end-len(start.Response):end])

	name, _ := start.ClientProperties.Get("connection_name")
	client.name, _ = name.(string)
	client.name = strings.Clone(client.name[:min(len(client.name), codec.MaxShortString)])
	value, _ := start.ClientProperties.Get("capabilities")
	capabilities, _ := value.(codec.Table)
	blocked, _ := capabilities.Get(capabilityBlocked)
	cancel, _ := capabilities.Get(capabilityCancel)
	client.hearsBlocked, client.hearsCancel = blocked == true, cancel == true
	return client, secret, err
}

func readResponse(mechanism string, response []byte) (login string, secret []byte, err error) {
	switch mechanism {
	case "PLAIN":
		if parts := bytes.SplitN(response, []byte{0}, 3); len(parts) == 3 {
			return string(parts[1]), parts[2], nil
		}
	case "AMQPLAIN": // The response is a table without its length.
		table, _ := codec.DecodeTable(append(binary.BigEndian.AppendUint32(nil, uint32(len(response))), response...))
		name, _ := table.Get("LOGIN")
		value, _ := table.Get("PASSWORD")
		if password, ok := value.(string); ok {
			login, _ = name.(string)
			field := codec.AppendTable(nil, codec.Table{{Name: "PASSWORD", Value: password}})[4:]
			end := bytes.Index(response, field) + len(field)
			return login, response[end-len(password) : end], nil
		}
	case "EXTERNAL": // The client's certificate names it.
		return "", nil, nil
	default:
		return "", nil, rabbit.Errorf(codec.CommandInvalid, "unknown authentication mechanism '%s'", mechanism)
	}
	return "", nil, rabbit.Errorf(codec.SyntaxError, "the response to %s is malformed", mechanism)
}
