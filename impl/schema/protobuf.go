package schema

import (
	"context"
	"errors"
	"fmt"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"example.com/tandem/model/queue"
)

const (
	ownFile = "schema.proto"
	// maxNesting bounds the depth of a payload's messages.
	maxNesting = 100
)

type protobufValidator struct {
	message protoreflect.MessageDescriptor
}

func compileProtobuf(definition, name string) (queue.Validator, error) {
	// The well-known types are compiled in, so importing them reads no file.
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
		Accessor: protocompile.SourceAccessorFromMap(map[string]string{ownFile: definition}),
	})}
	files, err := compiler.Compile(context.Background(), ownFile)
	if err != nil {
		return nil, err
	}
	file := files[0]
	if name == "" && file.Messages().Len() > 0 {
		return protobufValidator{file.Messages().Get(0)}, nil
	}
	for _, full := range []string{name, string(file.Package()) + "." + name} {
		if message, ok := file.FindDescriptorByName(protoreflect.FullName(full)).(protoreflect.MessageDescriptor); ok {
			return protobufValidator{message}, nil
		}
	}
	return nil, fmt.Errorf("it has no message %q", name)
}

func (v protobufValidator) Validate(payload []byte, contentType string) error {
	message := dynamicpb.NewMessage(v.message)
	if isJSON(contentType) {
		return protojson.UnmarshalOptions{RecursionLimit: maxNesting}.Unmarshal(payload, message)
	}
	if err := checkFields(v.message, payload, 0); err != nil {
		return err
	}
	return proto.UnmarshalOptions{RecursionLimit: maxNesting}.Unmarshal(payload, message)
}

// checkFields finds what the library passes over, or reports without a name: it
// takes a field of the wrong type for an unknown one, and keeps both.
func checkFields(message protoreflect.MessageDescriptor, data []byte, depth int) error {
	for len(data) > 0 {
		number, wireType, tagBytes := protowire.ConsumeTag(data)
		if tagBytes < 0 {
			return fmt.Errorf("not a %s: %w", message.FullName(), protowire.ParseError(tagBytes))
		}
		field := message.Fields().ByNumber(number)
		size := protowire.ConsumeFieldValue(number, wireType, data[tagBytes:])
		switch {
		case field == nil && (size < 0 || !message.ExtensionRanges().Has(number)):
			return fmt.Errorf("%s has no field number %d", message.FullName(), number)
		case size < 0:
			return fmt.Errorf("field %s: %w", field.FullName(), protowire.ParseError(size))
		case field != nil:
			if err := checkValue(field, wireType, data[tagBytes:tagBytes+size], depth); err != nil {
				return err
			}
		}
		data = data[tagBytes+size:]
	}
	return nil
}

func checkValue(field protoreflect.FieldDescriptor, wireType protowire.Type, value []byte, depth int) error {
	if field.Kind() == protoreflect.MessageKind && wireType == protowire.BytesType {
		if depth >= maxNesting {
			return fmt.Errorf("field %s: nested more than %d deep", field.FullName(), maxNesting)
		}
		inner, _ := protowire.ConsumeBytes(value)
		return checkFields(field.Message(), inner, depth+1)
	}
	// Decoding the field by itself shows whether the library would accept it.
	alone := dynamicpb.NewMessage(field.ContainingMessage())
	encoded := append(protowire.AppendTag(nil, field.Number(), wireType), value...)
	err := proto.UnmarshalOptions{AllowPartial: true, RecursionLimit: maxNesting}.Unmarshal(encoded, alone)
	if err == nil && len(alone.GetUnknown()) > 0 {
		err = errors.New("not of type " + field.Kind().String())
	}
	if err != nil {
		return fmt.Errorf("field %s: %w", field.FullName(), err)
	}
	return nil
}
