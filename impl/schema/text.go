package schema

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The limits on JSON text, in all three languages. The libraries' cost grows faster than
// the text does with each of these.
const (
	maxDefinitionDepth = 256
	maxPayloadDepth    = 1000
	maxValues          = 1 << 21
	// maxDigits bounds a number's length and its exponent, since numbers are compared exactly.
	maxDigits = 1000
)

var errBadText = errors.New("the text is not valid UTF-8")

// screenJSON refuses, in one pass, text that is over a limit or is not Unicode. It leaves
// the syntax to the parser.
func screenJSON(text []byte, maxDepth int) error {
	if !utf8.Valid(text) {
		return errBadText
	}
	depth, values := 0, 0
	for at := 0; at < len(text); at++ {
		var err error
		switch c := text[at]; {
		case c == '"':
			at, err = screenString(text, at+1)
		case c >= '0' && c <= '9':
			at, err = screenNumber(text, at)
		case c == '[' || c == '{':
			depth, values = depth+1, values+1
		case c == ']' || c == '}':
			depth--
		case c == ',':
			values++
		}
		switch {
		case err != nil:
			return err
		case depth > maxDepth:
			return limitErrorf("it is nested more than %d deep, which is the limit", maxDepth)
		case values > maxValues:
			return limitErrorf("it has more than %d values, which is the limit", maxValues)
		}
	}
	return nil
}

// screenString returns where the string that begins at start has its closing quote.
func screenString(text []byte, start int) (end int, err error) {
	const escapeBytes = len(`\u0000`)
	for end = start; end < len(text) && text[end] != '"'; end++ {
		if text[end] != '\\' {
			continue
		}
		first := escapedRune(text[end:])
		switch {
		case !utf16.IsSurrogate(first):
			end++
		case utf16.DecodeRune(first, escapedRune(text[end+escapeBytes:])) == unicode.ReplacementChar:
			return end, fmt.Errorf("%w: %s is half of a surrogate pair", errBadText, text[end:end+escapeBytes])
		default:
			end += 2*escapeBytes - 1
		}
	}
	return end, nil
}

// escapedRune returns the value of the \uXXXX at the start of text, or zero if there is none.
func escapedRune(text []byte) rune {
	if len(text) < len(`\u0000`) || text[0] != '\\' || text[1] != 'u' {
		return 0
	}
	value, _ := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(value)
}

// screenNumber returns where the number that begins at start has its last byte.
func screenNumber(text []byte, start int) (last int, err error) {
	end, exponent, inExponent := start, 0, false
	for ; end < len(text); end++ {
		c := text[end]
		if c == 'e' || c == 'E' {
			inExponent = true
		} else if c >= '0' && c <= '9' && inExponent {
			exponent = min(10*exponent+int(c-'0'), maxDigits+1)
		} else if (c < '0' || c > '9') && c != '.' && c != '+' && c != '-' {
			break
		}
	}
	if end-start > maxDigits || exponent > maxDigits {
		return end, limitErrorf("the number %.24s is beyond the limit of %d on digits and on exponents", text[start:end], maxDigits)
	}
	return end - 1, nil
}

// cleanDefinition returns a JSON definition with spaces in place of its byte order mark and its
// comments, which Avro's own parser and many editors allow.
func cleanDefinition(definition string) ([]byte, error) {
	text := bytes.TrimPrefix([]byte(definition), []byte("\uFEFF"))
	for at, inString := 0, false; at < len(text); at++ {
		length := 0
		switch rest := text[at:]; {
		case inString && rest[0] == '\\':
			at++
		case rest[0] == '"':
			inString = !inString
		case inString:
		case bytes.HasPrefix(rest, []byte("//")):
			length = bytes.IndexAny(rest, "\r\n")
			if length < 0 {
				length = len(rest)
			}
		case bytes.HasPrefix(rest, []byte("/*")):
			inside, _, closed := bytes.Cut(rest[2:], []byte("*/"))
			if !closed {
				return nil, errors.New("not JSON: a comment has no end")
			}
			length = len(inside) + len("/**/")
		}
		copy(text[at:], bytes.Repeat([]byte(" "), length))
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("it is empty, or has only comments")
	}
	// Releases have stored definitions with text in other encodings, mostly in descriptions.
	text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	if err := screenJSON(text, maxDefinitionDepth); errors.As(err, new(limitError)) {
		return nil, err
	}
	return text, nil
}

// parseDefinition reads a definition that is written in JSON.
func parseDefinition(definition string) (any, error) {
	text, err := cleanDefinition(definition)
	if err != nil {
		return nil, err
	}
	return parseJSON(text)
}

// parseJSON keeps numbers as they are written.
func parseJSON(text []byte) (any, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	return document, nil
}
