package checker

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/tandem/model/machine"
)

var (
	integer = machine.Schema{Type: "json", Definition: `{"type": "integer"}`}
	// backtracking takes time that doubles with each "a" in endless, and next to no memory.
	backtracking = machine.Schema{Type: "json", Definition: `{"pattern": "^(?=a)(a|a?b?a)+\\1$"}`}
	endless      = `"` + strings.Repeat("a", 80) + `!"`
	nullArrays   = machine.Schema{Type: "avro", Definition: `{"type": "array", "items": {"type": "array", "items": "null"}}`}
)

// manyNulls returns 60 kB that stand for 80 million nulls under nullArrays.
func manyNulls() string {
	const arrays = 20_000
	return string(binary.AppendVarint(nil, arrays)) + strings.Repeat(string(binary.AppendVarint(nil, 4000))+"\x00", arrays) + "\x00"
}

// doubling returns an Avro record that takes no bytes, and has 2 to the power of levels fields.
func doubling(levels int) machine.Schema {
	definition := `{"type": "record", "name": "R0", "fields": []}`
	for i := 1; i <= levels; i++ {
		definition = fmt.Sprintf(`{"type": "record", "name": "R%d", "fields": [{"name": "a", "type": %s}, {"name": "b", "type": "R%d"}]}`, i, definition, i-1)
	}
	return machine.Schema{Type: "avro", Definition: definition}
}

func request(schema machine.Schema, brief bool, payloads ...string) *machine.CheckRequest {
	r := &machine.CheckRequest{Schema: schema, Brief: brief}
	for _, payload := range payloads {
		r.Payloads = append(r.Payloads, machine.Payload{Data: []byte(payload)})
	}
	return r
}

func start(t testing.TB, limits Limits) *Checker {
	c := New(limits)
	t.Cleanup(c.Close)
	return c
}

// expect asks until every payload has a verdict, and compares the last.
func expect(t *testing.T, c *Checker, r *machine.CheckRequest, outcome machine.Outcome, cause string) {
	t.Helper()
	verdicts := c.answer(r)
	for len(verdicts) < len(r.Payloads) {
		r.Payloads = r.Payloads[len(verdicts):]
		verdicts = c.answer(r)
	}
	if got := verdicts[len(verdicts)-1]; got.Outcome != outcome || !strings.Contains(got.Cause, cause) {
		t.Errorf("%.50s: got %+v, want outcome %d and %q", r.Schema.Definition, got, outcome, cause)
	}
}

func TestACheckIsEndedAtItsLimitOnTime(t *testing.T) {
	t.Parallel()
	c := start(t, Limits{Time: 400 * time.Millisecond})
	expect(t, c, request(backtracking, true, `"aa"`, endless), machine.Deferred, "")
	expect(t, c, request(backtracking, false, endless), machine.OverLimit, "400ms of processor time")
	if c.brief.worker != nil || c.full.worker != nil {
		t.Error("a worker has outlived the check that it could not finish")
	}
	expect(t, c, request(backtracking, false, `"aa"`), machine.Valid, "")
}

func TestACheckIsEndedAtItsLimitOnMemory(t *testing.T) {
	t.Parallel()
	c := start(t, Limits{Time: time.Minute, Memory: 16 << 20})
	expect(t, c, request(nullArrays, false, manyNulls()), machine.OverLimit, "MiB of memory")
	expect(t, c, request(doubling(40), false, ""), machine.OverLimit, "MiB of memory")
	expect(t, c, request(integer, false, "1", `"one"`), machine.Invalid, "want integer")
}

func TestAWorkerThatWasKilledIsReplaced(t *testing.T) {
	t.Parallel()
	c := start(t, Limits{})
	expect(t, c, request(integer, false), machine.Valid, "")
	if err := c.full.worker.command.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	expect(t, c, request(integer, false, "1"), machine.Valid, "")
}

func TestACostlyCheckDelaysNeitherABriefOneNorClose(t *testing.T) {
	t.Parallel()
	c, results := New(Limits{Time: time.Hour}), make(chan *machine.CheckResult, 1)
	c.Start(request(backtracking, false, endless), func(result *machine.CheckResult) { results <- result })
	expect(t, c, request(integer, true, "1"), machine.Valid, "")
	c.Close()
	if got := (<-results).Verdicts[0]; got.Outcome != machine.Failed {
		t.Errorf("the check that was cut short: %+v", got)
	}
}

func BenchmarkBriefRequest(b *testing.B) {
	for _, payloads := range []int{1, 100} {
		b.Run(fmt.Sprint(payloads), func(b *testing.B) {
			c, r := start(b, Limits{}), request(integer, true, strings.Fields(strings.Repeat("1 ", payloads))...)
			c.answer(r)
			for b.Loop() {
				c.answer(r)
			}
		})
	}
}
