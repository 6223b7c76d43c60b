package topic

import (
	"strings"
	"unicode/utf8"
)

// Filter selects topics. Check a filter from a user or a peer with [Limits.CheckFilter].
type Filter struct {
	Dialect Dialect
	Pattern string
}

// String returns the pattern, after the dialect's name unless that is MQTT.
func (f Filter) String() string {
	if f.Dialect == MQTT {
		return f.Pattern
	}
	return f.Dialect.String() + ":" + f.Pattern
}

// Matches reports whether a message on topic passes the filter. It allocates
// nothing, and its time is at most the product of the two lengths.
func (f Filter) Matches(topic string) bool {
	switch f.Dialect {
	case Prefix:
		return strings.HasPrefix(topic, f.Pattern)
	case MQTT, AMQP:
		return !f.skipsReserved(topic) && f.matchesLevels(topic) && isNative(topic)
	}
	return false
}

// skipsReserved applies MQTT's rule that a leading wildcard skips topics like $SYS.
func (f Filter) skipsReserved(topic string) bool {
	return f.Dialect == MQTT && isReserved(topic) && !isReserved(f.Pattern)
}

func isReserved(topic string) bool { return strings.HasPrefix(topic, "$") }

// matchesLevels compares level by level. After a mismatch only the latest "#"
// takes one more level: it can take any level that an earlier "#" could.
// That keeps many "#" from taking exponential time.
func (f Filter) matchesLevels(topic string) bool {
	pattern, key := f.Dialect.split(f.Pattern), f.Dialect.split(topic)
	var retryPattern, retryKey levels
	canRetry := false
	for !key.done {
		if !pattern.done {
			want := pattern.next()
			if want == anyLevels {
				if pattern.done {
					return true
				}
				retryPattern, retryKey, canRetry = pattern, key, true
				continue
			}
			if got := key.next(); want == got || want == f.Dialect.oneLevel() {
				continue
			}
		}
		if !canRetry {
			return false
		}
		retryKey.next()
		pattern, key = retryPattern, retryKey
	}
	for !pattern.done {
		if pattern.next() != anyLevels {
			return false
		}
	}
	return true
}

// mayMatchFrom returns false only if no topic that begins with start matches.
func (f Filter) mayMatchFrom(start string) bool {
	if f.Dialect == Prefix {
		return strings.HasPrefix(start, f.Pattern) || strings.HasPrefix(f.Pattern, start)
	}
	if start == "" {
		return true
	}
	if f.skipsReserved(start) {
		return false
	}
	pattern, key := f.Dialect.split(f.Pattern), f.Dialect.split(start)
	for !pattern.done {
		want, got := pattern.next(), key.next()
		wild := want == f.Dialect.oneLevel()
		switch {
		case want == anyLevels:
			return true
		case key.done: // The last level may be cut short.
			return wild || strings.HasPrefix(want, got)
		case !wild && want != got:
			return false
		}
	}
	return false
}

// literalPrefix returns text that every matching topic begins with.
func (f Filter) literalPrefix() string {
	if f.Dialect == Prefix {
		return f.Pattern
	}
	wildcard := strings.IndexAny(f.Pattern, "+*#")
	if wildcard < 0 {
		return f.Pattern
	}
	// The separator is left out because "a/#" matches "a".
	return f.Pattern[:max(wildcard-1, 0)]
}

func isNative(topic string) bool {
	var bits byte
	for i := range len(topic) {
		c := topic[i]
		if c <= '+' && (c == '+' || c == '#' || c == 0) {
			return false
		}
		bits |= c
	}
	return topic != "" && (bits < utf8.RuneSelf || utf8.ValidString(topic))
}

// AnyMatches reports whether any of the filters matches name.
func AnyMatches(filters []Filter, name string) bool {
	for _, filter := range filters {
		if filter.Matches(name) {
			return true
		}
	}
	return false
}
