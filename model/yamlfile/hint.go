package yamlfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Hint is what to say about a key that a format does not have.
type Hint struct {
	// Key, if set, is the key that was meant. The hint applies only where that key is allowed.
	Key string
	// Text, if set, is said in place of naming Key.
	Text string
}

// SecretHint answers a key under which somebody has written a secret.
var SecretHint = Hint{Text: "secrets do not go in this file; use token-file, or a variable"}

// keyHint says what to write in place of an unknown key.
func (f *Format) keyHint(key string, allowed []string) string {
	dashed := strings.Trim(strings.NewReplacer("_", "-", " ", "-").Replace(key), "-")
	switch hint, listed := f.Hints[key]; {
	case strings.Contains(key, ":"):
		return "put a space after the colon"
	case key != "" && key[0] >= '0' && key[0] <= '9':
		return "a comma starts a new key, so write numbers like 1000 or 0.5"
	case listed && (hint.Key == "" || slices.Contains(allowed, hint.Key)):
		return cmp.Or(hint.Text, Suggest(hint.Key, allowed))
	case slices.Contains(allowed, dashed):
		return Suggest(dashed, allowed)
	}
	return Suggest(key, allowed)
}

// Nearest returns the choice of which word is a misspelling, or "".
func Nearest(word string, choices []string) string {
	const maxEdits, maxCompared = 2, 64
	best, bestDistance := "", min(maxEdits, len(word)/2)+1
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(word[:min(len(word), maxCompared)], choice); d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	return best
}

// Suggest names the choice of which word is a misspelling, or else lists the choices.
func Suggest(word string, choices []string) string {
	const maxListed = 12
	if best := Nearest(word, choices); best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	if len(choices) > maxListed {
		choices = append(choices[:maxListed:maxListed], "...")
	}
	return "use one of: " + strings.Join(choices, ", ")
}
