package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const bugFormat = "1"

// bug is one file of ci/bugs:
//
//	format: 1
//	what: The mistake, in a sentence.
//	breaks: the guarantees that may catch it
//	check: the flags for tandem check
//	--- in model/some/file.go
//	text that occurs exactly once in that file
//	--- becomes
//	the text to put there
//
// More pairs of "in" and "becomes" may follow. Indentation before the first
// word and white space after the last do not count.
type bug struct {
	name, what    string
	breaks, check []string
	edits         []edit
}

type edit struct{ file, old, replacement string }

// withoutAudits goes with every bug that is not meant for the audits. They would often
// find it first, and leave unshown that the checker of a guarantee can fail.
var withoutAudits = edit{"props/suite/audit.go", "t.steps++", "t.steps = 1"}

func loadBugs(root string) (bugs []*bug, err error) {
	paths, err := filepath.Glob(filepath.Join(root, "ci", "bugs", "*.bug"))
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		text, err := readText(path)
		if err != nil {
			return nil, err
		}
		b, err := parseBug(strings.TrimSuffix(filepath.Base(path), ".bug"), text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		bugs = append(bugs, b)
	}
	return bugs, nil
}

// readText returns a file with Unix's line ends.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}

func parseBug(name, text string) (*bug, error) {
	sections := strings.Split(text, "\n--- in ")
	fields := map[string]string{}
	for line := range strings.Lines(sections[0]) {
		key, value, _ := strings.Cut(line, ":")
		fields[key] = strings.TrimSpace(value)
	}
	b := &bug{name: name, what: fields["what"], breaks: strings.Fields(fields["breaks"]), check: strings.Fields(fields["check"])}
	for _, section := range sections[1:] {
		file, rest, _ := strings.Cut(section, "\n")
		old, replacement, ok := strings.Cut(rest, "\n--- becomes")
		if !ok {
			return nil, fmt.Errorf(`the edit of %s has no "--- becomes"`, file)
		}
		b.edits = append(b.edits, edit{strings.TrimSpace(file), strings.TrimSpace(old), strings.TrimSpace(replacement)})
	}
	if fields["format"] != bugFormat || b.what == "" || len(b.breaks) == 0 || len(b.edits) == 0 {
		return nil, errors.New(`a bug needs "format: 1", "what:", "breaks:" and an edit`)
	}
	if !slices.Contains(b.breaks, "sound-state") {
		b.edits = append(b.edits, withoutAudits)
	}
	return b, nil
}

// apply returns the edited files' texts, by path.
func (b *bug) apply(root string) (map[string]string, error) {
	texts := map[string]string{}
	for _, e := range b.edits {
		path := filepath.Join(root, e.file)
		if texts[path] == "" {
			text, err := readText(path)
			if err != nil {
				return nil, err
			}
			texts[path] = text
		}
		if count := strings.Count(texts[path], e.old); count != 1 {
			return nil, fmt.Errorf("ci/bugs/%s.bug no longer applies: %s has this text %d times, and not once:\n%s", b.name, e.file, count, e.old)
		}
		texts[path] = strings.Replace(texts[path], e.old, e.replacement, 1)
	}
	return texts, nil
}
