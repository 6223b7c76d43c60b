package schema

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
)

const asJSON = "application/json; charset=utf-8"

func plain(s durable.Schema) machine.Schema {
	return machine.Schema{Type: string(s.Type), Definition: s.Definition, Message: s.Message}
}

// expectVerdict wants a payload to fit if want is empty, and else to be refused with that text.
func expectVerdict(t *testing.T, schema durable.Schema, contentType, payload, want string) machine.Verdict {
	t.Helper()
	var c Checker
	if compiled := c.Use(plain(schema)); compiled.Outcome != machine.Valid {
		t.Errorf("%.200s: %s", schema.Definition, compiled.Cause)
		return compiled
	}
	got := c.Check(machine.Payload{Data: []byte(payload), ContentType: contentType})
	if (got.Outcome == machine.Valid) != (want == "") || !strings.Contains(got.Cause, want) {
		t.Errorf("%.60s with %.60q: got %+v, want %q", schema.Definition, payload, got, want)
	}
	return got
}

var (
	jsonOrder = durable.Schema{Type: durable.JSONSchema, Definition: `{"type": "object", "required": ["price"],
		"properties": {"price": {"type": "number"}, "buyer": {"properties": {"age": {"minimum": 18}}}}}`}
	avroOrder = durable.Schema{Type: durable.Avro, Definition: `{"type": "record", "name": "Order",
		"fields": [{"name": "item", "type": "string"}, {"name": "price", "type": "long"}]}`}
	avroNulls     = durable.Schema{Type: durable.Avro, Definition: `{"type": "array", "items": "null"}`}
	protobufOrder = durable.Schema{Type: durable.Protobuf, Message: "Order", Definition: `syntax = "proto3"; package shop;
		import "google/protobuf/timestamp.proto";
		message Buyer { uint32 age = 1; }
		message Order { string item = 1; int64 price = 2; Buyer buyer = 3; google.protobuf.Timestamp at = 4; Order next = 5; }`}
	protobufStrict = durable.Schema{Type: durable.Protobuf, Definition: `syntax = "proto2"; message M { required int32 price = 1; }`}
)

func TestMisfitsAreRefusedWithTheFieldsName(t *testing.T) {
	for _, c := range []struct {
		schema                     durable.Schema
		contentType, payload, want string
	}{
		{jsonOrder, "", `{"price": 3}`, ""},
		{jsonOrder, "", `{"price": "3"}`, "/price"},
		{jsonOrder, "", `{}`, "price"},
		{jsonOrder, "", `{"price": 3, "buyer": {"age": 9}}`, "/buyer/age"},
		{jsonOrder, "", `{"price": 3} {}`, "not JSON"},
		{jsonOrder, "", strings.Repeat("[", 1<<20), "nested more than 1000 deep"},
		{avroOrder, "", "\x06pen\x0a", ""},
		{avroOrder, "", "\x06pen", "price"},
		{avroOrder, "", "\x7fpen", "item"},
		{avroOrder, "", "\x06pen\x0a\x00", "1 bytes follow"},
		{avroOrder, asJSON, `{"item": "pen", "price": 5}`, ""},
		{avroOrder, asJSON, `{"item": "pen", "price": "5"}`, "price"},
		{avroOrder, asJSON, `{"item": "pen"}`, "price"},
		{avroNulls, "", "\xfe\xff\xff\xff\xff\x01\x00", "limit"},
		{protobufOrder, "", "\x0a\x03pen\x10\x05\x1a\x02\x08\x20", ""},
		{protobufOrder, "", "\x12\x03pen", "shop.Order.price"},
		{protobufOrder, "", "\x0a\x09pen", "shop.Order.item"},
		{protobufOrder, "", "\x0a\x01\xff", "shop.Order.item"},
		{protobufOrder, "", "\x1a\x02\x0a\x00", "shop.Buyer.age"},
		{protobufOrder, "", "\x15four", "shop.Order.price"},
		{protobufOrder, "", "\x08\x01", "shop.Order.item"},
		{protobufOrder, "", "\x48\x01", "no field number 9"},
		{protobufOrder, asJSON, `{"item": "pen", "price": 5}`, ""},
		{protobufOrder, asJSON, `{"price": "five"}`, "price"},
		{protobufOrder, asJSON, `{"colour": 1}`, "colour"},
		{protobufStrict, "", "", "price"},
	} {
		expectVerdict(t, c.schema, c.contentType, c.payload, c.want)
	}
}

func TestSchemasLoadNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	dir := t.TempDir()
	t.Chdir(dir)
	for name, text := range map[string]string{"other.json": `{}`, "other.proto": `syntax = "proto3";`} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file := filepath.ToSlash(filepath.Join(dir, "other"))
	for _, schema := range []durable.Schema{
		{Type: durable.JSONSchema, Definition: `{"$ref": "` + server.URL + `"}`},
		{Type: durable.JSONSchema, Definition: `{"$schema": "` + server.URL + `"}`},
		{Type: durable.JSONSchema, Definition: `{"$ref": "file://` + file + `.json"}`},
		{Type: durable.JSONSchema, Definition: `{"$ref": "other.json"}`},
		{Type: durable.Protobuf, Definition: `syntax = "proto3"; import "other.proto"; message M {}`},
		{Type: durable.Protobuf, Definition: `syntax = "proto3"; import "` + file + `.proto"; message M {}`},
		{Type: durable.Avro, Definition: `{"type": "record", "name": "R", "fields": [{"name": "f", "type": "other.json"}]}`},
	} {
		if new(Checker).Use(plain(schema)).Outcome != machine.Invalid {
			t.Errorf("%s compiled", schema.Definition)
		}
	}
}
