// Package report turns measurements into tables, plots and a web page.
package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
)

// Table is rows of text under a header.
type Table struct {
	Header []string
	Rows   [][]string
	// Labels is how many columns are set to the left, which the first always is. The others are set to the right.
	Labels int
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// IsLabel reports whether a column is set to the left.
func (t Table) IsLabel(column int) bool { return column < max(1, t.Labels) }

// Markdown lays the table out so that it reads well in a terminal too.
func (t Table) Markdown() string {
	rows := make([][]string, 0, len(t.Rows)+1)
	widths := make([]int, len(t.Header))
	for _, row := range append([][]string{t.Header}, t.Rows...) {
		var cells []string
		for i, cell := range row {
			cells = append(cells, strings.NewReplacer("|", `\|`, "\n", `\n`).Replace(cell))
			widths[i] = max(widths[i], utf8.RuneCountInString(cells[i]))
		}
		rows = append(rows, cells)
	}
	var out strings.Builder
	for number, row := range rows {
		rule := "|"
		out.WriteByte('|')
		for i, cell := range row {
			width, end := widths[i], ":"
			if t.IsLabel(i) {
				width, end = -width, "-"
			}
			fmt.Fprintf(&out, " %*s |", width, cell)
			rule += strings.Repeat("-", widths[i]+1) + end + "|"
		}
		if number == 0 {
			out.WriteString("\n" + rule)
		}
		out.WriteByte('\n')
	}
	return out.String()
}

// Milliseconds writes a time that is given in microseconds, without its unit.
func Milliseconds(microseconds float64) string {
	decimals := 3
	for limit := 10_000.0; decimals > 0 && math.Abs(microseconds) >= limit; limit *= 10 {
		decimals--
	}
	return strconv.FormatFloat(microseconds/1000, 'f', decimals, 64)
}

// Error writes how far a prediction is off, as a share of the measured value.
func Error(q verdict.Quantile) string {
	if q.Measured == 0 {
		return "-"
	}
	return fmt.Sprintf("%+.1f%%", 100*(q.Predicted-q.Measured)/q.Measured)
}

// distances describes how far apart the whole distributions are.
func distances(j *verdict.Judgement, runs int) string {
	text := fmt.Sprintf("Kolmogorov-Smirnov %.3f, Wasserstein %s ms", j.Distance.KolmogorovSmirnov, Milliseconds(j.Distance.Wasserstein))
	if runs > 1 {
		text += fmt.Sprintf(" (between runs: %.3f and %s ms)", j.BetweenRuns.KolmogorovSmirnov, Milliseconds(j.BetweenRuns.Wasserstein))
	}
	return text
}

// named is a distribution with its label.
type named struct {
	name string
	latency.Distribution
}
