package report

import (
	"bytes"
	"cmp"
	"html/template"
	"image/color"
	"io"
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const (
	predictedName = "predicted"
	measuredName  = "measured"
	latencyLabel  = "latency (ms)"

	plotWidth  vg.Length = 440
	plotHeight vg.Length = 270
)

// The colours are from the palette of Okabe and Ito, for the colour-blind.
var (
	blue     = color.NRGBA{0x00, 0x72, 0xb2, 0xff}
	orange   = color.NRGBA{0xd5, 0x5e, 0x00, 0xff}
	green    = color.NRGBA{0x00, 0x9e, 0x73, 0xff}
	paleBlue = color.NRGBA{0xb8, 0xd9, 0xee, 0xff}
	gridGrey = color.NRGBA{0xe4, 0xe7, 0xeb, 0xff}
	darkGrey = color.NRGBA{0x56, 0x60, 0x70, 0xff}

	dashes = []vg.Length{5, 3}
)

// chart is a plot that keeps the first error in drawing it, for writeSVG to return.
type chart struct {
	*plot.Plot
	err error
}

func (c *chart) failed(err error) bool {
	c.err = cmp.Or(c.err, err)
	return err != nil
}

func newChart() *chart {
	p := &chart{Plot: plot.New()}
	sans := font.Font{Typeface: "Liberation", Variant: "Sans", Size: 10}
	p.Title.TextStyle.Font, p.Legend.TextStyle.Font = font.From(sans, 12), sans
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans, font.From(sans, 9)
		axis.Color, axis.Tick.Color, axis.Label.Padding = darkGrey, darkGrey, 4
		axis.Tick.Marker = plot.TickerFunc(evenTicks)
	}
	p.Legend.Padding = 3
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = gridGrey, gridGrey
	p.Add(grid)
	return p
}

// addLine draws a line, and names it in the legend unless the name is empty.
func addLine(on *chart, name string, points plotter.XYs, style draw.LineStyle) {
	line, err := plotter.NewLine(points)
	if on.failed(err) {
		return
	}
	line.LineStyle = style
	on.Add(line)
	if name != "" {
		on.Legend.Add(name, line)
	}
}

// evenTicks marks an axis at up to eight round values. The library's choice is
// often three odd ones.
func evenTicks(least, most float64) []plot.Tick {
	const mostTicks = 8
	power := int(math.Floor(math.Log10((most - least) / mostTicks)))
	var step float64
	for _, multiple := range []float64{1, 2, 5, 10} {
		step = multiple * math.Pow10(power)
		if step*mostTicks >= most-least {
			break
		}
	}
	decimals := max(0, -int(math.Floor(math.Log10(step)+0.01)))
	var ticks []plot.Tick
	for i := range mostTicks + 1 {
		if value := (math.Ceil(least/step) + float64(i)) * step; value <= most {
			ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'f', decimals, 64)})
		}
	}
	return ticks
}

func logarithmic(axis *plot.Axis) {
	axis.Scale, axis.Tick.Marker = plot.LogScale{}, plot.TickerFunc(roundTicks)
}

// roundTicks marks a logarithmic axis in plain decimals, and also between the
// powers of ten if it spans few of them.
func roundTicks(least, most float64) []plot.Tick {
	if most < 4*least {
		return evenTicks(least, most)
	}
	steps := []float64{1, 2, 5}
	if most > 1000*least {
		steps = steps[:1]
	}
	var ticks []plot.Tick
	for power := int(math.Floor(math.Log10(least))); math.Pow10(power) <= most; power++ {
		for _, step := range steps {
			value := step * math.Pow10(power)
			ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'f', max(0, -power), 64)})
		}
	}
	return ticks
}

// writeSVG draws plots side by side.
func writeSVG(to io.Writer, height vg.Length, plots ...*chart) error {
	const margin = 8
	picture := vgsvg.New(plotWidth*vg.Length(len(plots)), height)
	whole := draw.New(picture)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	tiles := draw.Tiles{Rows: 1, Cols: len(plots), PadX: 3 * margin, PadTop: margin, PadBottom: margin, PadLeft: margin, PadRight: margin}
	for i, p := range plots {
		if p.err != nil {
			return p.err
		}
		p.Draw(tiles.At(whole, i, 0))
	}
	var file bytes.Buffer
	if _, err := picture.WriteTo(&file); err != nil {
		return err
	}
	// Text was measured in Liberation Sans, and these others have the same widths.
	const family = "font-family:Liberation Sans"
	_, err := to.Write(bytes.ReplaceAll(file.Bytes(), []byte(family), []byte(family+",Arial,Helvetica,sans-serif")))
	return err
}

// inlineSVG draws a plot for use within a page. The library escapes its labels.
func inlineSVG(p *chart) (template.HTML, error) {
	var file bytes.Buffer
	if err := writeSVG(&file, plotHeight, p); err != nil {
		return "", err
	}
	_, element, _ := bytes.Cut(file.Bytes(), []byte("<svg"))
	return template.HTML("<svg" + string(element)), nil
}
