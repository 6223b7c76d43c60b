package routing

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/internal/ordered"
)

// headers takes the messages that have all of a rule's arguments as headers, or any of them.
type headers[V comparable] struct{ tests ordered.Map[V, headerTest] }

type headerTest struct {
	// wanted has a nil value for a header that only has to be there.
	wanted   codec.Table
	matchAny bool
}

func (h *headers[V]) Add(rule Rule, value V) error {
	mode, given := rule.Arguments.Get("x-match")
	if given && mode != "all" && mode != "any" && mode != "all-with-x" && mode != "any-with-x" {
		return fmt.Errorf("invalid x-match field value %v; expected all, any, all-with-x, or any-with-x", mode)
	}
	test := headerTest{matchAny: mode == "any" || mode == "any-with-x"}
	withX := mode == "all-with-x" || mode == "any-with-x"
	for _, field := range rule.Arguments {
		if field.Name != "x-match" && (withX || !strings.HasPrefix(field.Name, "x-")) {
			test.wanted = append(test.wanted, field)
		}
	}
	h.tests.Put(value, test)
	return nil
}

func (h *headers[V]) Remove(_ Rule, value V) { h.tests.Delete(value) }

func (h *headers[V]) Match(_ string, properties *codec.Properties, into []V) []V {
	lookUp := lookUpIn(properties.Headers)
	for value, test := range h.tests.All() {
		if test.passes(lookUp) {
			into = append(into, value)
		}
	}
	return into
}

// lookUpIn indexes a large table, so that a match costs the sum of the tables' sizes and not their product.
func lookUpIn(table codec.Table) func(name string) (any, bool) {
	const worthIndexing = 16
	if len(table) < worthIndexing {
		return table.Get
	}
	index := make(map[string]any, len(table))
	for i := len(table) - 1; i >= 0; i-- {
		index[table[i].Name] = table[i].Value
	}
	return func(name string) (any, bool) {
		value, found := index[name]
		return value, found
	}
}

func (t headerTest) passes(lookUp func(string) (any, bool)) bool {
	for _, want := range t.wanted {
		got, found := lookUp(want.Name)
		if matched := found && (want.Value == nil || SameValue(want.Value, got)); matched == t.matchAny {
			return matched
		}
	}
	return !t.matchAny
}

// SameValue reports whether two values of a table are equal. Clients choose the width of a
// number, and between text and bytes, by themselves, so neither makes a difference.
func SameValue(a, b any) bool {
	a, b = widen(a), widen(b)
	if text, ok := a.(string); ok {
		return b == text
	}
	return bytes.Equal(codec.AppendValue(nil, a), codec.AppendValue(nil, b))
}

func widen(value any) any {
	switch v := value.(type) {
	case []byte:
		return string(v)
	case float32:
		return float64(v)
	}
	if n, ok := codec.Integer(value); ok {
		return n
	}
	return value
}

// Canonical returns an encoding that is the same for two tables if they have the same names with
// the same values, in any order.
func Canonical(table codec.Table) []byte {
	sorted := slices.Clone(table)
	slices.SortStableFunc(sorted, func(a, b codec.Field) int { return strings.Compare(a.Name, b.Name) })
	for i := range sorted {
		sorted[i].Value = widen(sorted[i].Value)
	}
	return codec.AppendTable(nil, sorted)
}
