package topic

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	// ErrInvalid is wrapped by errors about a malformed topic, filter or dialect.
	ErrInvalid = errors.New("invalid")
	// ErrLimit is wrapped by errors about something beyond its [Limits].
	ErrLimit = errors.New("limit exceeded")
)

// Limits bounds topics and filters. A field that is zero takes its default.
type Limits struct {
	// TopicBytes is the greatest length of a topic or a pattern.
	TopicBytes int
	// Levels is the most levels in a topic, split at '/', or in a pattern,
	// split as its dialect says.
	Levels int
	// MembersPerFilter is the most values that a [Trie] holds under one filter.
	MembersPerFilter int
}

// DefaultLimits returns the limits that apply unless others are set.
func DefaultLimits() Limits {
	return Limits{TopicBytes: 65535, Levels: 1024, MembersPerFilter: 1_000_000}
}

// CheckTopic returns why a native publisher may not use topic, or nil.
func (l Limits) CheckTopic(topic string) error {
	if err := l.checkSize("topic", topic, MQTT); err != nil {
		return err
	}
	switch {
	case isNative(topic):
		return nil
	case topic == "":
		return invalid("topic", topic, "it is empty")
	case strings.ContainsAny(topic, "+#"):
		return invalid("topic", topic, "the wildcards + and # belong in filters, not in topics")
	}
	return checkText("topic", topic)
}

// CheckFilter returns why filter is malformed or too large, or nil.
func (l Limits) CheckFilter(filter Filter) error {
	if err := filter.Dialect.check(); err != nil {
		return err
	}
	if err := l.checkSize("filter", filter.Pattern, filter.Dialect); err != nil {
		return err
	}
	if filter.Dialect == Prefix {
		return nil
	}
	if err := checkText("filter", filter.Pattern); err != nil || filter.Dialect == AMQP {
		return err
	}
	return checkMQTT(filter.Pattern)
}

// Evaluate checks a filter and a topic that a person gave, and matches them.
// The topic must be one that the dialect has a meaning for: a native one, any
// bytes for Prefix, or AMQP's empty key. That key is the one case in which the
// answer differs from [Filter.Matches], since it is not a native topic.
func (l Limits) Evaluate(filter Filter, topic string) (bool, error) {
	err := l.CheckFilter(filter)
	switch {
	case err != nil:
	case filter.Dialect == AMQP && topic == "":
		return filter.matchesLevels(topic), nil
	case filter.Dialect == Prefix:
		err = l.checkSize("topic", topic, Prefix)
	default:
		err = l.CheckTopic(topic)
	}
	return err == nil && filter.Matches(topic), err
}

func (l Limits) checkSize(kind, text string, dialect Dialect) error {
	if most := cmp.Or(l.TopicBytes, DefaultLimits().TopicBytes); len(text) > most {
		return fmt.Errorf("%w: %s %s has %d bytes, and the limit on topic bytes is %d",
			ErrLimit, kind, quote(text), len(text), most)
	}
	most := cmp.Or(l.Levels, DefaultLimits().Levels)
	if dialect == Prefix || len(text) < most {
		return nil
	}
	if count := strings.Count(text, string(dialect.separator())) + 1; count > most {
		return fmt.Errorf("%w: %s %s has %d levels, and the limit on levels is %d",
			ErrLimit, kind, quote(text), count, most)
	}
	return nil
}

func checkText(kind, text string) error {
	if !utf8.ValidString(text) {
		return invalid(kind, text, "it is not UTF-8")
	}
	if strings.IndexByte(text, 0) >= 0 {
		return invalid(kind, text, "it contains NUL")
	}
	return nil
}

func checkMQTT(pattern string) error {
	if pattern == "" {
		return invalid("filter", pattern, "it is empty; # matches every topic")
	}
	for rest := MQTT.split(pattern); !rest.done; {
		level := rest.next()
		if level == anyLevels && !rest.done {
			return invalid("filter", pattern, "# must be the last level")
		}
		if len(level) > 1 && strings.ContainsAny(level, "+#") {
			return invalid("filter", pattern, "+ and # must each be a whole level between slashes")
		}
	}
	return nil
}

func invalid(kind, text, reason string) error {
	return fmt.Errorf("%w %s %s: %s", ErrInvalid, kind, quote(text), reason)
}

// quote makes a peer's text safe and short enough for an error message.
func quote(text string) string {
	const shownBytes = 80
	if len(text) > shownBytes {
		return strconv.Quote(text[:shownBytes]) + "..."
	}
	return strconv.Quote(text)
}
