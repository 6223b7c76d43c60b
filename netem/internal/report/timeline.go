package report

import (
	"maps"
	"math"
	"slices"
	"time"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"example.com/tandem/netem/latency"
)

const (
	timelineSlices = 200
	firstMessages  = 50
)

// timeline groups latencies by their place on the horizontal axis.
type timeline map[float64]latency.Distribution

func (t timeline) add(place float64, s *latency.Sample) {
	t[place] = append(t[place], latency.Microseconds(s.Latency()))
}

// draw shows each group's median within a band from its fastest to its slowest.
func (t timeline) draw(on *chart, label string) {
	var least, median, most plotter.XYs
	for _, place := range slices.Sorted(maps.Keys(t)) {
		d := t[place]
		slices.Sort(d)
		least = append(least, plotter.XY{X: place, Y: d[0] / 1000})
		median = append(median, plotter.XY{X: place, Y: d.Quantile(0.5) / 1000})
		most = append(most, plotter.XY{X: place, Y: d[len(d)-1] / 1000})
	}
	slices.Reverse(most)
	band, err := plotter.NewPolygon(append(least, most...))
	if on.failed(err) {
		return
	}
	band.Color, band.LineStyle.Color = paleBlue, paleBlue
	on.Add(band)
	on.Legend.Add("fastest to slowest", band)
	on.X.Label.Text, on.Y.Label.Text, on.Legend.Top = label, latencyLabel, true
	on.Y.Max += (on.Y.Max - on.Y.Min) / 6 // room for the legend
	addLine(on, "median", median, draw.LineStyle{Color: blue, Width: 1.3})
}

func drawOverTime(on *chart, runs [][]latency.Sample) {
	starts := make([]int64, len(runs))
	var span time.Duration
	var lastSequence uint64
	for r, run := range runs {
		starts[r] = math.MaxInt64
		for i := range run {
			starts[r] = min(starts[r], run[i].Due)
		}
		for i := range run {
			span, lastSequence = max(span, time.Duration(run[i].Due-starts[r])), max(lastSequence, run[i].Sequence)
		}
	}
	label, width := "time (s)", span.Seconds()/timelineSlices
	if span == 0 {
		label, width = "message", max(1, float64(lastSequence)/timelineSlices)
	}
	groups := timeline{}
	for r, run := range runs {
		for i := range run {
			place := time.Duration(run[i].Due - starts[r]).Seconds()
			if span == 0 {
				place = float64(run[i].Sequence)
			}
			groups.add(math.Floor(place/width)*width, &run[i])
		}
	}
	groups.draw(on, label)
}

func drawFirstMessages(on *chart, runs [][]latency.Sample) {
	groups := timeline{}
	for _, run := range runs {
		seen := map[[3]string]int{}
		for i := range run {
			stream := [3]string{run[i].Publisher, run[i].Subscriber, run[i].Topic}
			seen[stream]++
			if seen[stream] <= firstMessages {
				groups.add(float64(seen[stream]), &run[i])
			}
		}
	}
	groups.draw(on, "message")
}
