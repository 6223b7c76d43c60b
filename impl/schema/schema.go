// Package schema checks payloads against JSON Schema, Avro and Protocol Buffers
// definitions. A definition must be complete in itself: nothing here reads a
// file or opens a connection.
package schema

import (
	"fmt"
	"mime"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue"
)

// Compiler implements queue.Compiler.
type Compiler struct{}

// Compile returns a schema's validator, or what is wrong with the schema.
func (Compiler) Compile(schema durable.Schema) (queue.Validator, error) {
	switch schema.Type {
	case durable.JSONSchema:
		return compileJSON(schema.Definition)
	case durable.Avro:
		return compileAvro(schema.Definition)
	case durable.Protobuf:
		return compileProtobuf(schema.Definition, schema.Message)
	}
	return nil, fmt.Errorf("unknown schema type %q", schema.Type)
}

// isJSON reports whether a payload is in its language's JSON encoding rather
// than its binary one.
func isJSON(contentType string) bool {
	if contentType == "" {
		return false
	}
	media, _, _ := mime.ParseMediaType(contentType)
	return media == "application/json" || strings.HasSuffix(media, "+json")
}
