package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Load reads the scenario in a file. A mistake in it is an *Error.
func Load(path string) (*Scenario, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the scenario: %w", err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the scenario: %w", err)
	}
	return Parse(path, data)
}

// Parse reads a scenario from data, naming file in any *Error.
func Parse(file string, data []byte) (*Scenario, error) {
	r := &reader{file: file}
	root := r.document(data)
	if r.err != nil {
		return nil, r.err
	}
	s := readScenario(root)
	if r.err != nil {
		return nil, r.err
	}
	return s, nil
}

// document decodes the YAML and returns its top.
func (r *reader) document(data []byte) value {
	top := value{reader: r}
	if len(data) > MaxFileBytes {
		top.fail("the file is larger than the limit of %d bytes; use count for hosts that are alike", MaxFileBytes)
		return top
	}
	decoder := yaml.NewDecoder(bytes.NewReader(plainText(data)))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			r.syntaxError(err)
			return top
		}
		next := top.at("", document.Content[0], document.Content[0].Line)
		if next.null() {
			continue
		}
		if top.present() {
			next.fail("a second document starts here; keep one scenario in each file")
		}
		top = next
	}
	if !top.present() {
		top.fail("the file is empty; a scenario needs publishers and subscribers")
	}
	return top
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
	syntaxPattern = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

func (r *reader) syntaxError(err error) {
	problem, line := err.Error(), 0
	if match := syntaxPattern.FindStringSubmatch(problem); match != nil {
		problem = problem[len(match[0]):]
		line, _ = strconv.Atoi(match[1])
	}
	hint := "check the indentation and the brackets from here on, and put quotes around a filter that begins with # or *"
	if strings.Contains(problem, "cannot start any token") || strings.Contains(problem, "tab") {
		hint = "indent with spaces, not tabs, and put quotes around a value that begins with a symbol"
	}
	value{reader: r, line: max(line, 1)}.fail("not valid YAML (%s); %s", problem, hint)
}
