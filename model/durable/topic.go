package durable

import (
	"fmt"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// TopicConfig declares a topic. Topics need no declaring unless they have a schema.
type TopicConfig struct {
	Name string
	// Schema names the schema that the topic's payloads must fit, if any.
	Schema string
}

// TopicFields codes a topic.
func TopicFields(c *wire.Codec, t *TopicConfig) {
	c.String(&t.Name)
	c.String(&t.Schema)
}

// SchemaType is the language of a schema.
type SchemaType string

// The languages.
const (
	JSONSchema SchemaType = "json"
	Avro       SchemaType = "avro"
	Protobuf   SchemaType = "protobuf"
)

// MaxSchemaBytes bounds a schema's definition.
const MaxSchemaBytes = 256 << 10

// Schema is a named definition of payloads. It must be complete in itself.
type Schema struct {
	Name       string
	Type       SchemaType
	Definition string
	// Message picks one of a Protocol Buffers file's messages. The default is
	// the first.
	Message string
}

// SchemaFields codes a schema.
func SchemaFields(c *wire.Codec, s *Schema) {
	c.String(&s.Name)
	c.String((*string)(&s.Type))
	c.String(&s.Definition)
	c.String(&s.Message)
}

// CheckSchema returns what is wrong with s, short of compiling it.
func CheckSchema(s *Schema) error {
	switch size := len(s.Definition) + len(s.Message); {
	case s.Type != JSONSchema && s.Type != Avro && s.Type != Protobuf:
		return invalidf("the schema type %q is not json, avro or protobuf", s.Type)
	case size > MaxSchemaBytes:
		return fmt.Errorf("%w: the schema has %d bytes; the limit is %d", message.ErrLimit, size, MaxSchemaBytes)
	case s.Message != "" && s.Type != Protobuf:
		return invalidf("only a protobuf schema has messages to pick from")
	}
	return CheckName("schema", s.Name)
}
