package report

import (
	"image/color"
	"io"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"example.com/tandem/netem/internal/verdict"
)

const (
	overviewHeight = 330
	// leastPlotted keeps a run that delivered nothing on a logarithmic axis.
	leastPlotted = 0.001
)

var (
	seriesColours = []color.Color{blue, orange, green}
	seriesShapes  = []draw.GlyphDrawer{draw.RingGlyph{}, draw.SquareGlyph{}, draw.TriangleGlyph{}}
)

func plotted(microseconds float64) float64 { return max(leastPlotted, microseconds/1000) }

func addMarks(on *chart, name string, series int, points plotter.XYs) {
	marks, err := plotter.NewScatter(points)
	if on.failed(err) {
		return
	}
	marks.GlyphStyle = draw.GlyphStyle{
		Color: seriesColours[series%len(seriesColours)], Shape: seriesShapes[series%len(seriesShapes)], Radius: 3.2,
	}
	on.Add(marks)
	on.Legend.Add(name, marks)
}

// WriteAgreement draws, as SVG, the predicted against the measured quantiles of
// many topics. There must be at least one.
func WriteAgreement(to io.Writer, judgements []verdict.Judgement) error {
	on := newChart()
	on.Title.Text = "Simulator against real sockets, " + strconv.Itoa(len(judgements)) + " topics"
	on.X.Label.Text, on.Y.Label.Text = "measured "+latencyLabel, "predicted "+latencyLabel
	on.Legend.Top, on.Legend.Left = true, true
	logarithmic(&on.X)
	logarithmic(&on.Y)
	for series, first := range judgements[0].Quantiles {
		var points plotter.XYs
		for _, j := range judgements {
			points = append(points, plotter.XY{X: plotted(j.Quantiles[series].Measured), Y: plotted(j.Quantiles[series].Predicted)})
		}
		addMarks(on, first.Name, series, points)
	}
	least, most := min(on.X.Min, on.Y.Min)/1.3, max(on.X.Max, on.Y.Max)*1.3
	diagonal := plotter.XYs{{X: least, Y: least}, {X: most, Y: most}}
	addLine(on, "exact", diagonal, draw.LineStyle{Color: darkGrey, Width: 0.6})
	return writeSVG(to, overviewHeight, on)
}

// Growth is one quantile of latency at one size of a sweep.
type Growth struct {
	Panel, Series string
	Subscribers   int
	verdict.Quantile
}

// WriteGrowth draws, as SVG, how latency grows with subscribers. There must be
// at least one point. Marks are measured and lines are predicted.
func WriteGrowth(to io.Writer, points []Growth) error {
	var plots []*chart
	for _, panel := range distinct(points, func(g Growth) string { return g.Panel }) {
		plots = append(plots, growthPanel(panel, points))
	}
	return writeSVG(to, overviewHeight, plots...)
}

func growthPanel(panel string, points []Growth) *chart {
	on := newChart()
	on.Title.Text = panel + ": measured (marks) and predicted (lines)"
	on.X.Label.Text, on.Y.Label.Text = "subscribers", points[0].Name+" "+latencyLabel
	on.Legend.Top, on.Legend.Left = true, true
	var sizes plot.ConstantTicks
	for series, name := range distinct(points, func(g Growth) string { return g.Series }) {
		var measured, predicted plotter.XYs
		for _, g := range points {
			if g.Panel == panel && g.Series == name {
				measured = append(measured, plotter.XY{X: float64(g.Subscribers), Y: plotted(g.Measured)})
				predicted = append(predicted, plotter.XY{X: float64(g.Subscribers), Y: plotted(g.Predicted)})
				sizes = append(sizes, plot.Tick{Value: float64(g.Subscribers), Label: strconv.Itoa(g.Subscribers)})
			}
		}
		style := draw.LineStyle{Color: seriesColours[series%len(seriesColours)], Width: 1, Dashes: dashes}
		addLine(on, "", predicted, style)
		addMarks(on, name, series, measured)
	}
	logarithmic(&on.Y)
	on.X.Scale, on.X.Tick.Marker = plot.LogScale{}, plot.ConstantTicks(distinct(sizes, func(t plot.Tick) plot.Tick { return t }))
	on.X.Min, on.X.Max, on.Y.Min, on.Y.Max = on.X.Min/1.2, on.X.Max*1.2, on.Y.Min/1.2, on.Y.Max*1.2
	return on
}

// distinct returns the items' keys in the order in which they first appear.
func distinct[T any, K comparable](items []T, key func(T) K) []K {
	var keys []K
	for _, item := range items {
		if !slices.Contains(keys, key(item)) {
			keys = append(keys, key(item))
		}
	}
	return keys
}
