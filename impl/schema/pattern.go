package schema

import (
	"regexp"
	"strings"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The characters of ECMA-262's \s and \S, as the inside of a class. Go's \s is only ASCII.
const (
	spaces    = `\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}-\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}-\x{feff}`
	nonSpaces = `\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`
)

// compilePattern uses Go's engine for every pattern that it takes, since that matches in linear
// time. The rest of ECMA-262, such as look-ahead, needs an engine that backtracks.
func compilePattern(source string) (jsonschema.Regexp, error) {
	if linear, err := regexp.Compile(spellOutSpaces(source)); err == nil {
		return linearPattern{linear, source}, nil
	}
	compiled, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		// Many schemas have escapes such as \_ that only the older, non-Unicode syntax allows.
		lenient, lenientErr := regexp2.Compile(source, regexp2.ECMAScript)
		if lenientErr != nil || strings.Contains(strings.ToLower(source), `\p{`) {
			return nil, err
		}
		compiled = lenient
	}
	return backtrackingPattern{compiled}, nil
}

// spellOutSpaces gives \s and \S their meaning in ECMA-262.
func spellOutSpaces(source string) string {
	var out strings.Builder
	inClass := false
	for rest := source; rest != ""; {
		token := rest[:1]
		if token == `\` {
			token = rest[:min(2, len(rest))]
		} else if name, _, closed := strings.Cut(rest[:min(len(rest), len("[:^xdigit:]"))], ":]"); closed && inClass && strings.HasPrefix(name, "[:") {
			token = name + ":]"
		}
		rest = rest[len(token):]
		inClass = token == "[" || inClass && token != "]"
		switch class := map[string]string{`\s`: spaces, `\S`: nonSpaces}[token]; {
		case class == "":
			out.WriteString(token)
		case inClass:
			out.WriteString(class)
		default:
			out.WriteString("[" + class + "]")
		}
	}
	return out.String()
}

type linearPattern struct {
	*regexp.Regexp
	source string
}

func (p linearPattern) String() string { return p.source }

type backtrackingPattern struct{ *regexp2.Regexp }

// MatchString panics with a limitError, since its caller has no other way to take one, and
// a mismatch could make a payload fit.
func (p backtrackingPattern) MatchString(text string) bool {
	matched, err := p.Regexp.MatchString(text)
	if err != nil {
		panic(limitErrorf("the pattern %q is over the limit on backtracking: %v", p.String(), err))
	}
	return matched
}
