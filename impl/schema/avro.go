package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/avro"
)

type avroValidator struct {
	schema *avro.Schema
	root   *avro.SchemaNode
	// named has the records, enums and fixed types, by full name.
	named map[string]*avro.SchemaNode
}

func compileAvro(definition string) (validator, error) {
	text, err := cleanDefinition(definition)
	if err != nil {
		return nil, err
	}
	schema, err := avro.Parse(string(text))
	if err != nil {
		return nil, err
	}
	v := avroValidator{schema, schema.Root(), map[string]*avro.SchemaNode{}}
	v.noteNames(v.root)
	return v, nil
}

// fullName returns what a name stands for where the given namespace is in effect.
func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

// splitName takes a full name apart.
func splitName(full string) (namespace, short string) {
	dot := strings.LastIndex(full, ".")
	return full[:max(dot, 0)], full[dot+1:]
}

func isNamedType(kind any) bool {
	return kind == "record" || kind == "error" || kind == "enum" || kind == "fixed"
}

func (v avroValidator) noteNames(node *avro.SchemaNode) {
	if node == nil {
		return
	}
	if isNamedType(node.Type) {
		v.named[fullName(node.Name, node.Namespace)] = node
	}
	for i := range node.Fields {
		v.noteNames(&node.Fields[i].Type)
	}
	for i := range node.Branches {
		v.noteNames(&node.Branches[i])
	}
	v.noteNames(node.Items)
	v.noteNames(node.Values)
}

func (v avroValidator) validate(payload []byte, contentType string) error {
	if isJSON(contentType) {
		return v.validateJSON(payload)
	}
	var value any
	rest, err := v.schema.Decode(payload, &value, avro.AliasInput())
	switch {
	case err != nil:
		return nameAvroField(err)
	case len(rest) > 0:
		return fmt.Errorf("%d bytes follow the last field", len(rest))
	}
	if path, found := findBadText(value); found {
		return fmt.Errorf("field %s: %w", strings.TrimSuffix(path, "."), errBadText)
	}
	return nil
}

func (v avroValidator) validateJSON(payload []byte) error {
	if err := screenJSON(payload, maxPayloadDepth); err != nil {
		return err
	}
	if err := v.schema.DecodeJSON(payload, new(any)); err != nil {
		return nameAvroField(err)
	}
	document, err := parseJSON(payload)
	if err != nil {
		// Avro's JSON may have a bare NaN, which is as good as any other number here.
		document, err = parseJSON(bareNumbers.ReplaceAllFunc(payload, zeroUnlessString))
	}
	if err != nil {
		return err
	}
	return v.findUnknownField(v.root, "", document)
}

var bareNumbers = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|(?i:-?inf(?:inity)?|nan)`)

func zeroUnlessString(token []byte) []byte {
	if token[0] == '"' {
		return token
	}
	return []byte("0")
}

// findBadText looks in a decoded value for a string or a key that is not UTF-8. Of several,
// it returns the path that sorts first.
func findBadText(value any) (path string, found bool) {
	switch value := value.(type) {
	case string:
		return "", !utf8.ValidString(value)
	case []any:
		for _, item := range value {
			if inner, bad := findBadText(item); bad {
				return inner, true
			}
		}
	case map[string]any:
		for key, item := range value {
			if inner, bad := findBadText(item); (bad || !utf8.ValidString(key)) && (!found || key+"."+inner < path) {
				path, found = key+"."+inner, true
			}
		}
	}
	return path, found
}

// resolve follows a reference to a named type.
func (v avroValidator) resolve(node *avro.SchemaNode, namespace string) *avro.SchemaNode {
	return cmp.Or(v.named[fullName(node.Type, namespace)], v.named[node.Type], node)
}

// findUnknownField looks for what the library passes over in a document that otherwise fits.
func (v avroValidator) findUnknownField(node *avro.SchemaNode, namespace string, value any) error {
	items, _ := value.([]any)
	object, _ := value.(map[string]any)
	if len(items)+len(object) == 0 {
		return nil
	}
	node = v.resolve(node, namespace)
	switch node.Type {
	case "union":
		return v.findUnknownInUnion(node, namespace, value)
	case "record", "error":
		return v.findUnknownInRecord(node, object)
	case "map":
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if err := v.findUnknownField(node.Values, namespace, object[key]); err != nil {
				return err
			}
		}
	case "array":
		for _, item := range items {
			if err := v.findUnknownField(node.Items, namespace, item); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v avroValidator) findUnknownInRecord(record *avro.SchemaNode, object map[string]any) error {
	name := fullName(record.Name, record.Namespace)
	namespace, _ := splitName(name)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		at := slices.IndexFunc(record.Fields, func(f avro.SchemaField) bool { return f.Name == key || slices.Contains(f.Aliases, key) })
		if at < 0 {
			return fmt.Errorf("%s has no field %q", name, key)
		}
		if err := v.findUnknownField(&record.Fields[at].Type, namespace, object[key]); err != nil {
			return err
		}
	}
	return nil
}

// findUnknownInUnion passes a value if one branch does. The value may be bare, or the only
// member of an object, under its branch's name.
func (v avroValidator) findUnknownInUnion(union *avro.SchemaNode, namespace string, value any) (first error) {
	type reading struct {
		branch *avro.SchemaNode
		value  any
	}
	var tagged, bare []reading
	object, isObject := value.(map[string]any)
	for i := range union.Branches {
		branch := v.resolve(&union.Branches[i], namespace)
		for tag, inner := range object {
			if len(object) == 1 && isTagOf(branch, tag) {
				tagged = append(tagged, reading{branch, inner})
			}
		}
		if kind := branch.Type; isObject && (kind == "record" || kind == "error" || kind == "map") || !isObject && kind == "array" {
			bare = append(bare, reading{branch, value})
		}
	}
	for _, r := range append(tagged, bare...) {
		err := v.findUnknownField(r.branch, namespace, r.value)
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

func isTagOf(branch *avro.SchemaNode, tag string) bool {
	full := fullName(branch.Name, branch.Namespace)
	_, short := splitName(full)
	return tag == branch.Type || tag == branch.Type+"."+branch.LogicalType || isNamedType(branch.Type) && (tag == full || tag == short)
}

// nameAvroField puts in the text the name that the library keeps beside it.
func nameAvroField(err error) error {
	if semantic, ok := errors.AsType[*avro.SemanticError](err); ok && semantic.Field != "" && semantic.Err != nil {
		return fmt.Errorf("field %s: %w", semantic.Field, semantic.Err)
	}
	return err
}
