package checker

import (
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/schema"
	"example.com/tandem/model/machine"
)

// The fuzz targets give each input to a worker, which must answer within these caps, and
// neither die nor report a panic. An input that is within the worker's limits is then checked in
// the test's own process too, which shows the fuzzer what code it reaches.
const (
	// capOnTime is of the wall clock, so it allows for a busy machine.
	capOnTime = time.Minute
	// capOnAllocation counts garbage too.
	capOnAllocation = 1 << 30
)

var fuzzLimits = Limits{Time: 200 * time.Millisecond, Memory: 64 << 20}

type fuzzSeed struct{ definition, binary, json string }

var (
	jsonSeeds = []fuzzSeed{
		{`{"properties": {"price": {"minimum": 0, "multipleOf": 0.01}, "name": {"pattern": "^(?!tmp-)[a-z-]+\\s$"}}}`, `{"price":1e9999999}`, `{"price": 1.5, "name": "a "}`},
		{`{"$defs": {"n": {"oneOf": [{"items": {"$ref": "#/$defs/n"}, "uniqueItems": true}, {"enum": [1, "\ud83d\ude00"]}]}}, "$ref": "#/$defs/n"}`, `[[1, [2]]]`, `"\ud800"`},
		{"//tandem:file a.json\n/* a */ {\"$ref\": \"b.json\", \"unevaluatedProperties\": false}\n//tandem:file b.json\n{\"required\": [\"a\"]}", `{}`, `{"a": null}`},
	}
	avroSeeds = []fuzzSeed{
		{nullArrays.Definition, "\x02\x04\x00\x00", `[[null]]`},
		{`// R
		{"type": "record", "name": "a.R", "fields": [{"name": "next", "type": ["null", "R", {"type": "map", "values": "string"}], "default": null},
			{"name": "d", "type": {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}}]}`, "\x00\x02\x01", `{"next": {"map": {"k": "v"}}, "d": "\u0001"}`},
	}
	protobufSeeds = []fuzzSeed{
		{`syntax = "proto3"; import "google/protobuf/any.proto"; message M { M next = 1; google.protobuf.Any any = 2; map<string, double> m = 3; repeated sint64 n = 4; }`,
			"\x0a\x02\x20\x01\x12\x05\x0a\x03x/M", `{"any": {"@type": "x/M", "n": ["1"]}, "m": {"a": 1}}`},
		{`syntax = "proto2"; message M { required string s = 1; optional group G = 2 { optional int32 n = 1; } extensions 10 to 20; } extend M { optional M e = 10; }`,
			"\x0a\x01a\x13\x08\x01\x14", `{"s": "a", "[e]": {"s": ""}}`},
	}
)

func FuzzJSONDefinition(f *testing.F)     { fuzzDefinitions(f, "json", jsonSeeds) }
func FuzzAvroDefinition(f *testing.F)     { fuzzDefinitions(f, "avro", avroSeeds) }
func FuzzProtobufDefinition(f *testing.F) { fuzzDefinitions(f, "protobuf", protobufSeeds) }
func FuzzJSONPayload(f *testing.F)        { fuzzPayloads(f, "json", jsonSeeds) }
func FuzzAvroPayload(f *testing.F)        { fuzzPayloads(f, "avro", avroSeeds) }
func FuzzProtobufPayload(f *testing.F)    { fuzzPayloads(f, "protobuf", protobufSeeds) }

func fuzzDefinitions(f *testing.F, language string, seeds []fuzzSeed) {
	for _, seed := range seeds {
		f.Add(seed.definition, []byte(seed.binary), false)
		f.Add(seed.definition, []byte(seed.json), true)
	}
	c := start(f, fuzzLimits)
	f.Fuzz(func(t *testing.T, definition string, payload []byte, asJSON bool) {
		checkWithinCaps(t, c, new(schema.Checker), machine.Schema{Type: language, Definition: definition}, payload, asJSON)
	})
}

func fuzzPayloads(f *testing.F, language string, seeds []fuzzSeed) {
	c, local := start(f, fuzzLimits), new(schema.Checker)
	for i, seed := range seeds {
		if compiled := local.Use(machine.Schema{Type: language, Definition: seed.definition}); compiled.Outcome != machine.Valid {
			f.Fatal(compiled.Cause)
		}
		f.Add(uint8(i), []byte(seed.binary), false)
		f.Add(uint8(i), []byte(seed.json), true)
	}
	f.Fuzz(func(t *testing.T, which uint8, payload []byte, asJSON bool) {
		checkWithinCaps(t, c, local, machine.Schema{Type: language, Definition: seeds[int(which)%len(seeds)].definition}, payload, asJSON)
	})
}

func checkWithinCaps(t *testing.T, c *Checker, local *schema.Checker, s machine.Schema, payload []byte, asJSON bool) {
	r := &machine.CheckRequest{Schema: s, Payloads: []machine.Payload{{Data: payload}}}
	if asJSON {
		r.Payloads[0].ContentType = "application/json"
	}
	timer := time.AfterFunc(capOnTime, func() { panic("a check has taken over " + capOnTime.String()) })
	defer timer.Stop()
	got := c.answer(r)[0]
	if got.Outcome == machine.Failed || strings.HasPrefix(got.Cause, "the schema library cannot handle it") {
		t.Fatal(got.Cause)
	}
	if got.Outcome == machine.OverLimit {
		return
	}
	before := allocated()
	if again := local.Answer(r)[0]; again.Outcome != got.Outcome {
		t.Errorf("the worker says %+v, and this process %+v", got, again)
	}
	if bytes := allocated() - before; bytes > capOnAllocation {
		t.Errorf("a check that the worker allowed takes %d bytes", bytes)
	}
}

func allocated() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
