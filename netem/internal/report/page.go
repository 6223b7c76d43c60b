package report

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
)

// maxBoxes is the most boxes in one plot.
const maxBoxes = 16

//go:embed page.html
var pageSource string

// Fact is one line about the conditions of a measurement.
type Fact struct{ Name, Value string }

// Page is everything that a report shows.
type Page struct {
	Title    string
	Facts    []Fact
	Warnings []string
	// Judgement and Predicted are nil for a measurement with no prediction.
	Judgement *verdict.Judgement
	Predicted latency.Distribution
	Runs      [][]latency.Sample
	// Simulated says that Runs are the prediction, and that nothing was measured.
	Simulated bool
}

// figure is a plot with its explanation.
type figure struct {
	Title, Caption string
	SVG            template.HTML
}

// Grounds returns the comparison and the distances on which the verdict rests.
func (p *Page) Grounds() string {
	return comparison(p.Judgement, len(p.Runs)).Markdown() + "\n" + distances(p.Judgement, len(p.Runs))
}

// Statistics tabulates the prediction, the measurement, and each run of it.
func (p *Page) Statistics() Table { return statistics(p.distributions()) }

func (p *Page) distributions() []named {
	var all []named
	if len(p.Predicted) > 0 {
		all = append(all, named{predictedName, p.Predicted})
	}
	if p.Simulated {
		return all
	}
	all = append(all, named{measuredName, latency.Of(p.Runs...)})
	for i, run := range p.Runs {
		if len(p.Runs) > 1 {
			all = append(all, named{fmt.Sprintf("run %d", i+1), latency.Of(run)})
		}
	}
	return all
}

// WriteHTML writes one page that needs no other file and runs no script.
func (p *Page) WriteHTML(to io.Writer) error {
	layout, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	distributions := p.distributions()
	view := struct {
		*Page
		Comparison, Statistics Table
		Distances              string
		Figures                []figure
	}{Page: p, Statistics: statistics(distributions)}
	if p.Judgement != nil {
		view.Comparison, view.Distances = comparison(p.Judgement, len(p.Runs)), distances(p.Judgement, len(p.Runs))
	}
	if slices.ContainsFunc(p.Runs, func(run []latency.Sample) bool { return len(run) > 0 }) {
		view.Figures, err = p.figures(distributions)
		if err != nil {
			return fmt.Errorf("draw the plots: %w", err)
		}
	}
	return layout.Execute(to, view)
}

// Save writes the page to path, or to report.html there unless path ends in .html.
// It returns the name of the file.
func (p *Page) Save(path string) (string, error) {
	if !strings.EqualFold(filepath.Ext(path), ".html") {
		path = filepath.Join(path, "report.html")
	}
	var html bytes.Buffer
	if err := p.WriteHTML(&html); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, html.Bytes(), 0o644)
}

func (p *Page) figures(distributions []named) ([]figure, error) {
	const boxes = "Boxes span the quartiles, with the median marked. Whiskers reach the last sample within 1.5 box lengths. "
	var figures []figure
	for _, f := range []struct {
		title, caption string
		draw           func(*chart)
	}{
		{"Distribution", "The share of deliveries that took no longer, up to the 99th percentile.",
			func(on *chart) { drawCumulative(on, distributions) }},
		{"Tail", "The share of deliveries that took longer, out to the slowest.",
			func(on *chart) { drawTail(on, distributions) }},
		{"Spread", boxes + "The tail shows the rest.",
			func(on *chart) { drawBoxes(on, distributions[:min(len(distributions), maxBoxes)]) }},
		{"By subscriber", fmt.Sprintf("In order of median. Of more than %d, an even pick from the fastest to the slowest.", maxBoxes),
			func(on *chart) { drawBoxes(on, bySubscriber(p.Runs)) }},
		{"Over time", "By when the send was due, from the start of its run. A burst is due all at once, and goes by message number.",
			func(on *chart) { drawOverTime(on, p.Runs) }},
		{"The first messages", "By place in each stream from one publisher to one subscriber.",
			func(on *chart) { drawFirstMessages(on, p.Runs) }},
	} {
		picture := newChart()
		f.draw(picture)
		svg, err := inlineSVG(picture)
		if err != nil {
			return nil, err
		}
		figures = append(figures, figure{f.title, f.caption, svg})
	}
	return figures, nil
}

func bySubscriber(runs [][]latency.Sample) []named {
	groups := map[string]latency.Distribution{}
	for _, run := range runs {
		for i := range run {
			groups[run[i].Subscriber] = append(groups[run[i].Subscriber], latency.Microseconds(run[i].Latency()))
		}
	}
	var all []named
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		slices.Sort(groups[name])
		all = append(all, named{name, groups[name]})
	}
	slices.SortStableFunc(all, func(a, b named) int { return cmp.Compare(a.Quantile(0.5), b.Quantile(0.5)) })
	return evenPick(all, maxBoxes)
}

// evenPick returns at most the given number of items, the first and last among them.
func evenPick[T any](items []T, most int) []T {
	if len(items) <= most {
		return items
	}
	picked := make([]T, most)
	for i := range picked {
		picked[i] = items[i*(len(items)-1)/(most-1)]
	}
	return picked
}
