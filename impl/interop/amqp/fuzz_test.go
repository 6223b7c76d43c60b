package amqp

import (
	"bytes"
	"testing"

	"example.com/tandem/impl/fuzztest"
	gateway "example.com/tandem/model/gateway/amqp"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/envelope"
	"example.com/tandem/model/wire"
)

var sampleTable = codec.Table{
	{Name: "CC", Value: []any{"a", nil, int8(1), 2.5, codec.Decimal{Scale: 1, Value: 2}}}, {Name: "x-death", Value: []any{codec.Table{{Name: "queue", Value: "q"}}}},
	{Name: "bytes", Value: []byte{0}}, {Name: "time", Value: codec.Timestamp(1)},
}

var sampleProperties = codec.Properties{Headers: sampleTable, Expiration: "5", UserID: "u", Priority: 1}

// recode decodes a frame and encodes it again, or returns nil.
func recode(data []byte) []byte {
	frame, _, _ := codec.ReadFrame(data, 1<<17)
	if method, err := codec.DecodeMethod(frame.Payload); frame.Type == codec.FrameMethod && err == nil {
		return codec.AppendMethod(nil, frame.Channel, method)
	}
	bodySize, encoded, _ := codec.ReadContentHeader(frame.Payload)
	if properties, err := codec.DecodeProperties(encoded); err == nil {
		return codec.AppendContentHeader(nil, frame.Channel, bodySize, codec.AppendProperties(nil, &properties))
	}
	return nil
}

func FuzzAMQPFrame(f *testing.F) {
	fuzztest.Bytes(f, func(t *testing.T, input []byte) {
		if once := recode(input); !bytes.Equal(recode(once), once) {
			t.Errorf("%q became %q, and then %q", input, once, recode(once))
		}
	}, methods(1, &codec.QueueDeclare{Queue: "q", Arguments: sampleTable}), codec.AppendContentHeader(nil, 1, 4, codec.AppendProperties(nil, &sampleProperties)))
}

// FuzzAMQPLogin checks that a login is read the same once the driver has overwritten its password.
func FuzzAMQPLogin(f *testing.F) {
	table := codec.AppendTable(nil, codec.Table{{Name: "LOGIN", Value: "a"}, {Name: "PASSWORD", Value: "b"}})[4:]
	fuzztest.Bytes(f, func(t *testing.T, input []byte) {
		input = bytes.Clone(input)
		first := gateway.Opening(input)
		hidden := bytes.Repeat([]byte{'*'}, len(first.Secret))
		copy(first.Secret, hidden)
		if again := gateway.Opening(input); again.Complete != first.Complete || again.Name != first.Name || !bytes.Equal(again.Secret, hidden) {
			t.Errorf("%+v became %+v", first, again)
		}
	}, handshake(guest, 0), handshake(&codec.ConnectionStartOk{Mechanism: "AMQPLAIN", Response: string(table), ClientProperties: sampleTable}, 0))
}

// FuzzAMQPEnvelope checks that no headers which a native publisher can write give a consumer bad properties.
func FuzzAMQPEnvelope(f *testing.F) {
	sample := envelope.Envelope{RoutingKey: "k", Properties: sampleProperties}
	sample.Encode()
	headers, err := sample.Headers(true)
	if err != nil {
		f.Fatal(err)
	}
	fuzztest.Bytes(f, func(t *testing.T, input []byte) {
		read := new(envelope.Reader).Read("a/b", &wire.Record{Headers: input})
		for _, e := range []*envelope.Envelope{read, read.After(envelope.Death{Queue: "q", Reason: envelope.Expired})} {
			if _, err := codec.DecodeProperties(e.Encoded); err != nil {
				t.Errorf("%q: %v", input, err)
			}
		}
	}, headers)
}
