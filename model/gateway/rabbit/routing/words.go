package routing

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/topic"
)

// words is a topic exchange. The trie takes only native topics, and a routing key can be any
// bytes, so keys and patterns are escaped alike on their way in.
type words[V comparable] struct {
	trie *topic.Trie[V]
	// wordless has the patterns that take the empty key, which no escape can stand for.
	wordless fanout[V]
}

func newWords[V comparable]() *words[V] { return &words[V]{trie: topic.NewTrie[V](topic.Limits{})} }

// Escape returns text with a percent sign and two hexadecimal digits in place of each byte that
// a native topic cannot have, and of each percent sign.
func Escape(text string) string {
	valid := utf8.ValidString(text)
	if valid && !strings.ContainsAny(text, "+#%\x00") {
		return text
	}
	var escaped []byte
	for _, c := range []byte(text) {
		if c == '+' || c == '#' || c == '%' || c == 0 || c >= utf8.RuneSelf && !valid {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// escapeWords escapes each word by itself, so that a word comes out the same in any company.
func escapeWords(text string, isPattern bool) string {
	if Escape(text) == text {
		return text
	}
	all := strings.Split(text, ".")
	for i, word := range all {
		if !isPattern || word != "#" {
			all[i] = Escape(word)
		}
	}
	return strings.Join(all, ".")
}

func filterOf(rule Rule) topic.Filter {
	return topic.Filter{Dialect: topic.AMQP, Pattern: escapeWords(rule.Key, true)}
}

func (w *words[V]) Add(rule Rule, value V) error {
	if err := w.trie.Add(filterOf(rule), value); err != nil {
		return err
	}
	if rule.Key == "" || strings.ReplaceAll(rule.Key+".", "#.", "") == "" {
		return w.wordless.Add(rule, value)
	}
	return nil
}

func (w *words[V]) Remove(rule Rule, value V) {
	w.trie.Remove(filterOf(rule), value)
	w.wordless.Remove(rule, value)
}

func (w *words[V]) Match(key string, properties *codec.Properties, into []V) []V {
	if key == "" {
		return w.wordless.Match(key, properties, into)
	}
	return w.trie.Match(escapeWords(key, false), into)
}
