package schema

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Avro has no imports: a file names a type that another defines. The gathered schema is plain
// Avro, with each such definition in the place of its first use.

var avroPrimitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

// avroWalk goes through a schema in the order in which Avro reads it.
type avroWalk struct {
	// define is given each named type, and refer each name of one. Both return what is to
	// stand in its place. The inside of a definition is walked if define returns nil.
	define func(full string, definition map[string]any) any
	refer  func(name, namespace string) any
}

func (w *avroWalk) walk(node any, namespace string) any {
	switch node := node.(type) {
	case string:
		if !slices.Contains(avroPrimitives, node) {
			return w.refer(node, namespace)
		}
	case []any:
		for i := range node {
			node[i] = w.walk(node[i], namespace)
		}
	case map[string]any:
		return w.walkObject(node, namespace)
	}
	return node
}

func (w *avroWalk) walkObject(node map[string]any, namespace string) any {
	kind, _ := node["type"].(string)
	switch {
	case kind == "array":
		node["items"] = w.walk(node["items"], namespace)
	case kind == "map":
		node["values"] = w.walk(node["values"], namespace)
	case isNamedType(kind):
		name, _ := node["name"].(string)
		if own, set := node["namespace"].(string); set {
			namespace = own
		}
		full := fullName(name, namespace)
		if other := w.define(full, node); other != nil {
			return other
		}
		namespace, _ = splitName(full)
		fields, _ := node["fields"].([]any)
		for _, field := range fields {
			if field, ok := field.(map[string]any); ok {
				field["type"] = w.walk(field["type"], namespace)
			}
		}
	case !slices.Contains(avroPrimitives, kind):
		return w.walk(node["type"], namespace)
	}
	return node
}

// avroDefinition is a named type, and the file that has it.
type avroDefinition struct {
	node       map[string]any
	path, text string
}

// avroNeighbours returns the types that the neighbours define, by full name. The nearest file counts.
func (g *gatherer) avroNeighbours() map[string]avroDefinition {
	found := map[string]avroDefinition{}
	for _, name := range g.neighbours(".avsc") {
		text, _ := g.files.ReadText(name)
		document, _ := parseDefinition(text) // A neighbour that is broken may have nothing to do with this schema.
		index := avroWalk{refer: func(name, _ string) any { return name }, define: func(full string, node map[string]any) any {
			if found[full].node == nil {
				node["namespace"], _ = splitName(full)
				found[full] = avroDefinition{node, name, text}
			}
			return nil
		}}
		index.walk(document, "")
	}
	return found
}

func (g *gatherer) gatherAvro() (string, error) {
	document, err := parseDefinition(g.Text)
	if err != nil {
		return "", nil // The broker says what is wrong with it.
	}
	var neighbours map[string]avroDefinition
	defined, w := map[string]bool{}, &avroWalk{}
	w.define = func(full string, _ map[string]any) any {
		if defined[full] {
			return full
		}
		defined[full] = true
		return nil
	}
	w.refer = func(name, namespace string) any {
		if defined[fullName(name, namespace)] || defined[name] || err != nil {
			return name
		}
		if neighbours == nil {
			neighbours = g.avroNeighbours()
		}
		for _, full := range []string{fullName(name, namespace), name} {
			if found := neighbours[full]; found.node != nil {
				if !slices.Contains(g.used, found.path) {
					err = g.take(found.path, found.text)
				}
				return w.walk(found.node, "")
			}
		}
		err = fmt.Errorf("%s uses the unknown type %q, which no .avsc file in or below its directory defines; name another directory with --include", g.Path, name)
		return name
	}
	document = w.walk(document, "")
	if err != nil || len(g.used) == 0 {
		return "", err
	}
	text, err := json.Marshal(document)
	return string(text) + "\n", err
}
