package where_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/tandem/model/message"
	"example.com/tandem/model/where"
)

var attributes = map[string]string{"name": "com", "empty": "", "iana.org/language_tag": "en", "みんな": "é\n", "a-b_1": "x", "AND": "y"}

var verdicts = map[string]bool{
	``:                                       true,
	` `:                                      true,
	`attributes:name`:                        true,
	`attributes : empty`:                     true,
	`attributes:Name`:                        false,
	`attributes:a-b_1 AND attributes:AND`:    true,
	`attributes:"iana.org/language_tag"`:     true,
	`attributes:"\u307F\u3093\u306A"`:        true,
	`attributes."みんな" = "\xc3\251\n"`:        true,
	`NOT attributes:name`:                    false,
	`-attributes:other`:                      true,
	`NOT(NOT attributes:name)`:               true,
	`attributes.name="com"`:                  true,
	`attributes.name = 'com'`:                true,
	`attributes.name = "co"`:                 false,
	`attributes.empty = ""`:                  true,
	`attributes.other = ""`:                  false,
	`attributes.name != "com"`:               false,
	`attributes.name != "org"`:               true,
	`attributes.other != "com"`:              true,
	`hasPrefix(attributes.name, "co")`:       true,
	`hasPrefix(attributes.name, "om")`:       false,
	`hasPrefix(attributes.other, "")`:        false,
	`NOT attributes:name OR attributes:name`: true,
	`attributes:x OR attributes:y`:           false,
	`attributes:name AND attributes:empty AND attributes:other`:  false,
	`attributes:name AND (attributes:other OR attributes:empty)`: true,
}

func TestFiltersSelectByAttributes(t *testing.T) {
	for text, want := range verdicts {
		filter, err := where.Parse(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if filter.Matches(attributes) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestBadFiltersAreRefusedWithTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		`name = "com"`:                                  "needs attributes, hasPrefix, NOT or a parenthesis at byte 1",
		`attributes`:                                    `needs "." or ":" at its end`,
		`attributes:`:                                   "the name of an attribute",
		`attributes.name`:                               `"=" or "!="`,
		`attributes.name > "a"`:                         `"=" or "!=" at byte 17`,
		`attributes.name = com`:                         "a string in quotes",
		`attributes.name = "com`:                        "a closing quote",
		`attributes.name = "\q"`:                        "escape",
		`attributes:iana.org`:                           "AND, OR or the end",
		`attributes:a and attributes:b`:                 "AND, OR or the end",
		`attributes:a AND`:                              "at its end",
		`(attributes:a`:                                 `")"`,
		`hasPrefix(data, "a")`:                          "needs attributes at byte 11",
		"attributes:\"\xff\"":                           "UTF-8",
		`attributes:a AND attributes:b OR attributes:c`: "parentheses",
		`attributes:a OR attributes:b AND attributes:c`: "parentheses",
	} {
		_, err := where.Parse(text)
		if !errors.Is(err, message.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestLengthAndDepthAreLimited(t *testing.T) {
	long := func(n int) string { return "attributes:" + strings.Repeat("a", n-len("attributes:")) }
	nested := func(n int) string { return strings.Repeat("(", n) + "attributes:a" + strings.Repeat(")", n) }
	negated := func(n int) string { return strings.Repeat("-", n) + "attributes:a" }
	for text, want := range map[string]error{
		long(where.MaxBytes): nil, long(where.MaxBytes + 1): message.ErrLimit,
		nested(where.MaxDepth): nil, nested(where.MaxDepth + 1): message.ErrLimit,
		negated(where.MaxDepth): nil, negated(where.MaxDepth + 1): message.ErrLimit,
	} {
		if _, err := where.Parse(text); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range verdicts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		literal, err := where.Parse("attributes.k = " + strconv.Quote(text))
		if !errors.Is(err, message.ErrLimit) && (err != nil || !literal.Matches(map[string]string{"k": text}) || literal.Matches(nil)) {
			t.Fatalf("the text does not match itself as a string: %v", err)
		}
		filter, err := where.Parse(text)
		if err != nil && (!utf8.ValidString(err.Error()) || !errors.Is(err, message.ErrInvalid) && !errors.Is(err, message.ErrLimit)) {
			t.Fatalf("a malformed error: %q", err)
		}
		if filter == nil {
			return
		}
		opposite, err := where.Parse("NOT (" + text + ")")
		if !errors.Is(err, message.ErrLimit) && (err != nil || opposite.Matches(attributes) == filter.Matches(attributes)) {
			t.Fatalf("the negation does not give the opposite: %v", err)
		}
	})
}
