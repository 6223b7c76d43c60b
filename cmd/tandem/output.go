package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// notef writes one line to stderr. Whatever the arguments hold stays on it.
func notef(command *cobra.Command, format string, args ...any) {
	fmt.Fprintln(command.ErrOrStderr(), escape(fmt.Sprintf(format, args...)))
}

// noter returns notef for one command, to be passed to a package that does not print.
func noter(command *cobra.Command) func(format string, args ...any) {
	return func(format string, args ...any) { notef(command, format, args...) }
}

// printJSON writes value as one indented object.
func printJSON(out io.Writer, value any) error {
	encoder := newJSONEncoder(out, isTerminal(out))
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func newJSONEncoder(out io.Writer, forTerminal bool) *json.Encoder {
	if forTerminal {
		out = terminalJSON{out}
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder
}

// terminalJSON escapes the control characters that JSON lets stand in a string.
type terminalJSON struct{ out io.Writer }

func (w terminalJSON) Write(value []byte) (int, error) {
	var safe []byte
	for _, r := range string(value) {
		if r > ' ' && isControl(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	_, err := w.out.Write(safe)
	return len(value), err
}

func isControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escape makes users' text safe to show on one line of a terminal. Whatever
// could move the cursor, break the line or reorder it is spelled as in Go.
func escape(text string) string { return string(appendEscaped(nil, text)) }

// escapeLines is escape for text whose line breaks and indents are meant.
func escapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = escape(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

func appendEscaped(out []byte, text string) []byte {
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || isControl(r) {
			quoted := strconv.QuoteToASCII(text[:size])
			out = append(out, quoted[1:len(quoted)-1]...)
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}

// printRows aligns cells, which may be users' text, in columns.
func printRows(out io.Writer, rows [][]any) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escape(fmt.Sprint(cell))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// printList prints a table, or one JSON object that has the list under key and
// so has room for more fields.
func printList(out io.Writer, asJSON bool, key string, objects any, rows [][]any) error {
	if asJSON {
		return printJSON(out, map[string]any{key: objects})
	}
	return printRows(out, rows)
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
