// Package where selects messages by their attributes, in the filter language of Google Pub/Sub.
//
//	filter    = term { "AND" term } | term { "OR" term }
//	term      = ( "NOT" | "-" ) term | "(" filter ")" | condition
//	condition = "attributes" ":" key
//	          | "attributes" "." key ( "=" | "!=" ) string
//	          | "hasPrefix" "(" "attributes" "." key "," string ")"
//	key       = word | string
//
// A word has letters, digits, hyphens and underscores. A string is quoted, and may have
// Unicode, hexadecimal and octal escapes. Mixing AND with OR takes parentheses.
package where

import "strings"

// The limits on a filter.
const (
	// MaxBytes is the length of the longest filter.
	MaxBytes = 256
	// MaxDepth is how deeply parentheses and negations may nest.
	MaxDepth = 32
)

// Filter is a parsed filter. It never changes, so it may be shared. The nil filter matches every message.
type Filter struct {
	operator   operator
	key, value string
	operands   []*Filter
}

type operator uint8

const (
	has operator = iota
	equals
	hasPrefix
	not
	and
	or
)

// Matches reports whether a message with these attributes passes the filter.
func (f *Filter) Matches(attributes map[string]string) bool {
	if f == nil {
		return true
	}
	switch f.operator {
	case not:
		return !f.operands[0].Matches(attributes)
	case and, or:
		// One true operand decides an OR, and one false operand decides an AND.
		decisive := f.operator == or
		for _, operand := range f.operands {
			if operand.Matches(attributes) == decisive {
				return decisive
			}
		}
		return !decisive
	}
	value, present := attributes[f.key]
	switch f.operator {
	case equals:
		return present && value == f.value
	case hasPrefix:
		return present && strings.HasPrefix(value, f.value)
	default:
		return present
	}
}
