package schema

import (
	"errors"
	"fmt"

	"github.com/twmb/avro"

	"example.com/tandem/model/queue"
)

type avroValidator struct{ schema *avro.Schema }

func compileAvro(definition string) (queue.Validator, error) {
	schema, err := avro.Parse(definition)
	if err != nil {
		return nil, err
	}
	return avroValidator{schema}, nil
}

func (v avroValidator) Validate(payload []byte, contentType string) error {
	var value any
	if isJSON(contentType) {
		return nameAvroField(v.schema.DecodeJSON(payload, &value))
	}
	rest, err := v.schema.Decode(payload, &value, avro.AliasInput())
	if err == nil && len(rest) > 0 {
		return fmt.Errorf("%d bytes follow the last field", len(rest))
	}
	return nameAvroField(err)
}

// nameAvroField puts in the text the name that the library keeps beside it.
func nameAvroField(err error) error {
	if semantic, ok := errors.AsType[*avro.SemanticError](err); ok && semantic.Field != "" && semantic.Err != nil {
		return fmt.Errorf("field %s: %w", semantic.Field, semantic.Err)
	}
	return err
}
