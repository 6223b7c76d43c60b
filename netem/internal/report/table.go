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
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// Markdown lays the table out so that it reads well in a terminal too. The
// first column is set to the left, and the others to the right.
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
		fmt.Fprintf(&out, "| %-*s |", widths[0], row[0])
		for i, cell := range row[1:] {
			fmt.Fprintf(&out, " %*s |", widths[i+1], cell)
		}
		if number == 0 {
			fmt.Fprintf(&out, "\n|%s|", strings.Repeat("-", widths[0]+2))
			for _, width := range widths[1:] {
				fmt.Fprintf(&out, "%s:|", strings.Repeat("-", width+1))
			}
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

// comparison tabulates the grounds of a verdict.
func comparison(j *verdict.Judgement, runs int) Table {
	t := Table{Header: []string{"ms", "predicted", "measured", "error", "tolerance", "noise", "verdict"}}
	for _, q := range j.Quantiles {
		noise := "unknown"
		if runs > 1 {
			noise = "±" + Milliseconds(q.Noise)
		}
		t.Add(q.Name, Milliseconds(q.Predicted), Milliseconds(q.Measured), Error(q),
			"±"+Milliseconds(q.Tolerance), noise, string(q.Verdict))
	}
	return t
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

func statistics(distributions []named) Table {
	t := Table{Header: []string{
		"ms", "count", "mean", "std dev", "min", "p25", "p50", "p75", "p90", "p99", "max", "most common bucket",
	}}
	for _, d := range distributions {
		s := d.Summary()
		row := []string{d.name, strconv.Itoa(s.Count)}
		for _, value := range []float64{s.Mean, s.StandardDeviation, s.Min, s.P25, s.P50, s.P75, s.P90, s.P99, s.Max} {
			row = append(row, Milliseconds(value))
		}
		t.Add(append(row, fmt.Sprintf("%g to %g (%.0f%%)",
			s.MostCommon.From/1000, s.MostCommon.To/1000, 100*float64(s.MostCommon.Count)/float64(max(1, s.Count))))...)
	}
	return t
}
