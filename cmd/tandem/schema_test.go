package main

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (b brokerProcess) declareWithSchema(name, path string) *process {
	b.t.Helper()
	created := b.run(0, "schema", "create", name, path)
	b.run(0, "topic", "create", name, "--schema", name)
	return created
}

func TestACostlyMessageIsRefusedAndTheBrokerGoesOn(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--data", t.TempDir(), "--max-schema-memory", "24MiB")
	b.declareWithSchema("order", fileWith(t, "order.json", `{"properties": {"price": {"minimum": 0}}, "items": {"type": "integer"}}`))
	b.declareWithSchema("tree", fileWith(t, "tree.json", `{"oneOf": [`+strings.Repeat(`{"properties": {"child": {"$ref": "#"}}, "required": ["x"]}, `, 4)+`false]}`))
	b.declareWithSchema("nulls", fileWith(t, "nulls.avsc", `{"type": "array", "items": {"type": "array", "items": "null"}}`))
	nulls := string(binary.AppendVarint(nil, 20_000)) + strings.Repeat(string(binary.AppendVarint(nil, 4000))+"\x00", 20_000) + "\x00"
	for _, c := range []struct{ topic, payload, cause string }{
		{"order", `{"price":1e9999999}`, "limit of 1000 on digits and on exponents"},
		{"order", "[" + strings.Repeat("1e999999,", 399) + "1e999999]", "limit of 1000 on digits and on exponents"},
		{"order", "[" + strings.Repeat(`"a",`, 4_000_000) + `"a"]`, "more than 2097152 values"},
		{"tree", strings.Repeat(`{"child":`, 12) + "1" + strings.Repeat("}", 12), "more than the limit of"},
		{"nulls", nulls, "more than the limit of"},
	} {
		b.pub(statusBadInput, c.payload, c.topic).awaitStderr(c.cause)
	}
	deep := fileWith(t, "deep.json", strings.Repeat(`{"not":`, 9000)+"{}"+strings.Repeat("}", 9000))
	b.run(statusBadInput, "schema", "create", "deep", deep).awaitStderr("nested more than 256 deep")
	b.pub(0, "", "order", `{"price": 1}`)
}

func TestARecordingHasTheVerdictsOfSchemaChecks(t *testing.T) {
	t.Parallel()
	recording := filepath.Join(t.TempDir(), "broker.recording")
	b := startBroker(t, "--data", t.TempDir(), "--record", recording)
	b.declareWithSchema("order", fileWith(t, "order.json", `{"minimum": 0}`))
	b.pub(statusBadInput, "", "order", "1e9999999")
	b.pub(0, "", "order", "1")
	b.signal(os.Interrupt)
	b.expectExit(0)
	runTandem(t, 0, "replay", recording)
}

func TestSchemaCreateTakesFilesAsPeopleHaveThem(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"shop/order.proto": "syntax = \"proto3\";\r\nimport \"common/buyer.proto\"; import \"google/protobuf/any.proto\";\r\n" +
			"message Order { Buyer buyer = 1; google.protobuf.Any detail = 2; }",
		"common/buyer.proto": "\ufeff" + `syntax = "proto3"; message Buyer { string name = 1; }`,
		"shop/order.json":    `{"properties": {"buyer": {"$ref": "../common/buyer.json"}}}`,
		"common/buyer.json":  `{"properties": {"name": {"allOf": [{"pattern": "^(?!tmp-)[a-z-]+$"}, {"pattern": "[\\u0020-\\u007e]"}, {"pattern": ".{1,2048}"}]}}}`,
		"shop/order.avsc":    `/* A licence */ {"type": "record", "name": "Order", "fields": [{"name": "buyer", "type": "Buyer"}]}`,
		"shop/buyer.avsc":    `{"type": "record", "name": "Buyer", "fields": [{"name": "name", "type": "string"}]}`,
		"shop/lonely.proto":  `import "gone.proto";`,
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	b := startBroker(t, "--data", t.TempDir())
	for extension, c := range map[string]struct{ fits, misfit, cause string }{
		"proto": {`{"detail": {"@type": "type.googleapis.com/Buyer", "name": "ann"}}`, `{"buyer": {"colour": 1}}`, "colour"},
		"json":  {`{"buyer": {"name": "ann"}}`, `{"buyer": {"name": "tmp-ann"}}`, "/buyer/name"},
		"avsc":  {`{"buyer": {"name": "ann"}}`, `{"buyer": {"name": "ann", "colour": 1}}`, "colour"},
	} {
		b.declareWithSchema(extension, filepath.Join(dir, "shop", "order."+extension)).awaitStderr("including .*buyer." + extension)
		b.pub(0, "", extension, c.fits, "--content-type", "application/json")
		b.pub(statusFailed, "", extension, c.misfit, "--content-type", "application/json").awaitStderr(c.cause)
	}
	b.run(statusBadInput, "schema", "create", "lonely", filepath.Join(dir, "shop", "lonely.proto")).awaitStderr(`gone.proto.*--include`)
}
