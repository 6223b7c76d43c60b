package schema

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"example.com/tandem/model/durable"
)

// tree has files by their paths below /home/me.
type tree map[string]string

func (t tree) system() fs.FS {
	system := fstest.MapFS{}
	for name, text := range t {
		system["home/me/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	return system
}

func (t tree) ReadDir(path string) ([]fs.DirEntry, error) { return fs.ReadDir(t.system(), path[1:]) }

func (t tree) ReadText(path string) (string, error) {
	text, err := fs.ReadFile(t.system(), path[1:])
	return string(text), err
}

func (t tree) gather(kind durable.SchemaType, name string) (string, []string, error) {
	return Gather(Source{Type: kind, Text: t[name], Path: "/home/me/" + name, Include: []string{"/home/me/vendor"}}, t)
}

func TestNeighboursAreGathered(t *testing.T) {
	const (
		age        = `{"properties": {"age": {"type": "integer"}}}`
		protoOrder = `syntax = "proto3"; import "shop/buyer.proto"; import "google/protobuf/empty.proto"; message Order { Buyer buyer = 1; }`
		protoBuyer = "syntax = \"proto3\";\n//tandem:file trick\nmessage Buyer { int32 age = 1; }"
		avroOrder  = `/* Order */ {"type": "record", "name": "Order", "namespace": "shop", "fields": [{"name": "buyer", "type": "Buyer"},
			{"name": "other", "type": ["null", "shop.Buyer"], "default": null}]}`
		avroBuyer = `{"type": "record", "name": "shop.Buyer", "fields": [{"name": "age", "type": "int"},
			{"name": "last", "type": ["null", "Order"], "default": null}]}`
	)
	refers := func(id, target string) string {
		return `{` + id + `"properties": {"buyer": {"$ref": "` + target + `"}}}`
	}
	for name, c := range map[string]struct {
		kind  durable.SchemaType
		files tree
	}{
		"an import from the root":   {durable.Protobuf, tree{"shop/own": protoOrder, "shop/buyer.proto": protoBuyer}},
		"an included import":        {durable.Protobuf, tree{"shop/own": protoOrder, "vendor/shop/buyer.proto": protoBuyer}},
		"an import's import":        {durable.Protobuf, tree{"shop/own": protoOrder, "shop/buyer.proto": `syntax = "proto3"; import public "b.proto";`, "shop/b.proto": protoBuyer}},
		"a sibling":                 {durable.JSONSchema, tree{"shop/own": refers("", "a%20buyer.json"), "shop/a buyer.json": age}},
		"a way up and down":         {durable.JSONSchema, tree{"shop/own": refers("", "../shop/buyer.json"), "shop/buyer.json": age}},
		"a way up, past a namesake": {durable.JSONSchema, tree{"shop/own": refers("", "../buyer.json"), "buyer.json": age, "shop/buyer.json": "{}"}},
		"a cycle":                   {durable.JSONSchema, tree{"shop/own": `{"$defs": {"a": ` + age + `}, "properties": {"buyer": {"$ref": "b.json"}}}`, "shop/b.json": `{"$ref": "own#/$defs/a"}`}},
		"its own name":              {durable.JSONSchema, tree{"shop/own": `{"$defs": {"a": ` + age + `}, "properties": {"buyer": {"$ref": "own#/$defs/a"}}}`}},
		"a path from an $id":        {durable.JSONSchema, tree{"shop/own": refers(`"$id": "https://example.com/v1/shop/own", `, "../common/buyer.json"), "common/buyer.json": age}},
		"a neighbour's $id":         {durable.JSONSchema, tree{"shop/own": refers("", "urn:shop:buyer"), "shop/types/b.json": `{"$id": "urn:shop:buyer", ` + age[1:], "shop/bad.json": "{"}},
		"a named type":              {durable.Avro, tree{"shop/own": avroOrder, "shop/any.avsc": avroBuyer, "shop/bad.avsc": "{"}},
	} {
		t.Run(name, func(t *testing.T) {
			definition, _, err := c.files.gather(c.kind, "shop/own")
			if err != nil || strings.Contains(definition, "home") {
				t.Fatalf("got %s, and the error %v", definition, err)
			}
			schema := durable.Schema{Type: c.kind, Definition: definition}
			expectVerdict(t, schema, asJSON, `{"buyer": {"age": 30}}`, "")
			expectVerdict(t, schema, asJSON, `{"buyer": {"age": "old"}}`, "age")
			if again, used, err := (tree{"shown": definition}).gather(c.kind, "shown"); again != definition || len(used) > 0 || err != nil {
				t.Errorf("gathered again, it is %s, with %v and the error %v", again, used, err)
			}
		})
	}
}

func TestWhatCannotBeGatheredIsNamed(t *testing.T) {
	for want, c := range map[string]struct {
		kind  durable.SchemaType
		files tree
	}{
		`imports "gone.proto"`:       {durable.Protobuf, tree{"own": `import "gone.proto";`}},
		"not a relative path":        {durable.Protobuf, tree{"own": `import "key.pem";`, "key.pem": "secret"}},
		"the limit is 262144":        {durable.Protobuf, tree{"own": `import "big.proto";`, "big.proto": strings.Repeat(" ", durable.MaxSchemaBytes)}},
		"/home/me/gone.json":         {durable.JSONSchema, tree{"own": `{"$ref": "gone.json"}`}},
		"https://example.com/a.json": {durable.JSONSchema, tree{"own": `{"$ref": "https://example.com/a.json"}`, "a.json": "{}"}},
		"bad.json: not JSON":         {durable.JSONSchema, tree{"own": `{"$ref": "bad.json"}`, "bad.json": "{"}},
		`unknown type "Gone"`:        {durable.Avro, tree{"own": `["null", "Gone"]`}},
	} {
		if _, _, err := c.files.gather(c.kind, "own"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
