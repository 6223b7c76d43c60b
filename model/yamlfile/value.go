package yamlfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Error is a mistake in a file.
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
	format *Format
	file   string
	err    *Error
}

// Value is a place in the file. Its node is nil if the file leaves it out, and
// its line is then that of the mapping which should have held it.
type Value struct {
	reader *reader
	node   *yaml.Node
	key    string
	line   int
}

// Present reports whether the file has this value.
func (v Value) Present() bool { return v.node != nil }

// Fail records a mistake here, unless there was an earlier one.
func (v Value) Fail(format string, args ...any) {
	if v.reader.err == nil {
		v.reader.err = &Error{File: v.reader.file, Line: v.line, Key: v.key, Problem: fmt.Sprintf(format, args...)}
	}
}

// Err returns the first mistake in the file, as an *Error, or nil.
func (v Value) Err() error {
	if v.reader.err == nil {
		return nil
	}
	return v.reader.err
}

// IsMapping reports whether v holds keys and values.
func (v Value) IsMapping() bool { return v.Present() && v.node.Kind == yaml.MappingNode }

// IsQuoted reports whether v was written in quotes.
func (v Value) IsQuoted() bool {
	return v.Present() && v.node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
}

// CheckVersion fails unless v's version key is absent or from 1 to newest. Call
// it before Fields, so that a newer file is refused for its version and not for
// a key that is new.
func (v Value) CheckVersion(newest int) {
	version := v.Peek("version")
	text := version.Word("1")
	switch number, err := strconv.Atoi(strings.TrimSuffix(text, ".0")); {
	case err != nil || number < 1:
		version.Fail("%q is not a version; write version: %d", text, newest)
	case number > newest:
		version.Fail("this build reads version %d, not %d; use a newer tandem", newest, number)
	}
}

// Peek finds one key of a mapping without judging the others.
func (v Value) Peek(key string) Value {
	if v.IsMapping() {
		for pair := range slices.Chunk(v.node.Content, 2) {
			if strings.EqualFold(pair[0].Value, key) {
				return v.at("."+key, pair[1], pair[0].Line)
			}
		}
	}
	return v.at("."+key, nil, v.line)
}

func (v Value) at(key string, node *yaml.Node, line int) Value {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Value{reader: v.reader, node: node, key: strings.TrimPrefix(v.key+key, "."), line: line}
}

// IsNull reports whether the file has the key, and no value after it.
func (v Value) IsNull() bool {
	return v.Present() && v.node.Kind == yaml.ScalarNode && v.node.Tag == "!!null"
}

// Fields reads a mapping that may hold only the given keys, in any case.
func (v Value) Fields(keys ...string) map[string]Value {
	fields := make(map[string]Value, len(keys))
	for _, key := range keys {
		fields[key] = v.at("."+key, nil, v.line)
	}
	if v.Present() && !v.IsNull() {
		v.collect(fields, keys, 0)
	}
	return fields
}

// maxMergeDepth bounds a chain of YAML's merge keys.
const maxMergeDepth = 8

func (v Value) collect(fields map[string]Value, keys []string, depth int) {
	if v.node.Kind != yaml.MappingNode || depth > maxMergeDepth {
		v.Fail("expected keys and values, such as {%s: ...}, with a space after each colon", keys[0])
		return
	}
	var merged Value
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := strings.ToLower(strings.TrimSpace(pair[0].Value))
		earlier, known := fields[key]
		switch {
		case pair[0].Tag == "!!merge" && !merged.Present():
			merged = v.at("", pair[1], pair[0].Line)
		case !known && v.reader.err != nil: // Only the first mistake is reported, and a hint is costly.
		case !known:
			v.at("", nil, pair[0].Line).Fail("unknown key %q; %s", pair[0].Value, v.reader.format.keyHint(key, keys))
		case !earlier.Present():
			fields[key] = v.at("."+key, pair[1], pair[0].Line)
		case depth == 0:
			v.at("."+key, nil, pair[0].Line).Fail("also set on line %d; remove one of them", earlier.line)
		}
	}
	if merged.Present() {
		merged.collect(fields, keys, depth+1)
	}
}

// List reads a sequence. A lone item may go without its dash.
func (v Value) List(limit int) []Value {
	if !v.Present() || v.IsNull() {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return []Value{v}
	}
	if len(v.node.Content) > limit {
		v.Fail("has %d entries; the limit is %d", len(v.node.Content), limit)
		return nil
	}
	items := make([]Value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.at(fmt.Sprintf("[%d]", i+1), node, node.Line)
	}
	return items
}

// Required fails if v is absent, and shows how to write it.
func (v Value) Required(example string) Value {
	if !v.Present() {
		v.Fail("is missing; add it, as in %s", example)
	}
	return v
}

// Text reads a single value as it is written.
func (v Value) Text(fallback string) string {
	switch {
	case !v.Present():
	case v.node.Kind != yaml.ScalarNode:
		v.Fail("expected a single value, not a list or a mapping")
	case v.IsNull() && v.node.Value == "":
		v.Fail("has no value; one that begins with # needs quotes, as in \"#\"")
	default:
		return v.node.Value
	}
	return fallback
}

// Word reads a single value in lower case.
func (v Value) Word(fallback string) string {
	return strings.ToLower(strings.TrimSpace(v.Text(fallback)))
}

// Choice reads one of the given words. The first is the default.
func (v Value) Choice(choices ...string) string {
	word := v.Word(choices[0])
	if !slices.Contains(choices, word) {
		v.Fail("unknown value %q; %s", word, Suggest(word, choices))
		return choices[0]
	}
	return word
}

// Pairs reads a mapping whose keys are the user's own, and keep their case.
func (v Value) Pairs() map[string]string {
	if !v.Present() || v.IsNull() {
		return nil
	}
	if !v.IsMapping() {
		v.Fail("expected keys and values, such as {region: eu}, with a space after each colon")
		return nil
	}
	pairs := map[string]string{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := pair[0].Value
		value := v.at("."+key, pair[1], pair[0].Line)
		if _, repeated := pairs[key]; repeated {
			value.Fail("is set twice; remove one of them")
		}
		pairs[key] = value.Text("")
	}
	return pairs
}
