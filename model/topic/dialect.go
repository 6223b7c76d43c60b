// Package topic decides which filters match which topics. A [Filter] answers
// for one pair, a [Trie] finds the filters that match a topic, and an [Index]
// finds the topics that match a filter. All three give the same answers.
//
// A native topic is non-empty UTF-8 with no '+', '#' or NUL. Stock ZeroMQ
// sockets can send any bytes as a topic; only prefix filters match those that
// are not native.
//
// The package exports what its sibling folders need and is not an offered API.
package topic

import (
	"fmt"
	"slices"
	"strings"
)

// Dialect is the syntax of a filter. The values are part of the wire protocol.
type Dialect uint8

const (
	// MQTT splits at '/'; "+" is one level and a last "#" is the rest.
	MQTT Dialect = iota
	// AMQP splits at '.'; "*" is one word and "#" is zero or more, anywhere.
	AMQP
	// Prefix is ZeroMQ's byte prefix.
	Prefix
)

var dialectNames = [...]string{MQTT: "mqtt", AMQP: "amqp", Prefix: "prefix"}

// ParseDialect returns the dialect with this name, in any letter case.
func ParseDialect(name string) (Dialect, error) {
	found := slices.Index(dialectNames[:], strings.ToLower(strings.TrimSpace(name)))
	if found < 0 {
		return 0, fmt.Errorf("%w dialect %s: use mqtt, amqp or prefix", ErrInvalid, quote(name))
	}
	return Dialect(found), nil
}

func (d Dialect) String() string {
	if d > Prefix {
		return fmt.Sprintf("dialect(%d)", uint8(d))
	}
	return dialectNames[d]
}

// MarshalText returns the dialect's name.
func (d Dialect) MarshalText() ([]byte, error) {
	if err := d.check(); err != nil {
		return nil, err
	}
	return []byte(d.String()), nil
}

// UnmarshalText accepts what [ParseDialect] accepts.
func (d *Dialect) UnmarshalText(text []byte) error {
	parsed, err := ParseDialect(string(text))
	if err == nil {
		*d = parsed
	}
	return err
}

func (d Dialect) check() error {
	if d > Prefix {
		return fmt.Errorf("%w dialect number %d", ErrInvalid, uint8(d))
	}
	return nil
}

// anyLevels is the wildcard for any number of levels, in MQTT and AMQP alike.
const anyLevels = "#"

// oneLevel returns the wildcard for exactly one level.
func (d Dialect) oneLevel() string {
	if d == AMQP {
		return "*"
	}
	return "+"
}

func (d Dialect) separator() byte {
	if d == AMQP {
		return '.'
	}
	return '/'
}

// levels is a cursor over the levels of a topic or a pattern. A copy of it
// remembers a position.
type levels struct {
	rest      string
	separator byte
	done      bool
}

// split returns a cursor at the first level. The empty text has no levels.
func (d Dialect) split(text string) levels {
	return levels{rest: text, separator: d.separator(), done: text == ""}
}

// next returns one level and moves past it.
func (l *levels) next() string {
	level := l.rest
	end := strings.IndexByte(level, l.separator)
	if end < 0 {
		l.rest, l.done = "", true
		return level
	}
	l.rest = level[end+1:]
	return level[:end]
}
