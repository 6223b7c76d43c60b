package manual

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// step is one thing that a page tells its reader to do: save a file, run a command, or look at
// a terminal again. The package's comment gives the notation.
type step struct {
	line          int
	file, content string
	command       string
	// terminal is empty for a command that the reader waits for.
	terminal string
	status   int
	output   []string
}

var (
	fileComment     = regexp.MustCompile(`^# ([\w.-]+\.yaml)$`)
	terminalComment = regexp.MustCompile(`^terminal \d`)
	statusComment   = regexp.MustCompile(`exits with (\d)`)
)

func (p page) steps() (steps []step) {
	for _, b := range p.blocks {
		switch b.language {
		case "sh", "console":
			steps = append(steps, b.commands()...)
		case "yaml":
			if match := fileComment.FindStringSubmatch(b.lines[0]); match != nil {
				steps = append(steps, step{line: b.firstLine, file: match[1], content: strings.Join(b.lines, "\n") + "\n"})
			}
		}
	}
	return steps
}

func (b block) commands() (steps []step) {
	for i, line := range b.lines {
		typed, hasPrompt := strings.CutPrefix(line, "$ ")
		switch {
		case strings.TrimSpace(line) == "":
		case hasPrompt || b.language == "sh" || len(steps) == 0:
			steps = append(steps, parseCommand(b.firstLine+i, typed))
		default:
			last := &steps[len(steps)-1]
			last.output = append(last.output, line)
		}
	}
	return steps
}

func parseCommand(line int, text string) step {
	command, comment, _ := strings.Cut(" "+text, " # ")
	s := step{line: line, command: strings.TrimSpace(command), terminal: terminalComment.FindString(comment)}
	if match := statusComment.FindStringSubmatch(comment); match != nil {
		s.status, _ = strconv.Atoi(match[1]) // The pattern admits only a digit.
	}
	return s
}

// missingLine returns the first of the shown lines that the output lacks, or nothing. It ignores
// their order, because stdout and stderr may be written in either.
func missingLine(output string, shown []string) string {
	squeeze := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	printed := strings.Split(output, "\n")
	for _, line := range shown {
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(squeeze(line)), `\.\.\.`, ".*") + "$")
		if !slices.ContainsFunc(printed, func(line string) bool { return pattern.MatchString(squeeze(line)) }) {
			return line
		}
	}
	return ""
}

func TestOutputThatDiffersIsFound(t *testing.T) {
	t.Parallel()
	const output = "ready: at 5555\np99 \t 20.9 ms\n"
	for shown, wantMissing := range map[string]bool{
		"p99 20... ms": false, "ready: ...": false, "...": false,
		"p99 10... ms": true, "ready": true, "at 5555": true, "p99 20.. ms": true,
	} {
		if missing := missingLine(output, []string{shown}) != ""; missing != wantMissing {
			t.Errorf("%q is missing: %t, want %t", shown, missing, wantMissing)
		}
	}
}
