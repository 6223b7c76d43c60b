package main

import (
	"fmt"
	"io"
	"strings"

	"example.com/tandem/netem/bench"
)

// printTables prints Markdown: a line for each figure of each row.
func printTables(out io.Writer, rows []*row) {
	fmt.Fprintln(out, "| Work | Unit | Tandem | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|---|")
	for _, r := range rows {
		for i, f := range r.figures {
			var others []string
			for _, c := range r.contenders[1:] {
				others = append(others, c.name+" "+c.describe(i))
			}
			fmt.Fprintf(out, "| %s | %s | %s | %s | %s |\n", r.name, f.unit, r.contenders[0].describe(i), strings.Join(others, "; "), r.compare(i))
		}
	}
}

func (c *contender) median(figure int) float64 { return bench.SpreadOf(c.values[figure]).Median }

func (c *contender) describe(figure int) string {
	spread, decimals := bench.SpreadOf(c.values[figure]), 0
	if spread.Median < 100 {
		decimals = 1
	}
	text := fmt.Sprintf("%.*f (%.*f–%.*f)", decimals, spread.Median, decimals, spread.Min, decimals, spread.Max)
	if c.lost != 0 {
		text += fmt.Sprintf(", %d lost", c.lost)
	}
	return text
}

// compare sets Tandem against the best of its peers. Any loss is a miss.
func (r *row) compare(figure int) string {
	f, ours, best := r.figures[figure], r.contenders[0], 0.0
	for _, c := range r.contenders[1:] {
		if value := c.median(figure); !c.reference && (best == 0 || (value < best) == f.lowerIsBetter) {
			best = value
		}
	}
	ratio := ours.median(figure) / best
	sign, met := "≥", ratio >= f.target
	if f.lowerIsBetter {
		sign, met = "≤", ratio <= f.target
	}
	verdict := "yes"
	if !met || ours.lost != 0 {
		verdict = "**no**"
	}
	return fmt.Sprintf("%.2f | %s %g | %s", ratio, sign, f.target, verdict)
}
