package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/anypb"
)

// maxNesting bounds the depth of a payload's messages.
const maxNesting = 100

type protobufValidator struct {
	message protoreflect.MessageDescriptor
	types   schemaTypes
}

// ownName returns the name under which a definition's first file is compiled.
func ownName(files []file) string { return cmp.Or(files[0].name, "schema.proto") }

func compileProtobuf(files []file, name string) (validator, error) {
	sources := map[string]string{}
	for _, f := range files {
		sources[cmp.Or(f.name, ownName(files))] = f.text
	}
	// The well-known types are compiled in, so importing them reads no file.
	compiler := protocompile.Compiler{MaxParallelism: 1, Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
		Accessor: protocompile.SourceAccessorFromMap(sources),
	})}
	compiled, err := compiler.Compile(context.Background(), ownName(files))
	if err != nil {
		return nil, err
	}
	own, registry := compiled[0], new(protoregistry.Files)
	if err := register(registry, own); err != nil {
		return nil, err
	}
	v := protobufValidator{types: schemaTypes{dynamicpb.NewTypes(registry)}}
	if name == "" && own.Messages().Len() == 0 {
		return nil, errors.New("it defines no message")
	}
	if name == "" {
		v.message = own.Messages().Get(0)
		return v, nil
	}
	for _, full := range []string{string(own.Package()) + "." + name, name} {
		if found, err := v.types.FindMessageByName(protoreflect.FullName(full)); err == nil {
			v.message = found.Descriptor()
		}
	}
	if v.message == nil {
		return nil, fmt.Errorf("it has no message %q", name)
	}
	return v, nil
}

// register adds a file to a registry, with all that it imports.
func register(registry *protoregistry.Files, f protoreflect.FileDescriptor) error {
	if _, err := registry.FindFileByPath(f.Path()); err == nil {
		return nil
	}
	for i := range f.Imports().Len() {
		if err := register(registry, f.Imports().Get(i).FileDescriptor); err != nil {
			return err
		}
	}
	return registry.RegisterFile(f)
}

// schemaTypes is the types that an Any may hold: the schema's own, and the well-known ones.
type schemaTypes struct{ *dynamicpb.Types }

func (t schemaTypes) FindMessageByURL(address string) (protoreflect.MessageType, error) {
	found, err := t.Types.FindMessageByURL(address)
	if err != nil && strings.HasPrefix(path.Base(address), "google.protobuf.") {
		return protoregistry.GlobalTypes.FindMessageByURL(address)
	}
	return found, err
}

func (v protobufValidator) validate(payload []byte, contentType string) error {
	message := dynamicpb.NewMessage(v.message)
	if isJSON(contentType) {
		if err := screenJSON(payload, maxPayloadDepth); err != nil {
			return err
		}
		return protojson.UnmarshalOptions{RecursionLimit: maxNesting, Resolver: v.types}.Unmarshal(payload, message)
	}
	if err := v.checkFields(v.message, payload, 0); err != nil {
		return err
	}
	return proto.UnmarshalOptions{RecursionLimit: maxNesting, Resolver: v.types}.Unmarshal(payload, message)
}

// checkFields finds what the library passes over, or reports without a name: it
// takes a field of the wrong type for an unknown one, and keeps both.
func (v protobufValidator) checkFields(message protoreflect.MessageDescriptor, data []byte, depth int) error {
	if depth > maxNesting {
		return limitErrorf("%s is nested more than %d deep, which is the limit", message.FullName(), maxNesting)
	}
	for rest := data; len(rest) > 0; {
		number, wireType, tagBytes := protowire.ConsumeTag(rest)
		if tagBytes < 0 {
			return fmt.Errorf("not a %s: %w", message.FullName(), protowire.ParseError(tagBytes))
		}
		field := v.fieldOf(message, number)
		size := protowire.ConsumeFieldValue(number, wireType, rest[tagBytes:])
		switch {
		case field == nil && (size < 0 || !message.ExtensionRanges().Has(number)):
			return fmt.Errorf("%s has no field number %d", message.FullName(), number)
		case size < 0:
			return fmt.Errorf("field %s: %w", field.FullName(), protowire.ParseError(size))
		case field != nil:
			if err := v.checkValue(field, wireType, rest[tagBytes:tagBytes+size], depth); err != nil {
				return err
			}
		}
		rest = rest[tagBytes+size:]
	}
	if message.FullName() == "google.protobuf.Any" {
		return v.checkAny(data, depth)
	}
	return nil
}

// fieldOf returns a message's field or declared extension, or nil.
func (v protobufValidator) fieldOf(message protoreflect.MessageDescriptor, number protowire.Number) protoreflect.FieldDescriptor {
	if field := message.Fields().ByNumber(number); field != nil {
		return field
	}
	if extension, err := v.types.FindExtensionByNumber(message.FullName(), number); err == nil {
		return extension.TypeDescriptor()
	}
	return nil
}

// checkAny looks inside an Any whose type is known. Any other is bytes to this schema.
func (v protobufValidator) checkAny(data []byte, depth int) error {
	var packed anypb.Any
	if err := proto.Unmarshal(data, &packed); err != nil {
		return err
	}
	if inner, err := v.types.FindMessageByURL(packed.TypeUrl); err == nil {
		return v.checkFields(inner.Descriptor(), packed.Value, depth+1)
	}
	return nil
}

func (v protobufValidator) checkValue(field protoreflect.FieldDescriptor, wireType protowire.Type, value []byte, depth int) error {
	switch kind := field.Kind(); {
	case kind == protoreflect.MessageKind && wireType == protowire.BytesType:
		inner, _ := protowire.ConsumeBytes(value)
		return v.checkFields(field.Message(), inner, depth+1)
	case kind == protoreflect.GroupKind && wireType == protowire.StartGroupType:
		inner, _ := protowire.ConsumeGroup(field.Number(), value)
		return v.checkFields(field.Message(), inner, depth+1)
	case kind == protoreflect.StringKind && wireType == protowire.BytesType:
		if text, _ := protowire.ConsumeBytes(value); !utf8.Valid(text) {
			return fmt.Errorf("field %s: %w", field.FullName(), errBadText)
		}
		return nil
	case wireType != protowire.BytesType && wireType == wireTypeOf(kind):
		return nil
	}
	// Decoding the field by itself shows whether the library would accept it.
	alone := dynamicpb.NewMessage(field.ContainingMessage())
	encoded := append(protowire.AppendTag(nil, field.Number(), wireType), value...)
	err := proto.UnmarshalOptions{AllowPartial: true, RecursionLimit: maxNesting, Resolver: v.types}.Unmarshal(encoded, alone)
	if err == nil && len(alone.GetUnknown()) > 0 {
		err = errors.New("not of type " + field.Kind().String())
	}
	if err != nil {
		return fmt.Errorf("field %s: %w", field.FullName(), err)
	}
	return nil
}

// wireTypeOf returns how one value of a kind is written.
func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	default:
		return protowire.VarintType
	}
}
