// Package yamlfile reads YAML as people type it, and reports the first mistake
// with its file, line, key and a hint. It takes bytes and opens no file, so both
// the simulator and the broker's settings can use it.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Format is one kind of file.
type Format struct {
	MaxBytes int
	// TooLarge and Empty are the advice for a file that is over MaxBytes or has no content.
	TooLarge, Empty string
	// Hints has advice for the unknown keys that people often write.
	Hints map[string]Hint
}

// Read returns the top of the YAML in data, naming file in any *Error.
func (f *Format) Read(file string, data []byte) (Value, error) {
	r := &reader{format: f, file: file}
	top := Value{reader: r}
	if len(data) > f.MaxBytes {
		top.Fail("the file is larger than the limit of %d bytes; %s", f.MaxBytes, f.TooLarge)
		return top, top.Err()
	}
	text := plainText(data)
	if countEntries(text) > maxEntries {
		top.Fail("the file has more than the limit of %d keys and list items; %s", maxEntries, f.TooLarge)
		return top, top.Err()
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for r.err == nil {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			r.syntaxError(err, text)
			return top, top.Err()
		}
		next := top.at("", document.Content[0], document.Content[0].Line)
		if next.IsNull() {
			continue
		}
		if top.Present() {
			next.Fail("a second document starts here; keep one in each file")
		}
		r.checkAliases(&document)
		top = next
	}
	if !top.Present() {
		top.Fail("the file is empty; %s", f.Empty)
	}
	return top, top.Err()
}

// plainText undoes what editors and web pages do to a file: UTF-16, a byte
// order mark, a Windows code page and spaces that do not break.
func plainText(data []byte) []byte {
	fallback := transform.Transformer(transform.Nop)
	if !utf8.Valid(data) {
		fallback = charmap.Windows1252.NewDecoder()
	}
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(fallback), data); err == nil {
		data = decoded
	}
	return layoutSpaces.ReplaceAllFunc(data, func(match []byte) []byte {
		return bytes.ReplaceAll(match, []byte("\u00a0"), []byte(" "))
	})
}

var (
	layoutSpaces  = regexp.MustCompile(`(?m)(^|[:,])[- \x{a0}]+`)
	fencePattern  = regexp.MustCompile("(?m)^ *```")
	syntaxPattern = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

func (r *reader) syntaxError(err error, text []byte) {
	problem, line := err.Error(), 0
	if match := syntaxPattern.FindStringSubmatch(problem); match != nil {
		problem = problem[len(match[0]):]
		line, _ = strconv.Atoi(match[1])
	}
	hint := "check the indentation and the brackets from here on, and put quotes around a filter that begins with # or *"
	switch {
	case fencePattern.Match(text):
		hint = "remove the ``` lines, which belong to the page that this was copied from"
	case strings.Contains(problem, "cannot start any token") || strings.Contains(problem, "tab"):
		hint = "indent with spaces, not tabs, and put quotes around a value that begins with a symbol"
	}
	Value{reader: r, line: max(line, 1)}.Fail("not valid YAML (%s); %s", problem, hint)
}
