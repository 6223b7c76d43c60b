package scenario

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// Error is a mistake in a scenario file.
type Error struct {
	File    string
	Line    int    // from 1; 0 if the whole file is at fault
	Key     string // such as publishers[2].rate, counting from 1
	Problem string // what is wrong, and what to write instead
}

func (e *Error) Error() string {
	where := e.File
	if e.Line > 0 {
		where += fmt.Sprintf(":%d", e.Line)
	}
	if e.Key != "" {
		where += ": " + e.Key
	}
	return where + ": " + e.Problem
}

// reader keeps the first mistake, so that the code that walks a file can read
// on without checking after each key.
type reader struct {
	file string
	err  *Error
}

// value is a place in the file. Its node is nil if the file leaves it out, and
// its line is then that of the mapping which should have held it.
type value struct {
	reader *reader
	node   *yaml.Node
	key    string
	line   int
}

func (v value) present() bool { return v.node != nil }

func (v value) fail(format string, args ...any) {
	if v.reader.err == nil {
		v.reader.err = &Error{File: v.reader.file, Line: v.line, Key: v.key, Problem: fmt.Sprintf(format, args...)}
	}
}

func (v value) at(key string, node *yaml.Node, line int) value {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{reader: v.reader, node: node, key: strings.TrimPrefix(v.key+key, "."), line: line}
}

func (v value) null() bool { return v.node.Kind == yaml.ScalarNode && v.node.Tag == "!!null" }

// fields reads a mapping that may hold only the given keys, in any case.
func (v value) fields(keys ...string) map[string]value {
	fields := make(map[string]value, len(keys))
	for _, key := range keys {
		fields[key] = v.at("."+key, nil, v.line)
	}
	if v.present() && !v.null() {
		v.collect(fields, keys, 0)
	}
	return fields
}

// maxMergeDepth bounds YAML's merge keys, which can refer to themselves.
const maxMergeDepth = 8

func (v value) collect(fields map[string]value, keys []string, depth int) {
	if v.node.Kind != yaml.MappingNode || depth > maxMergeDepth {
		v.fail("expected keys and values, such as {%s: ...}, with a space after each colon", keys[0])
		return
	}
	var merged value
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := strings.ToLower(strings.TrimSpace(pair[0].Value))
		earlier, known := fields[key]
		switch {
		case pair[0].Tag == "!!merge" && !merged.present():
			merged = v.at("", pair[1], pair[0].Line)
		case !known:
			v.at("", nil, pair[0].Line).fail("unknown key %q; %s", pair[0].Value, keyHint(key, keys))
		case !earlier.present():
			fields[key] = v.at("."+key, pair[1], pair[0].Line)
		case depth == 0:
			v.at("."+key, nil, pair[0].Line).fail("already set on line %d; remove one of them", earlier.line)
		}
	}
	if merged.present() {
		merged.collect(fields, keys, depth+1)
	}
}

// otherNames maps what other tools call a thing to the key used here.
var otherNames = map[string]string{
	"latency": "delay", "bandwidth": "rate", "bw": "rate", "speed": "rate", "limit": "queue",
	"topic": "filter", "filter": "topic", "payload": "size", "duration": "for", "type": "kind",
	"delay": "link", "jitter": "link", "loss": "link", "rate": "link",
}

func keyHint(key string, keys []string) string {
	switch other := otherNames[key]; {
	case strings.Contains(key, ":"):
		return "put a space after the colon"
	case key != "" && key[0] >= '0' && key[0] <= '9':
		return "a comma starts a new key, so write numbers like 1000 or 0.5"
	case other == "link" && slices.Contains(keys, other):
		return fmt.Sprintf("it belongs inside a link, as in link: {%s: ...}", key)
	case slices.Contains(keys, other):
		return fmt.Sprintf("did you mean %q?", other)
	}
	return suggest(key, keys)
}

// suggest names the choice that word is a slip for, or else lists some.
func suggest(word string, choices []string) string {
	const maxSlips, maxListed, maxCompared = 2, 12, 64
	best, bestDistance := "", min(maxSlips, len(word)/2)+1
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(word[:min(len(word), maxCompared)], choice); d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "use one of: " + strings.Join(choices[:min(len(choices), maxListed)], ", ")
}

// list reads a sequence. A lone item may go without its dash.
func (v value) list(limit int) []value {
	if !v.present() || v.null() {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	if len(v.node.Content) > limit {
		v.fail("has %d entries; the limit is %d", len(v.node.Content), limit)
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.at(fmt.Sprintf("[%d]", i+1), node, node.Line)
	}
	return items
}

func (v value) required(example string) value {
	if !v.present() {
		v.fail("is missing; add it, as in %s", example)
	}
	return v
}

func (v value) text(fallback string) string {
	switch {
	case !v.present():
	case v.node.Kind != yaml.ScalarNode:
		v.fail("expected a single value, not a list or a mapping")
	case v.null() && v.node.Value == "":
		v.fail("has no value; one that begins with # needs quotes, as in \"#\"")
	default:
		return v.node.Value
	}
	return fallback
}

func (v value) word(fallback string) string {
	return strings.ToLower(strings.TrimSpace(v.text(fallback)))
}

// choice reads one of the given words. The first is the default.
func (v value) choice(choices ...string) string {
	word := v.word(choices[0])
	if !slices.Contains(choices, word) {
		v.fail("unknown value %q; %s", word, suggest(word, choices))
		return choices[0]
	}
	return word
}

// quantity reads a value with parse and holds it within limits.
func quantity[T int64 | float64 | time.Duration](v value, parse func(string) (T, error), fallback, low, high T, limits string) T {
	if !v.present() {
		return fallback
	}
	text := v.text("0")
	number, err := parse(text)
	switch {
	case err != nil:
		v.fail("%v", err)
	case number < low || number > high:
		v.fail("%q is out of range; it must be %s", text, limits)
	default:
		return number
	}
	return fallback
}

func (v value) duration(fallback, limit time.Duration) time.Duration {
	return quantity(v, ParseDuration, fallback, 0, limit, "at most "+limit.String())
}

func (v value) count(fallback, limit int) int {
	return int(quantity(v, ParseCount, int64(fallback), 1, int64(limit), fmt.Sprintf("from 1 to %d", limit)))
}
