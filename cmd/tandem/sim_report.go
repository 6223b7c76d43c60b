package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"example.com/tandem/model/message"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
)

type simReport struct {
	Scenario      string       `json:"scenario"`
	Mode          message.Mode `json:"mode"`
	Seed          uint64       `json:"seed"`
	Calibration   string       `json:"calibration"`
	Expected      int          `json:"expected"`
	Delivered     int          `json:"delivered"`
	Lost          int          `json:"lost"`
	Interruptions int          `json:"interruptions"`
	TraceHash     string       `json:"trace_hash"`
	Predicted     simLatency   `json:"predicted"`
}

// simLatency is in microseconds, and all zero if nothing was delivered.
type simLatency struct {
	Min  float64 `json:"min_us"`
	P50  float64 `json:"p50_us"`
	P90  float64 `json:"p90_us"`
	P99  float64 `json:"p99_us"`
	Max  float64 `json:"max_us"`
	Mean float64 `json:"mean_us"`
}

func newSimReport(s *scenario.Scenario, options predict.Options, r *predict.Result) simReport {
	at := func(thousandths int) float64 { return latency.Microseconds(r.Quantile(thousandths)) }
	return simReport{
		Scenario: s.Name, Mode: s.Mode, Seed: options.Seed, Calibration: cmp.Or(options.Calibration.Source, calibration.None),
		Expected: r.Expected, Delivered: r.Delivered, Lost: r.Lost, Interruptions: r.Interruptions, TraceHash: r.TraceHash,
		Predicted: simLatency{Min: at(0), P50: at(500), P90: at(900), P99: at(990), Max: at(1000), Mean: latency.Microseconds(r.Mean())},
	}
}

func (r *simReport) rows() [][2]string {
	ms := func(microseconds float64) string {
		if r.Delivered == 0 {
			return "-"
		}
		return fmt.Sprintf("%.3f ms", microseconds/1000)
	}
	p := r.Predicted
	return [][2]string{
		{"mode", r.Mode.String()},
		{"expected", strconv.Itoa(r.Expected)}, {"delivered", strconv.Itoa(r.Delivered)},
		{"lost in gaps", strconv.Itoa(r.Lost)}, {"interruptions", strconv.Itoa(r.Interruptions)},
		{"min", ms(p.Min)}, {"p50", ms(p.P50)}, {"p90", ms(p.P90)}, {"p99", ms(p.P99)}, {"max", ms(p.Max)}, {"mean", ms(p.Mean)},
		{"trace hash", r.TraceHash},
	}
}

// printSimTable gives each report a column.
func printSimTable(out io.Writer, reports []simReport) error {
	first := &reports[0]
	costs := "built-in CPU costs"
	if first.Calibration != calibration.None {
		costs = "CPU costs from " + escape(first.Calibration)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "%s, seed %d, %s\n\n", escape(first.Scenario), first.Seed, costs)
	for i, row := range first.rows() {
		cells := []string{row[0]}
		for _, report := range reports {
			cells = append(cells, report.rows()[i][1])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t")+"\t")
	}
	return table.Flush()
}
