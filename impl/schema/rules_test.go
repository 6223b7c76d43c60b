package schema

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
)

func jsonSchema(definition string) durable.Schema {
	return durable.Schema{Type: durable.JSONSchema, Definition: definition}
}

func TestWhatIsPlainlyTooCostlyIsRefusedByItsLimit(t *testing.T) {
	nested := "\x0a\x00"
	for range maxNesting {
		nested = "\x0a" + string([]byte{byte(len(nested)) | 0x80, byte(len(nested) >> 7)}) + nested
	}
	for _, c := range []struct {
		schema                     durable.Schema
		contentType, payload, want string
	}{
		{jsonSchema(`{"properties": {"price": {"minimum": 0}}}`), "", `{"price":1e9999999}`, "1e9999999 is beyond the limit"},
		{jsonSchema(`{"multipleOf": 3}`), "", `-1E-99999999999999999999`, "exponents"},
		{jsonSchema(`{"type": "integer"}`), "", strings.Repeat("9", 1001), "digits"},
		{jsonSchema(`{"items": {"type": "string"}}`), "", "[" + strings.Repeat("1,", maxValues) + "1]", "values"},
		{avroOrder, asJSON, `{"item": "pen", "price": 1e9999999}`, "exponents"},
		{protobufOrder, asJSON, `{"price": 1e9999999}`, "exponents"},
		{durable.Schema{Type: durable.Protobuf, Definition: `syntax = "proto3"; message M { M next = 1; }`}, "", nested, "100 deep"},
	} {
		if got := expectVerdict(t, c.schema, c.contentType, c.payload, c.want); got.Outcome != machine.OverLimit {
			t.Errorf("%.40q: got %+v", c.payload, got)
		}
	}
	expectVerdict(t, jsonSchema(`{"items": {"minimum": 0}}`), "", `[1e308, 5e-324, "1e9999999 [[[ \" \\"]`, "")
	for _, schema := range []durable.Schema{
		jsonSchema(strings.Repeat(`{"not":`, 5000) + "{}" + strings.Repeat("}", 5000)),
		jsonSchema(`{"minimum": 1e9999999}`),
		{Type: durable.Avro, Definition: strings.Repeat(`{"type":"array","items":`, 5000) + `"int"` + strings.Repeat("}", 5000)},
	} {
		if got := new(Checker).Use(plain(schema)); got.Outcome != machine.OverLimit {
			t.Errorf("%.40s: got %+v", schema.Definition, got)
		}
	}
}

func TestAPanicIsAVerdict(t *testing.T) {
	if got := judge(func() error { panic("nil \xff" + strings.Repeat("x", 5000)) }); got.Outcome != machine.OverLimit ||
		!strings.Contains(got.Cause, "cannot handle it: nil \uFFFD") || len(got.Cause) > 2*maxCauseBytes {
		t.Errorf("got %+v", got)
	}
}

func TestPatternsAreThoseOfECMAScript(t *testing.T) {
	for _, c := range []struct{ pattern, fits, misfit string }{
		{`^(?!tmp-)[a-z-]+$`, "new-order", "tmp-order"},
		{`^(?!tmp-)[a-z-]+$`, "a", "a\n"},
		{`^[\u0020-\u007e]+$`, "a ~", "é"},
		{`^.{1,2048}$`, strings.Repeat("é", 2048), strings.Repeat("a", 2049)},
		{`(?<=a)b`, "ab", "cb"},
		{`^(a|b)\1$`, "aa", "ab"},
		{`^(?=\d)\d+\_$`, "12_", "١٢_"},
		{`^\cJ\u{1F600}$`, "\n😀", "J"},
		{`^\p{Script=Greek}\p{Letter}$`, "αb", "ab"},
		{`^[^]$`, "\n", ""},
		{`^\s[\s-]$`, "\u00a0\v", "a-"},
		{`^\S[^\S]$`, "a\ufeff", "\u2003 "},
		// Go's own syntax stays, and so does its linear time.
		{`(?i)^[[:alpha:]\s]+\z`, "A b", "1"},
		{`^(a+)+$`, "aaa", strings.Repeat("a", 5000) + "!"},
	} {
		quote := func(text string) string { return string(must(json.Marshal(text))) }
		schema := jsonSchema(`{"pattern": ` + quote(c.pattern) + `}`)
		expectVerdict(t, schema, "", quote(c.fits), "")
		expectVerdict(t, schema, "", quote(c.misfit), "does not match")
	}
	if got := new(Checker).Use(plain(jsonSchema(`{"pattern": "(a"}`))); got.Outcome != machine.Invalid {
		t.Errorf("a broken pattern: %+v", got)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestUnknownFieldsAndBadTextAreRefusedInEveryLanguage(t *testing.T) {
	closed := jsonSchema(`{"properties": {"item": {"type": "string"}, "price": {}}, "additionalProperties": false}`)
	for _, schema := range []durable.Schema{closed, avroOrder, protobufOrder} {
		expectVerdict(t, schema, asJSON, `{"item": "\ud83d\ude00 é \\ud800", "price": 5}`, "")
		expectVerdict(t, schema, asJSON, `{"item": "pen", "price": 5, "colour": 1}`, "colour")
		expectVerdict(t, schema, asJSON, "{\"item\": \"\xff\", \"price\": 5}", "UTF-8")
		expectVerdict(t, schema, asJSON, `{"item": "\ud800", "price": 5}`, "surrogate")
		expectVerdict(t, schema, asJSON, `{"item": "\udc00\ud800", "price": 5}`, "surrogate")
	}
	nested := durable.Schema{Type: durable.Avro, Definition: `{"type": "record", "name": "R", "namespace": "shop", "fields": [
		{"name": "next", "type": ["null", "R", {"type": "array", "items": "R"}], "default": null},
		{"name": "tags", "type": {"type": "map", "values": "bytes"}, "default": {}}, {"name": "x", "type": "double", "default": 0}]}`}
	proto2 := durable.Schema{Type: durable.Protobuf, Definition: `syntax = "proto2";
		message M { optional string text = 1; optional group G = 2 { optional int32 n = 1; } extensions 10 to 20; }
		extend M { optional string note = 10; }`}
	for _, c := range []struct {
		schema                     durable.Schema
		contentType, payload, want string
	}{
		{avroOrder, "", "\x02\xff\x0a", "field item: the text is not valid UTF-8"},
		{nested, "", "\x00\x02\x02\xff\x00\x00" + strings.Repeat("\x00", 8), "UTF-8"},
		{nested, "", "\x00\x02\x02k\x02\xff\x00" + strings.Repeat("\x00", 8), ""},
		{nested, asJSON, `{"next": {"shop.R": {"next": {"tags": {"any": ""}}}}, "x": NaN}`, ""},
		{nested, asJSON, `{"next": {"shop.R": {"colour": 1}}}`, `shop.R has no field "colour"`},
		{nested, asJSON, `{"next": {"colour": {}}}`, "colour"},
		{nested, asJSON, `{"next": {"array": [{"colour": 1}]}}`, "colour"},
		{proto2, "", "\x0a\x01\xff", "M.text: the text is not valid UTF-8"},
		{proto2, "", "\x52\x01\xff", "note: the text is not valid UTF-8"},
		{proto2, "", "\x13\x08\x01\x14\x52\x01a\x58\x01", ""},
		{proto2, "", "\x13\x10\x01\x14", "no field number 2"},
		{proto2, asJSON, `{"[note]": "a"}`, ""},
	} {
		expectVerdict(t, c.schema, c.contentType, c.payload, c.want)
	}
}

func TestAnAnyMayHoldTheSchemasOwnTypes(t *testing.T) {
	schema := durable.Schema{Type: durable.Protobuf, Definition: `syntax = "proto3"; package shop; import "google/protobuf/any.proto";
		message Event { google.protobuf.Any detail = 1; } message Sale { int32 price = 1; }`}
	for payload, want := range map[string]string{
		`{"detail": {"@type": "type.googleapis.com/shop.Sale", "price": 5}}`:                   "",
		`{"detail": {"@type": "type.googleapis.com/google.protobuf.Duration", "value": "1s"}}`: "",
		`{"detail": {"@type": "type.googleapis.com/shop.Sale", "colour": 5}}`:                  "colour",
		`{"detail": {"@type": "type.googleapis.com/shop.Other"}}`:                              "shop.Other",
	} {
		expectVerdict(t, schema, asJSON, payload, want)
	}
	expectVerdict(t, schema, "", "\x0a\x11\x0a\x0bx/shop.Sale\x12\x02\x08\x05", "")
	expectVerdict(t, schema, "", "\x0a\x11\x0a\x0bx/shop.Sale\x12\x02\x10\x05", "shop.Sale has no field number 2")
}

func TestDefinitionsMayHaveComments(t *testing.T) {
	const licence = "\uFEFF/* A \"licence\", 1e99999.\r\n */\r\n// More of it\r\n"
	expectVerdict(t, durable.Schema{Type: durable.Avro, Definition: licence + avroOrder.Definition}, "", "\x06pen\x0a", "")
	expectVerdict(t, jsonSchema(licence+`{"const": "\"http://a/*b*/"} // end`), "", `"\"http://a/*b*/"`, "")
	expectVerdict(t, jsonSchema("// A line may end so.\r"+`{"const": 1}`), "", "1", "")
}

func TestADefinitionOfNothingIsRefusedAsThat(t *testing.T) {
	for language, cause := range map[durable.SchemaType]string{durable.JSONSchema: "empty", durable.Avro: "empty", durable.Protobuf: "defines no message"} {
		verdict := new(Checker).Use(machine.Schema{Type: string(language), Definition: "// Nothing yet.\n"})
		if verdict.Outcome == machine.Valid || !strings.Contains(verdict.Cause, cause) {
			t.Errorf("%s: %+v", language, verdict)
		}
	}
}
