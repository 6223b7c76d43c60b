package report

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"example.com/tandem/netem/latency"
)

// Plots draw a bounded number of points, so a page's size does not grow with
// the samples.
const (
	curvePoints = 300
	boxPoints   = 4001
	labelLength = 24
)

// addCurves draws the runs first, the measurement over them, and the prediction on top.
func addCurves(on *chart, distributions []named, curve func(latency.Distribution) plotter.XYs) {
	for _, d := range slices.Backward(distributions) {
		name, style := "", draw.LineStyle{Color: paleBlue, Width: 1}
		switch d.name {
		case predictedName:
			name, style = d.name, draw.LineStyle{Color: orange, Width: 1.6, Dashes: dashes}
		case measuredName:
			name, style = d.name, draw.LineStyle{Color: blue, Width: 1.6}
		case distributions[len(distributions)-1].name:
			name = "each run"
		}
		if len(d.Distribution) == 0 {
			continue
		}
		addLine(on, name, curve(d.Distribution), style)
	}
	on.X.Label.Text = latencyLabel
}

func drawCumulative(on *chart, distributions []named) {
	on.Y.Label.Text, on.Y.Max = "deliveries (%)", 100
	addCurves(on, distributions, func(d latency.Distribution) plotter.XYs {
		points := make(plotter.XYs, curvePoints+1)
		for i := range points {
			share := 0.99 * float64(i) / curvePoints
			points[i] = plotter.XY{X: d[int(share*float64(len(d)))] / 1000, Y: 100 * share}
		}
		return points
	})
}

func drawTail(on *chart, distributions []named) {
	on.Y.Label.Text, on.Y.Min, on.Legend.Top = "deliveries (%)", 1, true
	logarithmic(&on.Y)
	addCurves(on, distributions, func(d latency.Distribution) plotter.XYs {
		points := make(plotter.XYs, curvePoints+1)
		for i := range points {
			slower := int(math.Round(math.Pow(float64(len(d)), 1-float64(i)/curvePoints)))
			points[i] = plotter.XY{X: d[len(d)-slower] / 1000, Y: 100 * float64(slower) / float64(len(d))}
		}
		return slices.Compact(points)
	})
}

func drawBoxes(on *chart, distributions []named) {
	var names []string
	least, most := math.Inf(1), math.Inf(-1)
	for _, d := range slices.Backward(distributions) {
		if len(d.Distribution) == 0 {
			continue
		}
		var values plotter.Values
		for _, value := range evenPick(d.Distribution, boxPoints) {
			values = append(values, value/1000)
		}
		box, err := plotter.NewBoxPlot(min(22, 150/vg.Length(len(distributions))), float64(len(names)), values)
		if on.failed(err) {
			return
		}
		box.Horizontal, box.Outside, box.FillColor = true, nil, paleBlue
		if d.name == predictedName {
			box.FillColor = orange
		}
		on.Add(box)
		least, most = min(least, box.AdjLow), max(most, box.AdjHigh)
		names = append(names, fmt.Sprintf("%.*s", labelLength, d.name))
	}
	on.NominalY(names...)
	on.X.Label.Text, on.X.Min, on.X.Max = latencyLabel, least, most
	on.Y.Min, on.Y.Max = -0.5, float64(len(names))-0.5
}
