package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"example.com/tandem/netem/forecast"
)

// simRows returns the figures of all topics together.
func simRows(a *forecast.Answer) [][2]string {
	ms := func(microseconds float64) string {
		if a.Delivered == 0 {
			return "-"
		}
		return fmt.Sprintf("%.3f ms", microseconds/1000)
	}
	rows := [][2]string{
		{"mode", a.Mode.String()},
		{"expected", strconv.Itoa(a.Expected)}, {"delivered", strconv.Itoa(a.Delivered)},
		{"lost in gaps", strconv.Itoa(a.Lost)}, {"interruptions", strconv.Itoa(a.Interruptions)},
	}
	// Over several topics, a quantile would hide the slow one that has few messages.
	if p := a.Predicted; len(a.Topics) == 1 {
		rows = append(rows, [][2]string{{"min", ms(p.Min)}, {"p50", ms(p.P50)}, {"p90", ms(p.P90)}, {"p99", ms(p.P99)}, {"max", ms(p.Max)}, {"mean", ms(p.Mean)}}...)
	}
	return append(rows, [2]string{"trace hash", a.TraceHash})
}

// printSimTables gives each answer a column of totals, and then its tables of topics.
func printSimTables(out io.Writer, answers []*forecast.Answer) error {
	first := answers[0]
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "%s, seed %d, %s\n\n", escape(first.Scenario), first.Seed, escape(first.Costs()))
	for i, row := range simRows(first) {
		cells := []string{row[0]}
		for _, answer := range answers {
			cells = append(cells, simRows(answer)[i][1])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t")+"\t")
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, answer := range answers {
		text := answer.Text()
		if len(answers) > 1 {
			text = fmt.Sprintf("\nIn %s mode:\n%s", answer.Mode, text)
		}
		if len(answer.Warnings) > 0 {
			text += "\n" + strings.Join(answer.Warnings, "\n") + "\n"
		}
		if answer.Headroom != nil {
			text += fmt.Sprintf("\nHeadroom\n%s\n", answer.Headroom)
		}
		if _, err := fmt.Fprint(out, escapeLines(text)); err != nil {
			return err
		}
	}
	return nil
}
