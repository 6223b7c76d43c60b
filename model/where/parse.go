package where

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/tandem/model/message"
)

const spaces = " \t\r\n"

// Parse reads a filter. A blank text gives the nil filter. An error says where the text
// went wrong, and wraps message.ErrInvalid or message.ErrLimit.
func Parse(text string) (*Filter, error) {
	switch {
	case len(text) > MaxBytes:
		return nil, fmt.Errorf("%w: the filter has %d bytes, and the most is %d", message.ErrLimit, len(text), MaxBytes)
	case !utf8.ValidString(text):
		return nil, fmt.Errorf("%w: the filter is not UTF-8", message.ErrInvalid)
	case strings.Trim(text, spaces) == "":
		return nil, nil
	}
	p := parser{text: text}
	filter := p.filter(0)
	if p.rest() != "" {
		p.expected("AND, OR or the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return filter, nil
}

// parser reads by recursive descent. After its first error it sees no more text, so every rule ends at once.
type parser struct {
	text string
	at   int
	err  error
}

func (p *parser) filter(depth int) *Filter {
	first := p.term(depth)
	joined, joiner, other := &Filter{operator: and, operands: []*Filter{first}}, "AND", "OR"
	if p.nextWord() == "OR" {
		joined.operator, joiner, other = or, "OR", "AND"
	}
	for p.takeWord(joiner) {
		joined.operands = append(joined.operands, p.term(depth))
	}
	if p.nextWord() == other {
		p.expected("parentheses to mix AND with OR")
	}
	if len(joined.operands) == 1 {
		return first
	}
	return joined
}

func (p *parser) term(depth int) *Filter {
	switch {
	case depth > MaxDepth:
		p.fail(fmt.Errorf("%w: the filter is nested more than %d deep", message.ErrLimit, MaxDepth))
		return nil
	case p.takeWord("NOT"), p.take("-"):
		return negate(p.term(depth + 1))
	case p.take("("):
		inner := p.filter(depth + 1)
		p.need(")")
		return inner
	case p.takeWord("hasPrefix"):
		return p.prefix()
	case p.takeWord("attributes"):
		return p.comparison()
	default:
		p.expected("attributes, hasPrefix, NOT or a parenthesis")
		return nil
	}
}

func negate(f *Filter) *Filter { return &Filter{operator: not, operands: []*Filter{f}} }

// prefix reads the arguments of hasPrefix.
func (p *parser) prefix() *Filter {
	p.need("(")
	if !p.takeWord("attributes") {
		p.expected("attributes")
	}
	p.need(".")
	key := p.key()
	p.need(",")
	value := p.quoted()
	p.need(")")
	return &Filter{operator: hasPrefix, key: key, value: value}
}

// comparison reads what follows the word "attributes".
func (p *parser) comparison() *Filter {
	if p.take(":") {
		return &Filter{operator: has, key: p.key()}
	}
	if !p.take(".") {
		p.expected(`"." or ":"`)
	}
	key := p.key()
	if p.take("!=") {
		return negate(&Filter{operator: equals, key: key, value: p.quoted()})
	}
	if !p.take("=") {
		p.expected(`"=" or "!="`)
	}
	return &Filter{operator: equals, key: key, value: p.quoted()}
}

func (p *parser) key() string {
	word := p.nextWord()
	if word != "" {
		p.at += len(word)
		return word
	}
	if !p.atQuote() {
		p.expected("the name of an attribute")
	}
	return p.quoted()
}

func (p *parser) atQuote() bool {
	rest := p.rest()
	return rest != "" && (rest[0] == '"' || rest[0] == '\'')
}

func (p *parser) quoted() string {
	if !p.atQuote() {
		p.expected("a string in quotes")
		return ""
	}
	quote := p.text[p.at]
	p.at++
	var value []byte
	for p.at < len(p.text) && p.text[p.at] != quote {
		r, multibyte, tail, err := strconv.UnquoteChar(p.text[p.at:], quote)
		if err != nil {
			p.expected("a valid escape sequence")
			return ""
		}
		if multibyte {
			value = utf8.AppendRune(value, r)
		} else {
			value = append(value, byte(r))
		}
		p.at = len(p.text) - len(tail)
	}
	if !p.take(string(quote)) {
		p.expected("a closing quote")
	}
	return string(value)
}

// rest skips spaces, and returns the text that is still to be read.
func (p *parser) rest() string {
	rest := strings.TrimLeft(p.text[p.at:], spaces)
	p.at = len(p.text) - len(rest)
	return rest
}

// nextWord returns the word that comes next, if one does, and leaves it unread.
func (p *parser) nextWord() string {
	rest := p.rest()
	after := strings.TrimLeftFunc(rest, func(r rune) bool {
		return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' || r == '_'
	})
	return rest[:len(rest)-len(after)]
}

func (p *parser) takeWord(word string) bool { return p.nextWord() == word && p.take(word) }

func (p *parser) take(symbol string) bool {
	found := strings.HasPrefix(p.rest(), symbol)
	if found {
		p.at += len(symbol)
	}
	return found
}

func (p *parser) need(symbol string) {
	if !p.take(symbol) {
		p.expected(strconv.Quote(symbol))
	}
}

func (p *parser) expected(what string) {
	place := "at its end"
	if p.rest() != "" {
		place = fmt.Sprintf("at byte %d, before %.20q", p.at+1, p.text[p.at:])
	}
	p.fail(fmt.Errorf("%w: the filter needs %s %s", message.ErrInvalid, what, place))
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
	p.at = len(p.text)
}
