package queue

import (
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
)

// Compiler is the libraries that understand schemas, which live outside the
// model. They are pure functions: they read no file and open no connection.
type Compiler interface {
	Compile(schema durable.Schema) (Validator, error)
}

// Validator is a compiled schema.
type Validator interface {
	// Validate returns an error that names the field at fault, or nil.
	Validate(payload []byte, contentType string) error
}

// compiledSchemas is how many validators are kept, at least.
const compiledSchemas = 1024

// schemas holds validators by the ledger's own pointer, which a schema that is
// deleted and made again does not keep.
type schemas = ordered.Recent[*durable.Schema, Validator]

func (s *Service) compile(schema *durable.Schema) (Validator, error) {
	if s.compiler == nil {
		return nil, fmt.Errorf("%w: this broker has no schema libraries", durable.ErrUnavailable)
	}
	validator, err := s.compiler.Compile(*schema)
	if err != nil {
		return nil, fmt.Errorf("%w %s schema %q: %w", message.ErrInvalid, schema.Type, schema.Name, err)
	}
	return validator, nil
}

// announceSchema tells a topic's publishers whether it has a schema.
func (s *Service) announceSchema(name string) {
	declared, _ := s.ledger.Topic(name)
	s.broker.SetChecked(name, declared.Schema != "")
}

// conforms checks a message against its topic's schema, if there is one.
func (s *Service) conforms(name string, m *message.Message) error {
	declared, _ := s.ledger.Topic(name)
	if declared.Schema == "" {
		return nil
	}
	schema := s.ledger.Schema(declared.Schema)
	validator := s.schemas.Get(schema)
	if validator == nil {
		var err error
		validator, err = s.compile(schema)
		if err != nil {
			return err
		}
		s.schemas.Put(schema, validator)
	}
	if err := validator.Validate(m.Payload, m.ContentType); err != nil {
		return fmt.Errorf("the message on %q %w %q: %w", name, durable.ErrSchema, schema.Name, err)
	}
	return nil
}
